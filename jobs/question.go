package jobs

import (
	"context"

	"github.com/sark/sark/domain"
)

// Choose answers the question in a thread's message with one of its choices, counting from 1. That becomes
// the person's next message, once.
func (s *Service) Choose(ctx context.Context, thread, seq int64, choice int, by domain.Person) (Accepted, error) {
	var answer int64
	var accepted Accepted
	t, err := s.update(ctx, byKey(thread), func(c *change) error {
		if c.t.Deleted {
			return ErrNoThread
		}
		m, err := c.tx.Message(c.ctx, thread, seq)
		if err != nil {
			return err
		}
		answer, err = c.t.Choose(m, choice, cleanPerson(by), c.now)
		accepted.Duplicate = len(c.t.Changes.Added) == 0
		return err
	})
	if err != nil {
		return accepted, err
	}
	accepted.Thread = t
	accepted.Message, err = s.Store.Message(ctx, thread, answer)
	return accepted, err
}

// question checks an agent's choices, which may hold secrets as its text may.
func (s *Service) question(choices []string) (*domain.Question, error) {
	redacted := make([]string, len(choices))
	for i, choice := range choices {
		redacted[i] = s.Redactor.Text(choice)
	}
	return domain.NewQuestion(redacted)
}
