package web

import (
	"net/http"
	"net/url"

	"github.com/sark/sark/domain"
)

// A view is one reader's access to one thread.
type view struct {
	*domain.Thread
	// Guest is true for the holder of a watch link, who can only read.
	Guest bool
	// Watchable is true if Watch works without a running box.
	Watchable bool
	Efforts   []string
	pass      string
	// renew checks the access again, and returns the thread as it now stands.
	renew func() (*domain.Thread, error)
}

// A threadPage is a page about one thread.
type threadPage func(http.ResponseWriter, *http.Request, view) error

func (p *Pages) asAdmin(next threadPage) page {
	return p.private(func(w http.ResponseWriter, r *http.Request) error {
		id := r.URL.Query().Get("id")
		t, err := p.Service.Thread(r.Context(), id)
		if err != nil {
			return err
		}
		v := view{Thread: t, Watchable: p.Service.WatchURL != "", Efforts: p.Service.Efforts(r.Context(), t)}
		v.renew = func() (*domain.Thread, error) {
			if err := p.checkSignIn(r); err != nil {
				return nil, err
			}
			return p.Service.Thread(r.Context(), id)
		}
		return next(w, r, v)
	})
}

func (p *Pages) asGuest(next threadPage) page {
	return func(w http.ResponseWriter, r *http.Request) (err error) {
		w.Header().Set("Referrer-Policy", "no-referrer")
		v := view{Guest: true, pass: r.URL.Query().Get("pass")}
		v.renew = func() (*domain.Thread, error) { return p.Service.Watched(r.Context(), v.pass) }
		if v.Thread, err = v.renew(); err != nil {
			return err
		}
		return next(w, r, v)
	}
}

// threadURL has the id in its query, since browsers would take an id such as ".." for part of a path.
func threadURL(action, id string) string { return "/thread" + action + "?id=" + url.QueryEscape(id) }

// URL is where this reader finds an action on the thread, or with "" its page. It has a query.
func (v view) URL(action string) string {
	if v.Guest {
		return "/watch" + action + "?pass=" + url.QueryEscape(v.pass)
	}
	return threadURL(action, v.ID)
}

// A badge sums up a thread or a turn. Tone picks its colour.
type badge struct{ Label, Tone string }

var phaseLabels = map[domain.Phase]string{
	domain.Paused:      "Paused",
	domain.WaitingSlot: "Waiting for a sandbox", domain.StartingBox: "Starting the sandbox", domain.WaitingBox: "Waiting on the sandbox",
	domain.Bootstrapping: "Setting up", domain.RunningTurn: "Working",
}

// Badge says what the thread is doing, or else how its last turn went.
func (v view) Badge() badge {
	switch phase := v.Phase(); {
	case phase == domain.RunningTurn:
		return badge{phaseLabels[phase], "busy"}
	case phase != domain.Idle:
		return badge{phaseLabels[phase], "waiting"}
	case v.Turn.Status == domain.TurnInterrupted:
		return badge{"Stopped", "stopped"}
	case v.LastError != "":
		return badge{"Failed", "failed"}
	case v.Turn.Status == domain.TurnFinished:
		return badge{"Finished", "finished"}
	default:
		return badge{"Idle", "stopped"}
	}
}

// Place says where the thread is answered.
func (v view) Place() string {
	switch {
	case v.Slack == nil:
		return "API"
	case v.Slack.ChannelName != "":
		return "#" + v.Slack.ChannelName
	default:
		return "Slack"
	}
}

// OwnProfile names the thread's profile, unless that is the default.
func (v view) OwnProfile() string {
	if v.Profile == domain.DefaultProfile {
		return ""
	}
	return v.Profile
}

// The controls that the thread's state allows.

func (v view) Stoppable() bool  { return v.Run != nil }
func (v view) Rerunnable() bool { return v.Run == nil && v.Turn.Number > 0 }
func (v view) Forkable() bool   { return v.CanFork() == nil }
func (v view) Archivable() bool {
	return !v.Box.ArchiveAsked && (v.Box.State == domain.BoxUp || v.Box.State == domain.BoxStarting)
}

// title names a thread by its first request.
func title(t *domain.Thread, openings map[int64]string) string {
	if opening := domain.Line(openings[t.Key], 140); opening != "" {
		return opening
	}
	return t.ID
}
