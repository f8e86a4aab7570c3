package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

const (
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 10 * time.Second
	// stall is how long a reader may leave an event unread.
	stall = 30 * time.Second
)

// A change is one event of a page's stream.
type change struct {
	// Rev is where to go on from after a break.
	Rev int64 `json:"rev,omitempty"`
	// HTML has elements to put in the place of those with the same ids, or else into the transcript.
	HTML string `json:"html,omitempty"`
	// End says why no more will come.
	End string `json:"end,omitempty"`
}

// A feed is one page's stream.
type feed struct {
	view
	w http.ResponseWriter
	// after is the Seq at which the page's transcript begins.
	after  int64
	state  []byte
	sentAt time.Time
}

func (p *Pages) live(w http.ResponseWriter, r *http.Request, v view) error {
	key, badKey := number(r, "key")
	rev, badRev := number(r, "rev")
	after, badAfter := number(r, "after")
	if err := errors.Join(badKey, badRev, badAfter); err != nil {
		return err
	} else if key != v.Key {
		return jobs.ErrNoThread // The page shows an earlier thread with this id.
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	f := &feed{view: v, w: w, after: after}
	err := p.Service.Follow(r.Context(), v.ID, rev, f.relay)
	if code := domain.CodeOf(err); code == domain.NotFound || code == domain.Unauthorized {
		_ = f.send(change{End: domain.Classify(err).Message})
	}
	return nil // After anything else the script connects again.
}

func (f *feed) relay(u jobs.Update) error {
	// Follow reads the thread once for each batch of updates, and that is how often access is checked.
	if u.Thread != f.Thread {
		if err := f.refresh(u.Thread); err != nil {
			return err
		}
	}
	var e entry
	switch {
	case u.Turn != nil:
		e = turnEntry(*u.Turn)
	case u.Message != nil && u.Message.Seq > f.after:
		e = f.messageEntry(*u.Message, f.Turn)
	case time.Since(f.sentAt) > heartbeat:
		return f.send(change{})
	default:
		return nil
	}
	html, err := fragment("entry", e)
	if err != nil {
		return err
	}
	return f.send(change{Rev: u.Rev, HTML: string(html)})
}

// refresh ends a stream whose reader has lost access, and otherwise sends the thread's state if it is new.
func (f *feed) refresh(followed *domain.Thread) error {
	t, err := f.renew()
	if err != nil {
		return err
	} else if t.Key != f.Key || followed != nil && followed.Key != f.Key {
		return jobs.ErrNoThread
	}
	f.Thread = t
	state, err := fragment("state", f.view)
	if followed != nil {
		f.Thread = followed
	}
	if err != nil || bytes.Equal(state, f.state) {
		return err
	}
	f.state = state
	return f.send(change{HTML: string(state)})
}

func (f *feed) send(c change) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	f.sentAt = time.Now()
	stream := http.NewResponseController(f.w)
	_ = stream.SetWriteDeadline(f.sentAt.Add(stall))
	if _, err := fmt.Fprintf(f.w, "data: %s\n\n", data); err != nil {
		return err
	}
	return stream.Flush()
}
