package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// A Thread is how a thread stands.
type Thread struct {
	ThreadID       string       `json:"threadId" doc:"The thread's id." example:"demo"`
	Exists         bool         `json:"exists" doc:"False for an id that no thread has. The other fields are then empty."`
	Transport      string       `json:"transport" enum:"slack,memory" doc:"Where the thread is answered."`
	BoxID          *string      `json:"boxId" doc:"The thread's sandbox." example:"box-7f3a9c2e"`
	BoxState       *string      `json:"boxState" doc:"starting, running, archiving or archived, as sark last knew it." example:"running"`
	MCPRegistered  bool         `json:"mcpRegistered" doc:"Whether the sandbox has a current token."`
	Profile        string       `json:"profile,omitempty" doc:"The thread's profile." example:"default"`
	Phase          domain.Phase `json:"phase" enum:"idle,paused,waiting_slot,starting_box,waiting_box,bootstrapping,running" doc:"What the thread is doing."`
	Delay          string       `json:"delay,omitempty" doc:"Why the thread is waiting, if that is for a slot, or for a pause or an outage to end." example:"Waiting for a free sandbox."`
	Prompt         *Run         `json:"prompt" doc:"The run, while the phase is running."`
	Queued         int          `json:"queued" doc:"How many messages are waiting for a turn."`
	LastError      *string      `json:"lastError" doc:"What last went wrong. The next turn clears it." example:"The command exited with status 1."`
	LastActivityAt int64        `json:"lastActivityAt" doc:"When a person last spoke or a turn last ended, in milliseconds since 1970." example:"1700000042000"`
	MessageCount   int          `json:"messageCount" doc:"How many messages the thread has, not counting steps."`
	Turn           *Turn        `json:"turn,omitempty" doc:"The newest turn."`
	ForkedFrom     string       `json:"forkedFrom,omitempty" doc:"The id of the thread that this one is a fork of." example:"demo"`
}

// TransformSchema lets prompt be null, which Huma cannot say of an object by a tag.
func (Thread) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	if run := s.Properties["prompt"]; run.Ref != "" {
		s.Properties["prompt"] = &huma.Schema{Description: run.Description, OneOf: []*huma.Schema{{Ref: run.Ref}, {Type: "null"}}}
	}
	return s
}

// A Run is the agent at work.
type Run struct {
	PromptID       string            `json:"promptId" doc:"The sandbox's id for the run. It is empty until the sandbox has taken it." example:"run-3"`
	Status         domain.TurnStatus `json:"status" enum:"queued,running" doc:"running once the sandbox has taken it."`
	AgentPosts     int               `json:"agentPosts" doc:"How many messages and files the agent has posted in this turn."`
	ElapsedSeconds int               `json:"elapsedSeconds" doc:"How long the run has been going."`
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (a *api) showThread(t *domain.Thread) Thread {
	now := time.Now()
	shown := Thread{
		ThreadID: t.ID, Exists: true, Profile: t.Profile, Transport: "memory", BoxID: orNull(t.Box.ID), BoxState: orNull(string(t.Box.Condition())),
		MCPRegistered: t.Registered(a.Service.Policy, now), Phase: t.Phase(), Queued: t.Inbox.Queued, LastError: orNull(t.LastError),
		LastActivityAt: millis(t.ActiveAt), MessageCount: t.MessageCount, ForkedFrom: t.Origin.ParentID,
	}
	if t.Slack != nil {
		shown.Transport = "slack"
	}
	if shown.Phase != domain.Idle {
		shown.Delay = t.Delay()
	}
	if turn := t.Turn; turn.Number > 0 {
		shown.Turn = new(showTurn(turn))
		if shown.Phase == domain.RunningTurn {
			shown.Prompt = &Run{PromptID: turn.RunID, Status: turn.Status, AgentPosts: turn.Posts}
			if !turn.StartedAt.IsZero() {
				shown.Prompt.ElapsedSeconds = int(now.Sub(turn.StartedAt).Seconds())
			}
		}
	}
	return shown
}

// PageInfo says how to get a list's next page.
type PageInfo struct {
	NextCursor *string `json:"nextCursor" doc:"The cursor for what comes after this page." example:"1700000042000000-7"`
	HasMore    bool    `json:"hasMore" doc:"Whether there is more now."`
}

// A ThreadList is a page of threads.
type ThreadList struct {
	Threads  []Thread `json:"threads" nullable:"false" doc:"Most recently active first."`
	PageInfo PageInfo `json:"pageInfo" doc:"How to get the next page."`
}

type listInput struct {
	Phase     string `query:"phase" enum:"idle,paused,waiting_slot,starting_box,waiting_box,bootstrapping,running" doc:"Only threads in this phase."`
	Transport string `query:"transport" enum:"slack,memory" doc:"Only threads with this transport."`
	Prefix    string `query:"prefix" doc:"Only threads whose id starts with this, such as a Slack team and channel." example:"T0123456789:C0123456789:"`
	Cursor    string `query:"cursor" doc:"The last page's nextCursor."`
	Limit     int    `query:"limit" minimum:"0" maximum:"200" doc:"The most threads to return, by default 50."`
}

func (a *api) addThreads() {
	route(a, huma.Operation{
		OperationID: "listThreads", Method: http.MethodGet, Path: "/api/threads", Tags: []string{"Threads"},
		Summary: "List threads", Description: "Pages through the threads, most recently active first.",
	}, a.listThreads)
	route(a, huma.Operation{
		OperationID: "getThread", Method: http.MethodGet, Path: "/api/threads/{id}", Tags: []string{"Threads"},
		Summary: "Get a thread", Description: "Says how a thread and its sandbox stand. An unknown thread is no error: exists is false.",
	}, func(ctx context.Context, in *ThreadPath) (Thread, error) {
		return withThread(ctx, a, in.ID, Thread{ThreadID: in.ID, Transport: "memory", Phase: domain.Idle},
			func(t *domain.Thread) (Thread, error) { return a.showThread(t), nil })
	})
}

// withThread reads something of a thread. An unknown one reads as empty.
func withThread[T any](ctx context.Context, a *api, id string, empty T, read func(*domain.Thread) (T, error)) (T, error) {
	t, err := a.Service.Thread(ctx, id)
	if errors.Is(err, jobs.ErrNoThread) {
		return empty, nil
	} else if err != nil {
		return empty, err
	}
	return read(t)
}

func (a *api) listThreads(ctx context.Context, in *listInput) (ThreadList, error) {
	in.Limit = cmp.Or(in.Limit, 50)
	filter := jobs.ThreadFilter{Phase: domain.Phase(in.Phase), Prefix: in.Prefix, Limit: in.Limit + 1}
	if in.Transport != "" {
		filter.Slack = new(in.Transport == "slack")
	}
	var err error
	if filter.BeforeAt, filter.BeforeKey, err = readCursor(in.Cursor); err != nil {
		return ThreadList{}, err
	}
	threads, err := a.Service.Threads(ctx, filter)
	list := ThreadList{Threads: []Thread{}}
	if len(threads) > in.Limit {
		threads = threads[:in.Limit]
		list.PageInfo = moreAfter(threads[in.Limit-1])
	}
	for _, t := range threads {
		list.Threads = append(list.Threads, a.showThread(t))
	}
	return list, err
}
