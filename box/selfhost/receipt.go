package selfhost

import (
	"context"
	"time"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

// Record implements gateway.Box.
func (s *sandbox) Record(facts domain.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.journal.open(); r != nil {
		s.addToReceipt(r, facts)
	}
}

// addToReceipt logs only what is news, so that a sandbox cannot fill the disk with it. The caller holds mu.
func (s *sandbox) addToReceipt(r *run, facts domain.Receipt) {
	if r.progress.Receipt.With(facts).Equal(r.progress.Receipt) {
		return
	}
	facts = domain.Receipt{}.With(facts) // This bounds them.
	event := agent.Event{Run: r.id, Type: agent.EventReceipt, At: time.Now(), Receipt: &facts}
	if _, err := s.journal.write(event, false); err != nil {
		s.b.config.Logger.Error("could not save a run's receipt", "box", s.ID, "error", err)
	}
	r.fold(event)
	if facts.PullRequest != "" {
		s.b.hints.add(s.ID, false)
	}
}

// A tab is a gateway.Tab. All of one run's are equal.
type tab struct {
	s *sandbox
	r *run
}

// Tab implements gateway.Box.
func (s *sandbox) Tab(ctx context.Context) gateway.Tab {
	turn := s.Turn(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.journal.open()
	if r == nil || turn == nil || turn.Err() != nil {
		return nil
	}
	s.tabs++
	return tab{s, r}
}

func (t tab) Context() context.Context { return t.r.ctx }

func (t tab) Account() domain.Account { return t.r.account }

func (t tab) Add(facts domain.Receipt) domain.Receipt {
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	t.s.addToReceipt(t.r, facts)
	if facts.Refusal != "" {
		t.s.b.hints.add(t.s.ID, false)
	}
	return t.r.progress.Receipt
}

func (t tab) Close() {
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	if t.s.tabs--; t.s.tabs == 0 {
		t.s.signal()
	}
}

// settle waits for the model calls that a run's end cut off to be charged.
func (s *sandbox) settle(ctx context.Context) error {
	return s.await(ctx, func() bool { return s.tabs == 0 || s.journal.open() != nil && s.b.ctx.Err() == nil })
}
