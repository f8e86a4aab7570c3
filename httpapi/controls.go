package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// An Outcome says what a control did.
type Outcome struct {
	OK     bool   `json:"ok" doc:"False if there was nothing to do."`
	Detail string `json:"detail" doc:"The same, in words." example:"The sandbox is being archived."`
	BoxID  string `json:"boxId,omitempty" doc:"The sandbox that is archived." example:"box-7f3a9c2e"`
}

// A Sender is whoever uses a control.
type Sender struct {
	User     string `json:"user,omitempty" maxLength:"256" doc:"The id of whoever asks. A box counts against the user who started it." example:"U0123456789"`
	UserName string `json:"userName,omitempty" maxLength:"256" doc:"Their name." example:"dev"`
}

func (s Sender) person() domain.Person { return domain.Person{ID: s.User, Name: s.UserName} }

// A Rerun asks for the last turn again.
type Rerun struct {
	Sender
	Effort string `json:"effort,omitempty" maxLength:"32" doc:"The reasoning effort. The default is the last turn's." example:"high"`
	Turn   int    `json:"turn,omitempty" minimum:"0" doc:"Re-run only if this is still the newest turn, which makes a retry safe."`
}

// A Fork asks for a new thread with a copy of this one's files and conversation.
type Fork struct {
	Sender
	ThreadID string `json:"threadId,omitempty" doc:"The new thread's id. The default is a random one. Giving one makes a retry safe." example:"demo-2"`
}

// A Link is a secret address.
type Link struct {
	URL      string `json:"url" doc:"Anyone who has it can use it, so treat it as a password." example:"https://sark.example.com/watch?pass=AAAAAAAAAAc"`
	ReadOnly bool   `json:"readOnly" doc:"True for the thread's page. False for a desktop, which takes input."`
}

type interruptInput struct {
	ThreadPath
	Turn int `query:"turn" minimum:"0" doc:"Stop only if this is the unfinished turn."`
}

type rerunInput struct {
	ThreadPath
	Body *Rerun
}

type forkInput struct {
	ThreadPath
	Body *Fork
}

func control(name, summary, description string, status int) huma.Operation {
	return huma.Operation{
		OperationID: name, Method: http.MethodPost, Path: "/api/threads/{id}/" + name, Tags: []string{"Controls"},
		Summary: summary, Description: description, DefaultStatus: status, Errors: []int{http.StatusNotFound, http.StatusConflict},
	}
}

func (a *api) addControls() {
	interrupt := control("interrupt", "Stop the agent", "Clears the queue, and ends the turn and the agent's processes. The files are kept.", http.StatusOK)
	interrupt.Errors = nil
	route(a, interrupt, a.interrupt)
	route(a, control("rerun", "Run the last turn again",
		"Starts a turn with the last one's messages, also if that failed or was stopped. It is refused while a turn is under way.", http.StatusAccepted), a.rerun)
	route(a, control("fork", "Fork a thread",
		"Makes a thread that starts from this one's files and conversation. The copy is taken when this thread's turn has ended. "+
			"The new thread has the memory transport, and takes messages at once.", http.StatusAccepted), a.fork)
	route(a, control("archive", "Archive the sandbox",
		"Stops any turn, and archives the sandbox without waiting for the idle timer. The next message resumes it on the same files.", http.StatusOK), a.archive)
	route(a, control("watch", "Get a link to watch the agent",
		"Returns a secret link: on Boat to the sandbox's desktop, and otherwise to a read-only page of the thread, which works for an hour.", http.StatusOK),
		func(ctx context.Context, in *ThreadPath) (Link, error) {
			link, err := a.Service.Watch(ctx, in.ID)
			return Link(link), err
		})
	route(a, huma.Operation{
		OperationID: "deleteThread", Method: http.MethodDelete, Path: "/api/threads/{id}", Tags: []string{"Threads"},
		Summary:     "End a thread",
		Description: "Stops any turn, retires the thread's tokens, and archives its sandbox, which is not destroyed. The id then starts afresh.",
	}, a.delete)
}

func (a *api) interrupt(ctx context.Context, in *interruptInput) (Outcome, error) {
	stopped, err := a.Service.Stop(ctx, in.ID, in.Turn)
	if stopped {
		return Outcome{OK: true, Detail: "The turn is being stopped, and the queue is cleared."}, err
	} else if errors.Is(err, jobs.ErrNoThread) {
		err = nil
	}
	return Outcome{Detail: "There is no such turn under way."}, err
}

func (a *api) rerun(ctx context.Context, in *rerunInput) (Turn, error) {
	body := cmp.Or(in.Body, &Rerun{})
	t, err := a.Service.Rerun(ctx, in.ID, body.Turn, body.Effort, body.person())
	if err != nil {
		return Turn{}, err
	}
	return showTurn(t.Turn), nil
}

func (a *api) fork(ctx context.Context, in *forkInput) (Thread, error) {
	body := cmp.Or(in.Body, &Fork{})
	id := cmp.Or(body.ThreadID, "fork-"+strings.ToLower(rand.Text()[:12]))
	fork, err := a.Service.Fork(ctx, jobs.Fork{ParentID: in.ID, ID: id, By: body.person()})
	if err != nil {
		return Thread{}, err
	}
	return a.showThread(fork), nil
}

func (a *api) archive(ctx context.Context, in *ThreadPath) (Outcome, error) {
	t, active, err := a.Service.Archive(ctx, in.ID)
	switch {
	case err != nil:
		return Outcome{}, err
	case !active:
		return Outcome{Detail: "The thread has no active sandbox.", BoxID: t.Box.ID}, nil
	}
	return Outcome{OK: true, Detail: "The sandbox is being archived.", BoxID: t.Box.ID}, nil
}

func (a *api) delete(ctx context.Context, in *ThreadPath) (Outcome, error) {
	t, err := a.Service.Delete(ctx, in.ID)
	switch {
	case errors.Is(err, jobs.ErrNoThread):
		return Outcome{OK: true, Detail: "There is no such thread."}, nil
	case err != nil:
		return Outcome{}, err
	}
	return Outcome{OK: true, Detail: "The thread is ended.", BoxID: t.Box.ID}, nil
}
