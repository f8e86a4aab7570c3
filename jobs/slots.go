package jobs

import (
	"context"
	"errors"

	"github.com/sark/sark/domain"
)

// claimSlot starts the thread's box if the caps allow, and otherwise leaves the thread in line.
func (c *change) claimSlot(fromLine bool) (err error) {
	c.holdsSlot, err = c.tx.ClaimSlot(c.ctx, c.t.Key, c.t.Claimant(), c.s.Caps, fromLine)
	if c.holdsSlot {
		c.t.Admit()
	} else if !fromLine {
		c.t.Queue(c.now)
	}
	return err
}

// admit serves the line of threads that wait at the caps on active boxes.
func (s *Service) admit(ctx context.Context) {
	joined, leave := s.signals.listen(lineJoined)
	defer leave()
	moved, leaveToo := s.signals.listen(lineJoined, roomMade)
	defer leaveToo()
	told := map[int64]bool{}
	for {
		wake := joined
		if s.replica.leads() {
			waiting, err := s.admitOnce(ctx, told)
			s.report(ctx, "admitting threads", err)
			if waiting {
				wake = moved // Room matters only while someone waits for it.
			}
		}
		if !sleep(ctx, signalBackstop, wake) {
			return
		}
	}
}

// admitOnce reports whether anyone was in line. told has the threads that are known to be blocked.
func (s *Service) admitOnce(ctx context.Context, told map[int64]bool) (bool, error) {
	waiters, err := s.Store.SlotWaiters(ctx)
	if err != nil || len(waiters) == 0 {
		clear(told)
		return false, err
	}
	if err := s.Store.ResizeSlots(ctx, s.Caps); err != nil {
		return true, err
	}
	holders, err := s.Store.SlotHolders(ctx)
	if err != nil {
		return true, err
	}
	plan := domain.PlanSlots(holders, waiters, s.Caps)
	each := func(keys []int64, apply record) {
		for _, key := range keys {
			_, failure := s.update(ctx, byKey(key), apply)
			err = errors.Join(err, failure)
		}
	}
	each(plan.Admit, func(c *change) error {
		if c.t.Box.State != domain.BoxQueued || c.t.Paused {
			return nil
		}
		return c.claimSlot(true)
	})
	each(plan.Evict, func(c *change) error {
		c.t.Evict(c.now)
		return nil
	})
	var news []int64
	for _, key := range plan.Blocked {
		if !told[key] {
			news = append(news, key)
		}
	}
	clear(told)
	for _, key := range plan.Blocked {
		told[key] = true
	}
	each(news, func(c *change) error {
		c.t.TellDelay(c.now)
		return nil
	})
	return true, err
}
