package selfhost

import (
	"time"

	"github.com/sark/sark/box/agent"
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
	facts = domain.Receipt{}.With(facts)
	event := agent.Event{Run: r.id, Type: agent.EventReceipt, At: time.Now(), Receipt: &facts}
	if _, err := s.journal.write(event, false); err != nil {
		s.b.config.Logger.Error("could not save a run's receipt", "box", s.ID, "error", err)
	}
	r.fold(event)
}
