package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sark/sark/box"
)

// sweep archives this installation's boxes that belong to no thread, such as those made after the backup
// that the database was restored from. It destroys nothing. It also frees the slots of idle boxes that went down.
func (s *Service) sweep(ctx context.Context) {
	for wait := min(s.SweepEvery, 5*time.Second); sleep(ctx, wait, nil); wait = s.SweepEvery {
		if s.replica.leads() {
			s.report(ctx, "sweeping boxes", s.sweepOnce(ctx))
		}
	}
}

func (s *Service) sweepOnce(ctx context.Context) error {
	active, err := s.Backend().Active(ctx)
	if err != nil {
		return err
	}
	strays, err := s.strays(ctx, active)
	for _, id := range strays {
		s.Logger.WarnContext(ctx, "archiving a box that belongs to no thread", "box", id)
		if failure := s.Backend().Archive(ctx, id); !errors.Is(failure, box.ErrGone) {
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, s.noteFallen(ctx, active))
}

// noteFallen finds the idle threads whose boxes have stopped behind our back, and has them archived now.
// A thread that is at work finds that out for itself.
func (s *Service) noteFallen(ctx context.Context, active []box.Listing) error {
	holders, err := s.Store.SlotHolders(ctx)
	listed := map[string]bool{}
	for _, b := range active {
		listed[b.Key] = true
	}
	for _, h := range holders {
		if !h.IdleSince.IsZero() && !listed[h.BoxKey] {
			err = errors.Join(err, s.archiveIfFallen(ctx, h.Key))
		}
	}
	return err
}

// archiveIfFallen asks about the box itself, as a listing lacks those that are newer or from another PUBLIC_URL.
func (s *Service) archiveIfFallen(ctx context.Context, key int64) error {
	t, err := s.Store.Thread(ctx, key)
	if err != nil || !t.BoxIdle() {
		return err
	}
	if err := s.Backend().Verify(ctx, t.Box.ID); !errors.Is(err, box.ErrArchived) && !errors.Is(err, box.ErrGone) {
		return err
	}
	_, err = s.update(ctx, byKey(key), func(c *change) error {
		if c.t.Turn.Number == t.Turn.Number {
			c.t.Evict(c.now)
		}
		return nil
	})
	return err
}

// strays picks the listed boxes that belong to no thread. A box's key is committed before the box exists,
// so rows that are read after the listing know it.
func (s *Service) strays(ctx context.Context, listed []box.Listing) ([]string, error) {
	if len(listed) == 0 {
		return nil, nil
	}
	holders, err := s.Store.SlotHolders(ctx)
	if err != nil {
		return nil, err
	}
	keys := map[string]bool{}
	for _, h := range holders {
		keys[h.BoxKey] = true
	}
	var unheld []string
	for _, b := range listed {
		if b.Key == "" || !keys[b.Key] {
			unheld = append(unheld, b.ID)
		}
	}
	users, err := s.Store.BoxUsers(ctx, unheld)
	if err != nil {
		return nil, err
	}
	owned := map[string]bool{}
	for _, user := range users {
		owned[user.BoxID] = true
	}
	return slices.DeleteFunc(unheld, func(id string) bool { return owned[id] }), nil
}
