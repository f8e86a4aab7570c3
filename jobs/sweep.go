package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/sark/sark/box"
)

// sweep archives this installation's boxes that belong to no thread, such as those made after the backup
// that the database was restored from. It destroys nothing.
func (s *Service) sweep(ctx context.Context) {
	for wait := min(s.SweepEvery, 5*time.Second); sleep(ctx, wait, nil); wait = s.SweepEvery {
		if s.replica.leads() {
			s.report(ctx, "sweeping boxes", s.sweepOnce(ctx))
		}
	}
}

func (s *Service) sweepOnce(ctx context.Context) error {
	// Boxes are listed first. A box's key is committed before the box exists, so the rows then know it.
	active, err := s.Backend().Active(ctx)
	if err != nil || len(active) == 0 {
		return err
	}
	holders, err := s.Store.SlotHolders(ctx)
	if err != nil {
		return err
	}
	keys := map[string]bool{}
	for _, h := range holders {
		keys[h.BoxKey] = true
	}
	var unheld []string
	for _, b := range active {
		if b.Key == "" || !keys[b.Key] {
			unheld = append(unheld, b.ID)
		}
	}
	users, err := s.Store.BoxUsers(ctx, unheld)
	if err != nil {
		return err
	}
	owned := map[string]bool{}
	for _, user := range users {
		owned[user.BoxID] = true
	}
	for _, id := range unheld {
		if owned[id] {
			continue
		}
		s.Logger.WarnContext(ctx, "archiving a box that belongs to no thread", "box", id)
		if failure := s.Backend().Archive(ctx, id); !errors.Is(failure, box.ErrGone) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
