package selfhost

import (
	"context"
	"sync"
	"time"

	"github.com/sark/sark/box"
)

// A quick run can end before sark has recorded its start, when a hint finds nothing to wake. So an end is
// announced again, at doubling intervals, until it has been polled.
const (
	firstRepeat = 10 * time.Millisecond
	lastRepeat  = pollInterval
)

// hints are the boxes that are worth a poll.
type hints struct {
	mu      sync.Mutex
	pending map[string]hint
	wake    chan struct{}
}

type hint struct {
	due time.Time
	// repeat is the wait before the next announcement, or 0 for none.
	repeat time.Duration
}

func newHints() *hints { return &hints{pending: map[string]hint{}, wake: make(chan struct{}, 1)} }

func (h *hints) add(id string, ended bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := hint{due: time.Now(), repeat: h.pending[id].repeat}
	if ended {
		next.repeat = firstRepeat
	}
	h.pending[id] = next
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// seen stops the repeats for a box whose run's end has been polled.
func (h *hints) seen(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if next, ok := h.pending[id]; ok {
		if next.repeat = 0; next.due.After(time.Now()) {
			delete(h.pending, id)
		} else {
			h.pending[id] = next
		}
	}
}

// take returns the boxes to announce now, and how soon to ask again.
func (h *hints) take() (ids []string, wait time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, wait := time.Now(), time.Hour
	for id, next := range h.pending {
		if !next.due.After(now) {
			ids = append(ids, id)
			if next.repeat == 0 || next.repeat > lastRepeat {
				delete(h.pending, id)
				continue
			}
			next = hint{due: now.Add(next.repeat), repeat: 2 * next.repeat}
			h.pending[id] = next
		}
		wait = min(wait, next.due.Sub(now))
	}
	return ids, wait
}

// Watch implements box.Backend. It announces each tool call and each end as the runner reports it.
func (b *Backend) Watch(ctx context.Context, w box.Watcher) {
	var catchUp sync.WaitGroup
	defer catchUp.Wait()
	catchUp.Go(func() {
		// An earlier process may have recorded an end, and died before it was polled.
		runs, _, _ := w.Runs(ctx)
		for _, run := range runs {
			b.hints.add(run.Box, false)
		}
	})
	for {
		ids, wait := b.hints.take()
		next := time.After(wait)
		if len(ids) > 0 {
			w.Hint(ctx, ids...)
		}
		select {
		case <-b.hints.wake:
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}
