package boat

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

const (
	// firstPage is enough for a short run, and spares reading the box's history.
	firstPage     = 16
	maxEventPages = 500
	// A run's status can say that it has ended before its events do. They get settleLimit to catch up.
	settlePoll  = 250 * time.Millisecond
	settleLimit = 10 * time.Second
	// quietPolls is how many polls that come on time may find nothing new before the box is looked at.
	quietPolls = 10
)

// Poll usually reads one page of events. Those never say that the box stopped under the run, so it also
// looks at the box when they have been still for long, or when it is called early and finds nothing new,
// which is what Watch's hints bring about.
func (b *Backend) Poll(ctx context.Context, id string, run box.Run) (box.Progress, error) {
	note := b.notes.recall(run.ID)
	events, state, err := b.runEvents(ctx, id, run.ID, note.events)
	if err != nil {
		return box.Progress{}, err
	}
	t := readTranscript(events)
	t.conversation = cmp.Or(t.conversation, run.Conversation)
	status := t.status
	if status != box.Running && (status != box.Finished || !t.streaming) {
		b.notes.forget(run.ID)
		return t.ended(status)
	}

	if status == box.Running && state != nil {
		status = state.status()
	}
	if status == box.Running && note.ending == "" && note.suspects(len(events)) {
		if state, err = b.examine(ctx, id, run.ID); err != nil {
			return box.Progress{}, err
		}
		status, note.quiet = state.status(), 0
	}
	if status != box.Running && note.ending == "" {
		note.ending, note.settled = status, time.Now().Add(settleLimit)
	}
	if state != nil && state.cutOff != "" {
		t.reason, note.settled = state.cutOff, time.Time{}
	}
	if note.ending != "" && time.Now().After(note.settled) {
		b.notes.forget(run.ID)
		return t.ended(note.ending)
	}

	next := b.pollInterval()
	if note.ending != "" {
		next = settlePoll
	}
	b.notes.keep(run.ID, note.polled(len(events), next))
	return box.Progress{Status: box.Running, Calls: t.calls, Conversation: t.conversation, NextPoll: next}, nil
}

// A runState is Boat's record of a run, which it keeps apart from the events.
type runState struct {
	Status    string
	Done      bool
	CreatedAt time.Time
	// cutOff, if set, tells users why the run can never end by itself.
	cutOff string
}

func (s *runState) status() box.Status {
	status := statusOf(s.Status)
	if status == box.Running && (s.Done || s.cutOff != "") {
		return box.Failed
	}
	return status
}

// examine returns the state of a run whose events have gone still.
func (b *Backend) examine(ctx context.Context, id, run string) (*runState, error) {
	s, err := b.get(ctx, id, background)
	if err != nil || s.State == "running" {
		return &runState{}, err
	}
	state, err := b.runState(ctx, id, run)
	if err == nil && s.stopped() && state.status() == box.Running {
		state.cutOff = "Boat stopped the sandbox while the agent was working."
	}
	return state, err
}

func (b *Backend) runState(ctx context.Context, id, run string) (*runState, error) {
	var reply struct{ PromptRun runState }
	err := b.call(ctx, request{method: http.MethodGet, box: id, path: "/prompts/" + url.PathEscape(run), lane: background, names: true}, &reply)
	if refusalIn(err).notFound() {
		_, err = b.get(ctx, id, background)
		reply.PromptRun.cutOff = "Boat has lost track of the run."
	}
	return &reply.PromptRun, err
}

// runEvents returns a run's events, newest first, and its state if it had to ask for that. expected is how
// many there were last time.
func (b *Backend) runEvents(ctx context.Context, id, run string, expected int) ([]event, *runState, error) {
	var (
		own   []event
		state *runState
		// reread is set once a run that spans pages has ended, when its first page may have been read too soon.
		reread bool
		cursor string
	)
	limit := min(expected+firstPage, pageSize)
	for range maxEventPages {
		query := url.Values{"sort": {"desc"}}
		if cursor != "" {
			query.Set("cursor", cursor)
		}
		page, info, err := b.events(ctx, id, query, limit, background)
		if err != nil {
			return nil, nil, err
		}
		var oldest event
		if len(page) > 0 {
			oldest = page[len(page)-1]
		}
		page = slices.DeleteFunc(page, func(e event) bool { return e.TaskID != run })
		if cursor == "" || overlap(own, page) {
			own = nil
		}
		own = append(own, page...)

		// The prompt event is a run's first. Until it shows, only the run's state says how far back to read.
		prompt := slices.IndexFunc(page, func(e event) bool { return e.Type == "prompt" })
		if prompt < 0 && state == nil && (oldest.TaskID != run || !info.HasMore) {
			if state, err = b.runState(ctx, id, run); err != nil {
				return nil, nil, err
			}
		}
		passed := state != nil && oldest.TaskID != run && (!state.Done || oldest.Timestamp < state.CreatedAt.Add(-time.Minute).UnixMilli())
		switch {
		case prompt >= 0 && cursor != "" && !reread && statusOf(page[prompt].details().Status) != box.Running:
			reread, cursor = true, ""
		case prompt >= 0, !info.HasMore, passed:
			return own, state, nil
		case limit < pageSize:
			limit = pageSize // one larger page is a consistent view, where two small ones are not
		default:
			cursor = info.NextCursor
		}
	}
	return nil, nil, domain.Errorf(domain.Unavailable, "Boat's list of events changes faster than it can be read.")
}

// overlap reports that page does not follow read: the cursor's event vanished, and Boat went back to the top.
func overlap(read, page []event) bool {
	return len(read) > 0 && slices.ContainsFunc(page, func(e event) bool {
		return e.ID == read[0].ID || e.Timestamp > read[len(read)-1].Timestamp
	})
}

// A runNote is what this replica's last poll of a run saw. Losing it costs a request or a little time.
type runNote struct {
	events int
	// quiet counts the polls that found nothing new.
	quiet int
	// A poll before onTime was hinted.
	onTime time.Time
	// ending is how the run is known to have ended, and settled is when to stop waiting for its events.
	ending  box.Status
	settled time.Time
}

func (n runNote) suspects(events int) bool {
	return events == n.events && (time.Now().Before(n.onTime) || n.quiet >= quietPolls)
}

func (n runNote) polled(events int, next time.Duration) runNote {
	if n.quiet++; events != n.events {
		n.quiet = 0
	}
	n.events, n.onTime = events, time.Now().Add(next/2)
	return n
}

type runNotes struct {
	mu     sync.Mutex
	byRun  map[string]runNote
	pruned time.Time
}

// noteLife rids a replica of the notes on runs that another one saw end.
const noteLife = 30 * time.Minute

func (r *runNotes) recall(run string) runNote {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byRun[run]
}

func (r *runNotes) keep(run string, note runNote) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byRun == nil {
		r.byRun = map[string]runNote{}
	}
	if time.Since(r.pruned) > noteLife {
		maps.DeleteFunc(r.byRun, func(_ string, n runNote) bool { return time.Since(n.onTime) > noteLife })
		r.pruned = time.Now()
	}
	r.byRun[run] = note
}

func (r *runNotes) forget(run string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byRun, run)
}
