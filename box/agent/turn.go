package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

const (
	maxResponseChars = 16_000
	maxErrorChars    = 600
	maxNameChars     = 128
	// Past verboseBytes, a run's events lose their texts, so that its later calls still fit.
	verboseBytes = MaxRunBytes / 4
)

// A turn is a Task under way. An adapter reports through it, from one goroutine at a time.
type turn struct {
	Task
	ctx      context.Context
	children *children
	send     func(line []byte)

	events, bytes int
	// calls maps the agent's id for a call to its number.
	calls  map[string]int
	answer string
}

// A failure is an error that is written for the thread.
type failure string

func (f failure) Error() string { return string(f) }

func failf(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

// take runs the agent, and always ends with an EventEnd.
func (t *turn) take(ctx context.Context) {
	if t.Cap > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.Cap)
		defer cancel()
	}
	t.ctx, t.calls = ctx, map[string]int{}
	// An earlier turn may have locked the agent out of its own folders.
	_ = errors.Join(os.Chmod(WorkDir, 0o755), os.Chmod(HomeDir, 0o755))

	err := t.work()

	answer := domain.Clean(t.answer)
	end := Event{Type: EventEnd, Status: box.Failed, Text: strings.ToValidUTF8(answer[:min(len(answer), domain.MaxPostBytes)], "")}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		t.children.killAll()
		end.Error = fmt.Sprintf("The run reached its time limit of %s, and was stopped.", t.Cap.Round(time.Second))
	case ctx.Err() != nil:
		t.children.killAll()
		end.Status = box.Interrupted
	case err != nil:
		end.Error = domain.Line(domain.Clean(err.Error()), maxErrorChars)
		end.NoConversation = errors.Is(err, box.ErrNoConversation)
	default:
		end.Status = box.Finished
	}
	t.emit(end)
}

func (t *turn) emit(event Event) {
	if event.Type != EventEnd && t.full() {
		return
	}
	t.events++
	event.Run, event.Seq, event.At = t.Run, t.events, time.Now()
	line, _ := json.Marshal(event)
	t.bytes += len(line)
	t.send(append(line, '\n'))
}

// full reports whether there is room for nothing but the end.
func (t *turn) full() bool {
	return t.events >= MaxRunEvents-1 || t.bytes > MaxRunBytes-2*MaxLineBytes
}

func (t *turn) joined(conversation string) {
	t.emit(Event{Type: EventConversation, Conversation: domain.Line(domain.Clean(conversation), maxNameChars)})
}

func (t *turn) said(text string) {
	if text, _ = domain.Cut(domain.Clean(text), maxResponseChars); text != "" && t.bytes < verboseBytes {
		t.emit(Event{Type: EventResponse, Text: text})
	}
}

// called reports a tool call, unless it has seen the id before.
func (t *turn) called(id, tool string, args map[string]any) {
	id = domain.Digest(id)
	if t.calls[id] != 0 || t.full() {
		return
	}
	t.calls[id] = len(t.calls) + 1
	call := domain.NewToolCall(domain.Line(domain.Clean(tool), maxNameChars), args, time.Now())
	if call.Summary = domain.Clean(call.Summary); t.bytes >= verboseBytes {
		call.Summary = ""
	}
	t.emit(Event{Type: EventToolCall, Call: &call})
}

func (t *turn) callFailed(id string) {
	if number := t.calls[domain.Digest(id)]; number != 0 {
		t.emit(Event{Type: EventToolFailed, CallNumber: number})
	}
}
