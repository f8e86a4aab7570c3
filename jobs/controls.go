package jobs

import (
	"context"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// Stop clears a thread's queue and ends its turn, and reports whether there was one. A non-zero turn
// stops that turn or nothing.
func (s *Service) Stop(ctx context.Context, id string, turn int) (stopped bool, err error) {
	_, err = s.update(ctx, byID(id), func(c *change) (err error) {
		stopped, err = c.stop(turn)
		return err
	})
	return stopped, err
}

// stop also marks the messages that will now never run, so that no later prompt brings them back.
func (c *change) stop(turn int) (bool, error) {
	t := c.t
	span := store.Span{Thread: t.Key, After: t.Inbox.Drained, Upto: t.Seq}
	queued := t.Inbox.Queued > 0
	if stopped := t.Stop(turn, c.now); !stopped || !queued {
		return stopped, nil
	}
	messages, err := c.tx.AskedMessages(c.ctx, span)
	for _, m := range messages {
		if m.Kind == domain.UserMessage {
			t.Drop(m)
		}
	}
	return true, err
}

// Rerun runs a thread's last turn again. A non-zero turn must be that one; an empty effort keeps its own.
func (s *Service) Rerun(ctx context.Context, id string, turn int, effort string, by domain.Person) (*domain.Thread, error) {
	if err := s.checkEffort(ctx, Post{ThreadID: id, Effort: effort}); err != nil {
		return nil, err
	}
	return s.update(ctx, byID(id), func(c *change) error { return c.t.Rerun(turn, effort, cleanPerson(by), c.now) })
}

// Archive stops a thread's turn, if it has one, and archives its box now. It reports whether one was active.
func (s *Service) Archive(ctx context.Context, id string) (t *domain.Thread, active bool, err error) {
	t, err = s.update(ctx, byID(id), func(c *change) error {
		_, err := c.stop(0)
		active = c.t.AskArchive()
		return err
	})
	return t, active, err
}

// Delete is Archive for good: the thread's tokens stop working, and its id starts afresh.
func (s *Service) Delete(ctx context.Context, id string) (*domain.Thread, error) {
	return s.update(ctx, byID(id), func(c *change) error {
		_, err := c.stop(0)
		c.t.Delete()
		return err
	})
}

// A Fork asks for a new thread that starts from another's files and conversation.
type Fork struct {
	ParentID, ID string
	// Slack, if set, is where the new thread is answered.
	Slack *domain.Place
	By    domain.Person
}

// Fork makes the new thread at once. Its box is copied when the parent's turn has ended. Asking again
// with the same ID returns the same fork.
func (s *Service) Fork(ctx context.Context, f Fork) (fork *domain.Thread, err error) {
	if err := domain.CheckThreadID(f.ID); err != nil {
		return nil, err
	}
	_, err = s.update(ctx, byID(f.ParentID), func(c *change) (err error) {
		if err := c.t.CanFork(); err != nil {
			return err
		}
		if fork, err = c.tx.Create(c.ctx, f.ID, c.t.ForkState(cleanPerson(f.By), f.Slack, c.now)); err != nil {
			return err
		} else if fork != nil {
			c.t.Lend(fork.Key)
			return c.tx.Save(c.ctx, fork)
		}
		if fork, err = c.tx.ThreadByID(c.ctx, f.ID); err == nil && fork.Origin.Parent != c.t.Key {
			return domain.Errorf(domain.Conflict, "A thread with that id exists already.")
		}
		return err
	})
	return fork, err
}
