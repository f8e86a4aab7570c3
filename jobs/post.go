package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// A Post is a person's message to the agent.
type Post struct {
	ThreadID string
	// Message needs its Text. With a Key, a repeat changes nothing.
	Message domain.Message
	Effort  string
	// Profile is the one that a new thread should use, in place of its channel's first.
	Profile string
	// Slack, if set, is where the thread is answered from now on. Memory insists that it is nowhere.
	Slack  *domain.Place
	Memory bool
}

// Accepted is a message that is safely stored, and its thread as of then.
type Accepted struct {
	Thread  *domain.Thread
	Message domain.Message
	// Duplicate is true if Message is an earlier one with the same Key.
	Duplicate bool
}

// Post stores a message, making its thread if need be, and sets the thread going.
func (s *Service) Post(ctx context.Context, p Post) (Accepted, error) {
	var accepted Accepted
	if err := domain.CheckThreadID(p.ThreadID); err != nil {
		return accepted, err
	}
	if err := s.checkEffort(ctx, p); err != nil {
		return accepted, err
	}
	if p.Slack != nil && s.Chat == nil {
		return accepted, domain.Errorf(domain.Invalid, "Slack is not set up: SLACK_BOT_TOKEN is missing.")
	}
	p.Message.Sender = cleanPerson(p.Message.Sender)
	lock := func(ctx context.Context, tx *store.Tx) (*domain.Thread, error) {
		return tx.LockOrCreate(ctx, p.ThreadID, domain.NewState(time.Now()))
	}
	t, err := s.update(ctx, lock, func(c *change) (err error) {
		if accepted.Message, accepted.Duplicate, err = c.earlier(p.Message.Key); err != nil || accepted.Duplicate {
			return err
		}
		if err := s.Profiles.CheckMove(c.t, p.Slack); err != nil {
			return err
		}
		if err := c.t.AnswerAt(p.Slack, p.Memory); err != nil {
			return err
		}
		if err := c.t.ChooseProfile(s.Profiles, p.Profile); err != nil {
			return err
		}
		accepted.Message, err = c.t.Accept(p.Message, p.Effort, c.now)
		return err
	})
	accepted.Thread = t
	return accepted, err
}

// earlier finds the message that came in with this key, if any did.
func (c *change) earlier(key string) (domain.Message, bool, error) {
	if key == "" || c.t.Seq == 0 {
		return domain.Message{}, false, nil
	}
	m, err := c.tx.MessageByKey(c.ctx, c.t.Key, key)
	if errors.Is(err, store.ErrNoMessage) {
		return m, false, nil
	}
	return m, err == nil, err
}

func cleanPerson(p domain.Person) domain.Person {
	p.ID, _ = domain.Cut(domain.Clean(p.ID), domain.MaxNameChars)
	p.Name, _ = domain.Cut(domain.Clean(p.Name), domain.MaxNameChars)
	return p
}
