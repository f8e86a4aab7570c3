package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// admin has no ID, so the cap on one user's boxes does not hold back everyone who shares the password.
var admin = domain.Person{Name: "admin"}

// A draft is a prompt that was refused, on its way back to its writer.
type draft struct{ Text, Profile, Problem string }

// formKey is the same for a form that is sent twice. The text counts, since Back brings an old nonce back.
func formKey(r *http.Request) (string, error) {
	if r.ParseForm() != nil {
		return "", domain.Errorf(domain.TooLarge, "The form is too large, or is not a form.")
	}
	nonce := r.PostFormValue("nonce")
	if nonce == "" {
		return "", domain.Errorf(domain.Invalid, "The form has no nonce.")
	}
	return domain.Digest(nonce + " " + r.PostFormValue("text")), nil
}

// post sends the prompt box's text to a thread. Without the script, retry shows a refused text again.
func (p *Pages) post(w http.ResponseWriter, r *http.Request, id, key string, retry func(int, draft) error) error {
	text := strings.ReplaceAll(r.PostFormValue("text"), "\r\n", "\n")
	err := domain.CheckPromptText(text)
	if err == nil {
		_, err = p.Service.Post(r.Context(), jobs.Post{
			ThreadID: id, Profile: r.PostFormValue("profile"),
			Message: domain.Message{Text: text, Key: "web-" + key, MessageDetail: domain.MessageDetail{Sender: admin}},
		})
	}
	switch {
	case err == nil:
		return done(w, r, threadURL("", id))
	case wantsPage(r):
		status, problem := p.explain(r, err)
		return retry(status, draft{text, r.PostFormValue("profile"), problem})
	default:
		return err
	}
}

func (p *Pages) start(w http.ResponseWriter, r *http.Request) error {
	key, err := formKey(r)
	if err != nil {
		return err
	}
	return p.post(w, r, "web-"+key[:12], key, func(status int, d draft) error { return p.showList(w, r, status, d) })
}

func (p *Pages) prompt(w http.ResponseWriter, r *http.Request, v view) error {
	key, err := formKey(r)
	if err != nil {
		return err
	}
	return p.post(w, r, v.ID, key, func(status int, d draft) error { return p.showThread(w, r, v, status, d) })
}

func (p *Pages) choose(w http.ResponseWriter, r *http.Request, v view) error {
	seq, badSeq := number(r, "seq")
	choice, badChoice := number(r, "choice")
	if err := cmp.Or(badSeq, badChoice); err != nil {
		return err
	}
	if _, err := p.Service.Choose(r.Context(), v.Key, seq, int(choice), admin); err != nil {
		return err
	}
	return done(w, r, v.URL(""))
}

// onTurn runs a control on the turn that its page showed, so that a late or second click touches no other.
func onTurn(w http.ResponseWriter, r *http.Request, v view, control func(turn int) error) error {
	turn, err := number(r, "turn")
	if err == nil {
		err = control(int(turn))
	}
	if err != nil {
		return err
	}
	return done(w, r, v.URL(""))
}

func (p *Pages) stop(w http.ResponseWriter, r *http.Request, v view) error {
	return onTurn(w, r, v, func(turn int) error {
		_, err := p.Service.Stop(r.Context(), v.ID, turn)
		return err
	})
}

func (p *Pages) rerun(w http.ResponseWriter, r *http.Request, v view) error {
	return onTurn(w, r, v, func(turn int) error {
		_, err := p.Service.Rerun(r.Context(), v.ID, turn, r.PostFormValue("effort"), admin)
		return err
	})
}

func (p *Pages) archive(w http.ResponseWriter, r *http.Request, v view) error {
	if _, _, err := p.Service.Archive(r.Context(), v.ID); err != nil {
		return err
	}
	return done(w, r, v.URL(""))
}

func (p *Pages) fork(w http.ResponseWriter, r *http.Request, v view) error {
	key, err := formKey(r)
	if err != nil {
		return err
	}
	fork, err := p.Service.Fork(r.Context(), jobs.Fork{ParentID: v.ID, ID: "fork-" + key[:12], By: admin})
	if err != nil {
		return err
	}
	return done(w, r, threadURL("", fork.ID))
}

type linkPage struct {
	Frame
	jobs.Link
	Back string
}

func (p *Pages) watch(w http.ResponseWriter, r *http.Request, v view) error {
	link, err := p.Service.Watch(r.Context(), v.ID)
	if err != nil {
		return err
	}
	return render(w, http.StatusOK, "link", linkPage{Frame{Title: "Watch", Section: "threads"}, link, v.URL("")})
}
