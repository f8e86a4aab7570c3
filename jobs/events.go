package jobs

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// An Event is something that Slack has told us.
type Event = store.Event

const (
	// eventRetention outlasts the day for which Slack may send an event again.
	eventRetention = 48 * time.Hour
	// doubleClick is the time within which a Repeatable event is still a repeat.
	doubleClick = 5 * time.Second
	// storeTimeout is about how long Slack waits for an acknowledgement.
	storeTimeout = 3 * time.Second
	// maxEventWorkers leaves urgent events aside. Most of the workers are waiting for Slack.
	maxEventWorkers, claimBatch = 256, 64
	// A write of burstSize events shows a burst. While one lasts, only so many are begun every burstPause,
	// which leaves the processor to the acknowledgements.
	burstSize, burstPause = 8, 100 * time.Millisecond
	// eventPoll finds what no signal announced: the events of a frozen replica, and those put off elsewhere.
	eventPoll = 2 * time.Second
	// maxEventAttempts is how often an event is tried that fails for no known reason.
	maxEventAttempts = 20
	maxEventBackoff  = 10 * time.Second
)

// Events is the durable inbox between Slack and the threads. An event is stored before it is acknowledged,
// and is worked at least once, by any replica. What arrives while one write is under way goes in the next.
type Events struct {
	s     *Service
	ready chan struct{}
	burst atomic.Bool

	mu      sync.Mutex
	next    *eventBatch
	writing bool
	working map[int64]bool
}

type eventBatch struct {
	events []Event
	done   chan struct{}
	err    error
}

// NewEvents returns the service's inbox for Slack.
func NewEvents(s *Service) *Events {
	return &Events{s: s, ready: make(chan struct{}, 1), working: map[int64]bool{}}
}

// Add stores an event unless it is a repeat. The function that it returns waits for the commit.
func (in *Events) Add(e Event) (stored func() error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.next == nil {
		in.next = &eventBatch{done: make(chan struct{})}
	}
	batch := in.next
	if batch.events = append(batch.events, e); !in.writing {
		in.writing = true
		go in.write()
	}
	return func() error { <-batch.done; return batch.err }
}

func (in *Events) write() {
	for {
		in.mu.Lock()
		batch := in.next
		in.next, in.writing = nil, batch != nil
		in.mu.Unlock()
		if batch == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
		batch.err = in.s.Store.AddEvents(ctx, batch.events, doubleClick)
		cancel()
		close(batch.done)
		if len(batch.events) >= burstSize {
			in.burst.Store(true)
		}
		poke(in.ready)
	}
}

// A Handler works one event, and must be safe to repeat. After a passing error the event is tried again.
type Handler func(context.Context, *Event) error

// Run works events until ctx is done.
func (in *Events) Run(ctx context.Context, handle Handler) {
	s := in.s
	var workers sync.WaitGroup
	defer workers.Wait()
	left, leave := s.signals.listen(replicaLeft)
	defer leave()
	tick := time.NewTicker(eventPoll)
	defer tick.Stop()
	var cleaned time.Time
	for {
		limit := claimBatch
		if in.burst.Swap(false) {
			limit = burstSize
		}
		claimed := time.Now()
		leased := domain.WithLease(ctx, func() error { return s.replica.check(claimed) })
		for _, e := range in.claim(ctx, limit) {
			workers.Go(func() { in.work(leased, handle, &e) })
		}
		if limit == burstSize {
			sleep(ctx, burstPause, nil)
		}
		if time.Since(cleaned) > time.Hour && s.replica.leads() {
			cleaned = time.Now()
			workers.Go(func() { s.report(ctx, "deleting old events", in.clean(ctx)) })
		}
		select {
		case <-ctx.Done():
			return
		case <-in.ready:
		case <-left:
		case <-tick.C:
		}
	}
}

// clean keeps the newest event however old it is, since that shows when a gap began.
func (in *Events) clean(ctx context.Context) error {
	before, err := in.s.Store.LastEventTime(ctx)
	if err != nil {
		return err
	}
	if time.Since(before) < eventRetention {
		before = time.Now().Add(-eventRetention)
	}
	return in.s.Store.DeleteEvents(ctx, before)
}

func (in *Events) claim(ctx context.Context, limit int) []Event {
	s := in.s
	if !s.Healthy() {
		time.AfterFunc(beatEvery, func() { poke(in.ready) })
		return nil
	}
	in.mu.Lock()
	working := slices.Collect(maps.Keys(in.working))
	in.mu.Unlock()
	claiming, cancel := context.WithTimeout(ctx, leaseLife)
	defer cancel()
	events, err := s.Store.ClaimEvents(claiming, store.Claim{
		Replica: s.replica.id, Working: working, DeadAfter: deadAfter, Limit: limit, OnlyUrgent: len(working) >= maxEventWorkers,
	})
	s.report(ctx, "claiming events", err)
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, e := range events {
		in.working[e.ID] = true
	}
	if len(events) == limit {
		poke(in.ready)
	}
	return events
}

// work leaves the event claimed if it cannot record the outcome. It is then claimed again.
func (in *Events) work(ctx context.Context, handle Handler, e *Event) {
	s := in.s
	err := attemptEvent(ctx, handle, e)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		s.Logger.WarnContext(ctx, "a Slack event failed", "event", e.Key, "attempt", e.Attempts, "error", err)
	}
	recording, cancel := context.WithTimeout(ctx, closingTimeout)
	defer cancel()
	switch {
	case err != nil && domain.CheckLease(ctx) != nil: // The claim may be another replica's by now.
	case domain.Passing(err) || domain.CodeOf(err) == domain.Internal && e.Attempts < maxEventAttempts:
		wait := max(min(50*time.Millisecond<<min(e.Attempts, 10), maxEventBackoff), domain.Classify(err).RetryAfter)
		s.report(ctx, "putting off an event", s.Store.DeferEvent(recording, e.ID, time.Now().Add(wait)))
		time.AfterFunc(wait, func() { poke(in.ready) })
	case e.Payload != nil:
		s.report(ctx, "finishing an event", s.Store.FinishEvent(recording, e.ID))
	}
	in.mu.Lock()
	delete(in.working, e.ID)
	in.mu.Unlock()
	poke(in.ready)
}

func attemptEvent(ctx context.Context, handle Handler, e *Event) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return handle(ctx, e)
}
