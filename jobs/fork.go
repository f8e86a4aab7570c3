package jobs

import (
	"context"
	"errors"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// start gets the thread a running box. Its key was committed first, so a repeat finds the same box.
func (s *Service) start(ctx context.Context, j *job, t *domain.Thread) (record, error) {
	backend, err := s.backendFor(t)
	if err != nil {
		return nil, err
	}
	id := t.Box.ID
	if id == "" {
		id, err = backend.Create(ctx, box.Spec{Key: t.Box.Key, From: t.Box.From, Env: boxEnv(t)})
	} else {
		err = backend.Resume(ctx, id)
		j.late = func(c *change) error { c.t.ResumedLate(id); return nil }
	}
	if err != nil {
		return nil, err
	}
	return func(c *change) error {
		c.t.BoxStarted(id)
		return nil
	}, nil
}

func boxEnv(t *domain.Thread) map[string]string {
	env := map[string]string{"SLACK_THREAD_ID": t.ID}
	if p := t.Slack; p != nil {
		env["SLACK_CHANNEL"], env["SLACK_THREAD_TS"], env["SLACK_TEAM"] = p.Channel, p.ThreadTS, p.Team
	}
	return env
}

// lend lets each waiting fork copy this thread's archived box, and finds those that have finished. The
// parent does the asking, so that no crash of a fork's can leave it held.
func (s *Service) lend(ctx context.Context, _ *job, parent *domain.Thread) (record, error) {
	var done []int64
	for _, key := range parent.Loan.Forks {
		holds := false
		_, err := s.update(ctx, byKey(key), func(c *change) error {
			holds = c.t.Borrow(parent, c.now)
			return nil
		})
		if err != nil && !errors.Is(err, store.ErrNoThread) {
			return nil, databaseFault(err)
		}
		if !holds {
			done = append(done, key)
		}
	}
	return func(c *change) error {
		c.t.LoanChecked(parent.Loan.Forks, c.now)
		for _, key := range done {
			c.t.Release(key)
		}
		return nil
	}, nil
}

// letGo spares a fork's parent the wait for its next look.
func (s *Service) letGo(ctx context.Context, fork *domain.Thread) {
	_, err := s.update(ctx, byKey(fork.Origin.Parent), func(c *change) error {
		c.t.Release(fork.Key)
		return nil
	})
	s.report(ctx, "releasing a fork's parent", err)
}

// databaseFault classifies an error from our own database inside a call. No turn fails for one.
func databaseFault(err error) error { return errLeaseLost.Because(err) }
