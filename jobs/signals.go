package jobs

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// A signal says that something is worth another look. It can be lost, so every listener also has a timer.
type signal string

const (
	runStarted  signal = "run"
	lineJoined  signal = "line"
	roomMade    signal = "room"
	replicaLeft signal = "left"
)

// newsOf is sent when a thread's transcript or turns change.
func newsOf(threadID string) signal { return signal("news " + threadID) }

// workFor is sent when a lane's next step changes under its running job.
func workFor(thread int64, lane domain.LaneID) signal {
	return signal("work " + strconv.FormatInt(thread, 10) + " " + strconv.Itoa(int(lane)))
}

// signals wakes listeners in this process at once, and those of other replicas through Postgres. What is
// sent while one NOTIFY is under way goes out together in the next.
type signals struct {
	store   *store.Store
	replica *replica
	log     *slog.Logger
	pending chan struct{}

	mu        sync.Mutex
	listeners map[signal][]chan struct{}
	outgoing  map[string]bool
	queues    map[string]bool
}

func newSignals(store *store.Store, replica *replica, log *slog.Logger) *signals {
	return &signals{
		store: store, replica: replica, log: log, pending: make(chan struct{}, 1),
		listeners: map[signal][]chan struct{}{}, outgoing: map[string]bool{}, queues: map[string]bool{},
	}
}

// poke leaves a token in a channel of capacity one.
func poke(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// listen returns a channel that has a token after any of the signals, and a function to stop listening.
func (s *signals) listen(names ...signal) (chan struct{}, func()) {
	ch := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		s.listeners[name] = append(s.listeners[name], ch)
	}
	return ch, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, name := range names {
			if s.listeners[name] = slices.DeleteFunc(s.listeners[name], func(c chan struct{}) bool { return c == ch }); len(s.listeners[name]) == 0 {
				delete(s.listeners, name)
			}
		}
	}
}

// wake signals this process alone.
func (s *signals) wake(name signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range s.listeners[name] {
		poke(ch)
	}
}

// send signals every replica.
func (s *signals) send(name signal) {
	s.wake(name)
	if s.replica.count() > 1 {
		s.post(s.outgoing, s.replica.id+" "+string(name))
	}
}

func (s *signals) heard(payload string) {
	if sender, name, _ := strings.Cut(payload, " "); sender != s.replica.id {
		s.wake(signal(name))
	}
}

// kick has River fetch from a queue now, and not at its next poll.
func (s *signals) kick(queue string) { s.post(s.queues, queue) }

func (s *signals) post(set map[string]bool, item string) {
	s.mu.Lock()
	set[item] = true
	s.mu.Unlock()
	poke(s.pending)
}

func (s *signals) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.pending:
		}
		s.mu.Lock()
		outgoing, queues := slices.Collect(maps.Keys(s.outgoing)), slices.Collect(maps.Keys(s.queues))
		clear(s.outgoing)
		clear(s.queues)
		s.mu.Unlock()
		sending, cancel := context.WithTimeout(ctx, leaseLife)
		if err := s.store.Notify(sending, outgoing, queues); err != nil {
			s.log.DebugContext(ctx, "signals were lost", "error", err)
		}
		cancel()
	}
}
