package httpapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/sse"

	"github.com/sark/sark/jobs"
)

// heartbeat keeps proxies from closing a quiet stream.
const heartbeat = 10 * time.Second

type streamInput struct {
	ThreadPath
	LastEventID int64 `header:"Last-Event-ID" minimum:"0" doc:"The id of the last event received. It outranks after." example:"34"`
	After       int64 `query:"after" minimum:"0" doc:"Only changes after this event id, or after the message with this seq."`
}

func (a *api) addStream() {
	sse.Register(a.huma, guarded(huma.Operation{
		OperationID: "stream", Method: http.MethodGet, Path: "/api/threads/{id}/stream", Tags: []string{"Transcript"},
		Summary: "Follow a thread",
		Description: "Sends the thread's messages and turns as server-sent events: those so far, then each as it is added or changed. " +
			"A message or turn that changes comes again, whole. The stream waits for a thread that does not exist yet, " +
			"and ends when the thread is deleted or the replica stops. Reconnect with Last-Event-ID to miss nothing.",
	}), map[string]any{"message": Message{}, "turn": Turn{}}, a.stream)
}

func (a *api) stream(ctx context.Context, in *streamInput, send sse.Sender) {
	after := in.After
	if in.LastEventID > 0 {
		after = in.LastEventID
	}
	quietSince := time.Now()
	err := a.Service.Follow(ctx, in.ID, after, func(u jobs.Update) error {
		event := sse.Message{IDString: strconv.FormatInt(u.Rev, 10)}
		switch {
		case u.Message != nil:
			event.Data = showMessage(u.Thread, *u.Message)
		case u.Turn != nil:
			event.Data = showTurn(*u.Turn)
		case time.Since(quietSince) < heartbeat:
			return nil
		default:
			event = sse.Message{Comment: "alive"}
		}
		quietSince = time.Now()
		return send(event)
	})
	if err != nil {
		a.Logger.InfoContext(ctx, "a stream broke off", "thread", in.ID, "error", err)
	}
}
