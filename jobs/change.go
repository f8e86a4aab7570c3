package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// A change is one transaction on one thread. Whoever makes it calls the thread's transitions; the change
// then runs the steps that need no network, gives each lane the job that it needs, and saves everything.
type change struct {
	s   *Service
	ctx context.Context //nolint:containedctx // A change lives as long as one transaction.
	tx  *store.Tx
	t   *domain.Thread
	now time.Time
	// job is the one making the change, if it still owns its lane.
	job *job

	// What was so when the thread was locked.
	before struct {
		steps [domain.LaneCount]domain.Step
		seq   int64
		phase domain.Phase
		box   domain.BoxState
		runID string
	}
	holdsSlot bool
	// beganSend is true if this change recorded the intent to prompt.
	beganSend bool
	// committed runs after the commit. Nothing may depend on it: a crash can come first.
	committed []func()
}

// A locker finds the thread for a change.
type locker func(context.Context, *store.Tx) (*domain.Thread, error)

func byKey(key int64) locker {
	return func(ctx context.Context, tx *store.Tx) (*domain.Thread, error) { return tx.Lock(ctx, key) }
}

func byID(id string) locker {
	return func(ctx context.Context, tx *store.Tx) (*domain.Thread, error) {
		if err := domain.CheckThreadID(id); err != nil {
			return nil, err
		}
		return tx.LockByID(ctx, id)
	}
}

// update makes a change, and returns the thread as it was committed.
func (s *Service) update(ctx context.Context, lock locker, apply record) (*domain.Thread, error) {
	var c *change
	err := s.Store.InTx(ctx, func(ctx context.Context, tx *store.Tx) error {
		t, err := lock(ctx, tx)
		if err == nil {
			err = domain.CheckLease(ctx) // Under the lock, so that a successor's change comes after this one.
		}
		if err != nil {
			return err
		}
		c = s.begin(ctx, tx, t)
		if err := apply(c); err != nil {
			return err
		}
		return c.finish()
	})
	if err != nil {
		return nil, err
	}
	c.announce()
	return c.t, nil
}

func (s *Service) begin(ctx context.Context, tx *store.Tx, t *domain.Thread) *change {
	c := &change{s: s, ctx: ctx, tx: tx, t: t, now: time.Now(), holdsSlot: t.Box.HoldsSlot()}
	c.before.seq, c.before.phase, c.before.box, c.before.runID = t.Seq, t.Phase(), t.Box.State, t.Turn.RunID
	for lane := range domain.LaneCount {
		c.before.steps[lane] = c.next(lane)
	}
	t.Paused = tx.Paused()
	return c
}

func (c *change) next(lane domain.LaneID) domain.Step {
	return domain.Next(c.t, lane, c.s.Policy, c.now)
}

func (c *change) finish() error {
	if err := c.settle(); err != nil {
		return err
	}
	c.t.ShowProgress()
	c.redact()
	for lane := range domain.LaneCount {
		if err := c.schedule(lane); err != nil {
			return err
		}
	}
	if c.beganSend {
		c.t.Run.Sender = c.t.Lanes[domain.StepLane].Gen
	}
	return c.tx.Save(c.ctx, c.t)
}

// maxSettleSteps is far more than any state needs. It turns a loop in the rules into an error.
const maxSettleSteps = 32

// settle runs the steps that are due and need no network call.
func (c *change) settle() error {
	for range maxSettleSteps {
		if c.holdsSlot && !c.t.Box.HoldsSlot() {
			c.holdsSlot = false
			if err := c.tx.ReleaseSlot(c.ctx, c.t.Key, c.s.Caps); err != nil {
				return err
			}
		}
		step := c.next(domain.StepLane)
		if !step.Due(c.now) {
			return nil
		}
		switch stopped, err := c.stopAtCap(step.Action); {
		case err != nil:
			return err
		case stopped:
		case step.Action == domain.DoClaimSlot:
			if err := c.claimSlot(false); err != nil {
				return err
			}
		case c.t.Apply(step.Action, c.s.Policy, c.now):
			c.beganSend = step.Action == domain.DoBeginSend
		default:
			return nil
		}
	}
	return fmt.Errorf("thread %d does not settle: next is %q", c.t.Key, c.next(domain.StepLane).Action)
}

// redact is the one place that everything said by the agent, or by sark, passes on its way to a row.
func (c *change) redact() {
	for _, messages := range [][]domain.Message{c.t.Changes.Added, c.t.Changes.Revised} {
		for i := range messages {
			if m := &messages[i]; m.FromBot() {
				m.Text = c.s.Redactor.Text(m.Text)
			}
		}
	}
}

// announce tells whoever is waiting, here or on another replica, what the committed change did.
func (c *change) announce() {
	s, t := c.s, c.t
	for _, do := range c.committed {
		do()
	}
	if t.Seq != c.before.seq || t.Deleted {
		s.signals.send(newsOf(t.ID))
	}
	if t.Turn.RunID != c.before.runID && t.Turn.RunID != "" {
		s.signals.send(runStarted)
	}
	switch moved := t.Box.State != c.before.box; {
	case moved && t.Box.State == domain.BoxQueued:
		s.signals.send(lineJoined)
	case moved && !t.Box.HoldsSlot(), t.BoxIdle() && (moved || c.before.phase != domain.Idle):
		s.signals.send(roomMade)
	}
	for _, turn := range t.Changes.Turns {
		if turn.Status.Over() {
			s.Observer.TurnEnded(turn)
			s.Logger.Info("turn ended", "thread", t.ID, "threadKey", t.Key, "turn", turn.Number, "status", turn.Status,
				"seconds", turn.EndedAt.Sub(turn.OpenedAt).Seconds(), "problem", turn.Error)
		}
	}
}
