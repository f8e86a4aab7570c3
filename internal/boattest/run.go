package boattest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
)

type conversation struct {
	id, preview string
	prompts     int
	// last is the run that the next one queues behind.
	last *Run
}

// A Run is one prompt. Its methods are the agent's acts, and do nothing once it has ended.
type Run struct {
	ID, Conversation string
	Box              *Box
	// These are as the prompt call gave them.
	Prompt, Provider, Model, Effort string

	ctx     context.Context
	cancel  context.CancelFunc
	created time.Time
	status  string
	done    bool
	// event is the prompt event, and partial the text being written.
	event, partial *event
}

// Done is closed when the run has ended or its box has gone down. An agent that waits must also wait on it.
func (r *Run) Done() <-chan struct{} { return r.ctx.Done() }

// Status returns "queued", "running", "finished", "failed" or "interrupted".
func (r *Run) Status() string { return read(r.Box.server, func() string { return r.status }) }

// Fail ends the run as failed.
func (r *Run) Fail(reason string) { r.act(func() { r.end("failed", reason) }) }

// LoseConversations makes the box forget its conversations, so that a prompt that names one is refused.
func (x *Box) LoseConversations() { x.server.locked(func() { x.conversations = nil }) }

func (s *Server) prompt(c Call) reply {
	var body struct {
		Provider, Prompt, Model, ReasoningEffort, ConversationID string
		New                                                      bool
	}
	c.decode(&body)
	x := c.Box
	i := slices.IndexFunc(x.conversations, func(c *conversation) bool { return c.id == body.ConversationID })
	switch {
	case body.Prompt == "":
		return refuse(http.StatusBadRequest, "prompt_required")
	case body.Provider == "":
		return refuse(http.StatusBadRequest, "provider_required")
	case !x.active() || s.ctx.Err() != nil:
		return refuse(http.StatusConflict, "sandbox_not_promptable")
	case x.NoEnv && x.env["ANTHROPIC_API_KEY"] == "" && x.env["OPENAI_API_KEY"] == "":
		return refuse(http.StatusConflict, "provider_not_configured")
	case body.ConversationID != "" && i < 0:
		return refuse(http.StatusNotFound, "not_found")
	case body.New || len(x.conversations) == 0:
		x.conversations = append(x.conversations, &conversation{id: uuid.NewString()})
	}
	if i < 0 {
		i = len(x.conversations) - 1
	}
	talk := x.conversations[i]
	run := &Run{
		ID: uuid.NewString(), Conversation: talk.id, Box: x, created: time.Now(), status: "queued",
		Prompt: body.Prompt, Provider: body.Provider, Model: body.Model, Effort: body.ReasoningEffort,
	}
	run.ctx, run.cancel = context.WithCancel(s.ctx)
	run.event = run.emit("qp-"+run.ID, "prompt", object{"prompt": run.Prompt, "status": run.status, "is_reverted": false})
	run.event.visible = run.created.Add(s.options.EventLag)
	if x.unfinished > 0 {
		s.overlaps++
	}
	x.unfinished++
	x.runs, s.runs = append(x.runs, run), append(s.runs, run)

	var waits []<-chan struct{}
	if x.phase == booting {
		waits = append(waits, x.moved)
	}
	if talk.last != nil {
		waits = append(waits, talk.last.Done())
	}
	talk.last, talk.prompts, talk.preview = run, talk.prompts+1, fmt.Sprintf("%.80s", run.Prompt)
	agent := s.options.Agent
	s.agents.Go(func() { run.play(agent, waits) })
	return succeed(http.StatusAccepted, "prompt.queued", object{"id": x.ID, "promptId": run.ID, "conversationId": talk.id, "status": run.status, "promptRun": run.view()})
}

func (r *Run) play(agent func(*Run), waits []<-chan struct{}) {
	for _, wait := range waits {
		select {
		case <-wait:
		case <-r.Done():
		}
	}
	if !r.live(func() { r.status, r.event.Data["status"] = "running", "running" }) {
		return
	}
	if agent == nil {
		r.Say("done")
	} else {
		agent(r)
	}
	r.act(func() { r.end("finished", "") })
}

// live calls do under the lock, and reports whether the run was still going for it.
func (r *Run) live(do func()) bool {
	return read(r.Box.server, func() bool {
		if r.ctx.Err() != nil {
			return false
		}
		do()
		return true
	})
}

// end settles the run's status at once, and its events after SettleLag.
func (r *Run) end(status, reason string) {
	if r.done {
		return
	}
	r.status, r.done = status, true
	r.Box.unfinished--
	r.cancel()
	r.Box.server.after(r.Box.server.options.SettleLag, func() {
		if status == "interrupted" {
			r.Box.retract(r.partial)
		} else {
			r.finishText()
		}
		if r.event.Data["status"] = status; reason != "" {
			r.event.Data["error"] = reason
		}
	})
}

func (r *Run) view() object {
	return object{
		"id": r.ID, "promptId": r.ID, "sandboxId": r.Box.ID, "conversationId": r.Conversation,
		"status": r.status, "done": r.done, "createdAt": r.created.UTC(),
	}
}

func (s *Server) status(c Call) reply {
	for _, run := range slices.Backward(c.Box.runs) {
		if run.ID == c.PathValue("run") {
			return succeed(http.StatusOK, "prompt.run", object{"id": c.Box.ID, "promptRun": run.view()})
		}
	}
	return refuse(http.StatusNotFound, "not_found")
}

func (s *Server) interrupt(c Call) reply {
	switch {
	case !c.Box.active():
		return refuse(http.StatusInternalServerError, "")
	case c.Box.unfinished == 0: // not on record, so the double is strict
		return refuse(http.StatusConflict, "no_running_turn")
	}
	for _, run := range c.Box.runs {
		run.end("interrupted", "")
	}
	return succeed(http.StatusOK, "sandbox.interrupted", object{"id": c.Box.ID, "status": "interrupted"})
}

func (s *Server) conversations(c Call) reply {
	list := []object{}
	for _, talk := range c.Box.conversations {
		list = append(list, object{"id": talk.id, "prompts": talk.prompts, "lastPromptPreview": talk.preview, "running": talk.last != nil && !talk.last.done})
	}
	return succeed(http.StatusOK, "conversation.list", object{"id": c.Box.ID, "conversations": list})
}
