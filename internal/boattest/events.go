package boattest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

type event struct {
	ID             string `json:"id"`
	Type           string `json:"type"`
	Timestamp      int64  `json:"timestamp"`
	TaskID         string `json:"taskId"`
	ConversationID string `json:"conversationId"`
	Data           object `json:"data"`

	visible time.Time
}

func (r *Run) emit(id, kind string, data object) *event {
	e := &event{ID: id, Type: kind, Timestamp: time.Now().UnixMilli(), TaskID: r.ID, ConversationID: r.Conversation, Data: data}
	r.Box.events = append(r.Box.events, e)
	return e
}

func (x *Box) retract(gone *event) {
	x.events = slices.DeleteFunc(x.events, func(e *event) bool { return e == gone })
}

// act is live for something that the agent does. Its first act replaces the placeholder prompt event.
func (r *Run) act(do func()) bool {
	return r.live(func() {
		if placeholder := r.event; strings.HasPrefix(placeholder.ID, "qp-") {
			r.Box.retract(placeholder)
			r.event = r.emit(uuid.NewString(), "prompt", placeholder.Data)
			r.event.visible = placeholder.visible
		}
		do()
	})
}

// Say adds to the text that the agent is writing, which is a partial event until its next tool call or its
// end. The last such text is its answer.
func (r *Run) Say(text string) {
	r.act(func() {
		if r.partial == nil {
			r.partial = r.emit(uuid.NewString(), "response", object{"content": "", "model": nil, "is_streaming": true, "is_reverted": false})
		}
		r.partial.Data["content"] = r.partial.Data["content"].(string) + text
	})
}

// finishText puts a final event, with another id and the same timestamp, in the partial's place.
func (r *Run) finishText() (id string) {
	if r.partial != nil {
		id = uuid.NewString()
		r.partial.ID, r.partial.Data = id, object{"content": r.partial.Data["content"], "model": "sonnet", "is_reverted": false}
		r.partial = nil
	}
	return id
}

// Tool logs a tool call that is pending while work runs, and returns work's error. work may be nil.
func (r *Run) Tool(name string, input map[string]any, work func() error) (err error) {
	id := "toolu_" + uuid.NewString()
	result := object{"type": "tool_result", "tool_use_id": id, "content": `{"pending":true}`}
	call := object{"use": object{"id": id, "type": "tool_use", "name": name, "input": input}, "result": result}
	if !r.act(func() { r.logCall(call) }) {
		return r.ctx.Err()
	}
	if work != nil {
		err = work()
	}
	r.act(func() { result["content"], result["is_error"] = `{"pending":false}`, err != nil })
	return err
}

// logCall lets a tool event grow in place to two calls, and names one that follows a text after that text.
func (r *Run) logCall(call object) {
	id, last := uuid.NewString(), r.Box.events[len(r.Box.events)-1]
	if text := r.finishText(); text != "" {
		id = text + "-tools"
	}
	if calls, _ := last.Data["tools"].([]object); len(calls) == 1 && last.TaskID == r.ID {
		last.Data["tools"] = append(calls, call)
		return
	}
	r.emit(id, "response", object{"content": "", "model": "sonnet", "is_reverted": false, "tools": []object{call}})
}

func (s *Server) events(c Call) reply {
	query, now := c.URL.Query(), time.Now()
	types, anyType := strings.Split(query.Get("type"), ","), query.Get("type") == ""
	found := slices.DeleteFunc(append([]*event{}, c.Box.events...), func(e *event) bool {
		return now.Before(e.visible) || !anyType && !slices.Contains(types, e.Type)
	})
	page, info := paginate(found, query, func(e *event) string { return fmt.Sprintf("%d:%s", e.Timestamp, e.ID) })
	return succeed(http.StatusOK, "events.list", object{"id": c.Box.ID, "events": page, "pageInfo": info})
}
