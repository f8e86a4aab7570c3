package httpapi

import (
	"cmp"
	"context"
	"mime"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

const defaultPage = 200

// A MessageList is a page of a thread's messages.
type MessageList struct {
	Messages []Message `json:"messages" nullable:"false" doc:"Oldest first."`
	Count    int       `json:"count" doc:"How many are in this page."`
	HasMore  bool      `json:"hasMore" doc:"Whether there are more. Ask again with the last seq as after."`
}

type messagesInput struct {
	ThreadPath
	After int64    `query:"after" minimum:"0" doc:"Only messages whose seq is above this."`
	Kind  []string `query:"kind" enum:"user,context,agent,notice,step" doc:"Only these kinds, separated by commas. The default is all but step."`
	Limit int      `query:"limit" minimum:"0" maximum:"1000" doc:"The most to return, by default 200. A page also ends after about 4 MiB of text."`
}

// A TurnList is a page of a thread's turns.
type TurnList struct {
	Turns   []Turn `json:"turns" nullable:"false" doc:"Oldest first."`
	HasMore bool   `json:"hasMore" doc:"Whether there are more. Ask again with the last number as after."`
}

type turnsInput struct {
	ThreadPath
	After int `query:"after" minimum:"0" maximum:"2000000000" doc:"Only turns whose number is above this."`
	Limit int `query:"limit" minimum:"0" maximum:"1000" doc:"The most to return, by default 200."`
}

// An Event is an entry in a sandbox's own log.
type Event struct {
	ID        string         `json:"id" doc:"The sandbox's id for the event." example:"event-12"`
	Type      string         `json:"type" doc:"prompt, response, or another that the backend has." example:"response"`
	Timestamp int64          `json:"timestamp" doc:"In milliseconds since 1970." example:"1700000000000"`
	TaskID    string         `json:"taskId" doc:"The promptId of the run that it belongs to." example:"run-3"`
	Data      map[string]any `json:"data" doc:"Depends on the type and the backend."`
}

// An EventList is a page of a sandbox's log.
type EventList struct {
	Events   []Event  `json:"events" nullable:"false" doc:"Oldest first."`
	PageInfo PageInfo `json:"pageInfo" doc:"How to get the next page."`
}

type eventsInput struct {
	ThreadPath
	Cursor string `query:"cursor" maxLength:"512" doc:"The last page's nextCursor."`
	Type   string `query:"type" maxLength:"512" doc:"Only these types, separated by commas." example:"response"`
}

type fileInput struct {
	ThreadPath
	Seq int64 `path:"seq" doc:"The seq of the message that has the file." example:"34"`
}

type fileOutput struct {
	Type        string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition" doc:"Has the file's name."`
	Length      int    `header:"Content-Length"`
	Body        []byte
}

func (a *api) addTranscript() {
	tags := []string{"Transcript"}
	route(a, huma.Operation{
		OperationID: "listMessages", Method: http.MethodGet, Path: "/api/threads/{id}/messages", Tags: tags,
		Summary: "List a thread's messages", Description: "Pages through what people, the agent and sark have said, in Slack threads too.",
	}, a.listMessages)
	route(a, huma.Operation{
		OperationID: "listTurns", Method: http.MethodGet, Path: "/api/threads/{id}/turns", Tags: tags,
		Summary: "List a thread's turns", Description: "Pages through the turns, with their outcomes and timings.",
	}, a.listTurns)
	route(a, huma.Operation{
		OperationID: "listEvents", Method: http.MethodGet, Path: "/api/threads/{id}/events", Tags: tags,
		Summary: "List a sandbox's events", Description: "Pages through the sandbox's own log, for debugging. Secrets are redacted.",
		Errors: []int{http.StatusBadGateway},
	}, a.listEvents)
	huma.Register(a.huma, guarded(huma.Operation{
		OperationID: "getFile", Method: http.MethodGet, Path: "/api/threads/{id}/files/{seq}", Tags: tags,
		Summary: "Download an upload", Description: "Returns a file that the agent uploaded, byte for byte.",
		Errors: []int{http.StatusNotFound},
		Responses: map[string]*huma.Response{"200": {Description: "The file.", Content: map[string]*huma.MediaType{
			"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		}}},
	}), a.getFile)
}

func (a *api) listMessages(ctx context.Context, in *messagesInput) (MessageList, error) {
	kinds := domain.Spoken
	if len(in.Kind) > 0 {
		kinds = nil
		for _, kind := range in.Kind {
			kinds = append(kinds, domain.MessageKind(kind))
		}
	}
	list := MessageList{Messages: []Message{}}
	return withThread(ctx, a, in.ID, list, func(t *domain.Thread) (MessageList, error) {
		messages, more, err := a.Service.Messages(ctx, t, in.After, kinds, cmp.Or(in.Limit, defaultPage))
		for _, m := range messages {
			list.Messages = append(list.Messages, showMessage(t, m))
		}
		list.Count, list.HasMore = len(messages), more
		return list, err
	})
}

func (a *api) listTurns(ctx context.Context, in *turnsInput) (TurnList, error) {
	list := TurnList{Turns: []Turn{}}
	return withThread(ctx, a, in.ID, list, func(t *domain.Thread) (TurnList, error) {
		turns, err := a.Service.Turns(ctx, t, in.After, cmp.Or(in.Limit, defaultPage))
		for _, turn := range turns {
			list.Turns, list.HasMore = append(list.Turns, showTurn(turn)), turn.Number < t.Turn.Number
		}
		return list, err
	})
}

func (a *api) listEvents(ctx context.Context, in *eventsInput) (EventList, error) {
	query := box.EventQuery{Cursor: in.Cursor, Types: strings.FieldsFunc(in.Type, func(r rune) bool { return r == ',' || r == ' ' })}
	list := EventList{Events: []Event{}}
	return withThread(ctx, a, in.ID, list, func(t *domain.Thread) (EventList, error) {
		page, err := a.Service.Events(ctx, t, query)
		for _, e := range page.Events {
			if e.Data == nil {
				e.Data = map[string]any{}
			}
			list.Events = append(list.Events, Event{ID: e.ID, Type: e.Type, Timestamp: millis(e.At), TaskID: e.Run, Data: e.Data})
		}
		list.PageInfo = PageInfo{NextCursor: orNull(page.NextCursor), HasMore: page.HasMore}
		return list, err
	})
}

func (a *api) getFile(ctx context.Context, in *fileInput) (*fileOutput, error) {
	var file *domain.File
	t, err := a.Service.Thread(ctx, in.ID)
	if err == nil {
		file, err = a.Service.File(ctx, t, in.Seq)
	}
	if err != nil {
		return nil, a.problem(ctx, "getFile", err)
	}
	return &fileOutput{
		Type: "application/octet-stream", Disposition: mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}),
		Length: len(file.Content), Body: file.Content,
	}, nil
}
