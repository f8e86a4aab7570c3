package jobs

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/store"
)

const (
	// bulkWorkers is how many threads or boxes an operator's command works on at once. It leaves half of
	// the database's connections to everyone else.
	bulkWorkers = 8
	// pauseBackstop is how often to look for a thread that a crash, or a race with Pause, left behind.
	pauseBackstop = 2 * time.Second
)

// Pause holds back all new turns on every replica, or with false lets them go. Every change reads the
// flag as it locks its thread, and domain.Next does the rest.
func (s *Service) Pause(ctx context.Context, paused bool) error {
	if changed, err := s.Store.SetPaused(ctx, paused); err != nil {
		return err
	} else if changed {
		s.Logger.InfoContext(ctx, "pause changed", "paused", paused)
	}
	ctx, cancel := s.untilStopping(ctx)
	defer cancel()
	s.report(ctx, "telling threads of a pause", s.spreadPause(ctx))
	return nil
}

func (s *Service) followPause(ctx context.Context) {
	for sleep(ctx, pauseBackstop, nil) {
		if s.replica.leads() {
			s.report(ctx, "telling threads of a pause", s.spreadPause(ctx))
		}
	}
}

// spreadPause makes an empty change to each waiting thread that has not yet seen the flag as it stands.
func (s *Service) spreadPause(ctx context.Context) error {
	keys, err := s.Store.ThreadsBehindPause(ctx)
	var group errgroup.Group
	group.SetLimit(bulkWorkers)
	for _, key := range keys {
		group.Go(func() error {
			if _, err := s.update(ctx, byKey(key), func(*change) error { return nil }); !errors.Is(err, store.ErrNoThread) {
				return err
			}
			return nil
		})
	}
	return errors.Join(err, group.Wait())
}
