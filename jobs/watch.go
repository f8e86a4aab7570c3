package jobs

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// signalBackstop is how long anything waits for a signal before it looks for itself.
const signalBackstop = 2 * time.Second

// watch has the backend tell us when runs end. The watchdog's own slow poll is the backstop.
func (s *Service) watch(ctx context.Context) { s.Backend().Watch(ctx, s) }

// Runs implements box.Watcher.
func (s *Service) Runs(ctx context.Context) ([]box.Watched, bool, error) {
	started, leave := s.signals.listen(runStarted)
	defer leave()
	for {
		runs, err := s.Store.Runs(ctx)
		if err != nil || len(runs) > 0 {
			watched := make([]box.Watched, len(runs))
			for i, run := range runs {
				watched[i] = box.Watched{Box: run.BoxID, Run: run.RunID}
			}
			return watched, s.replica.leads(), err
		}
		if !sleep(ctx, signalBackstop, started) {
			return nil, false, ctx.Err()
		}
	}
}

// Hint implements box.Watcher. A job in this process is told directly, and any other through its row.
func (s *Service) Hint(ctx context.Context, boxes ...string) {
	var elsewhere []string
	s.mu.Lock()
	for _, id := range boxes {
		if j := s.following[id]; j != nil {
			j.hinted.Store(true)
			poke(j.wake)
		} else {
			elsewhere = append(elsewhere, id)
		}
	}
	s.mu.Unlock()
	if len(elsewhere) == 0 {
		return
	}
	users, err := s.Store.BoxUsers(ctx, elsewhere)
	s.report(ctx, "passing on a hint", err)
	var group errgroup.Group
	group.SetLimit(4)
	for _, user := range users {
		if user.Phase == string(domain.RunningTurn) {
			group.Go(func() error {
				_, err := s.update(ctx, byKey(user.Key), func(c *change) error {
					c.t.Hint()
					return nil
				})
				return err
			})
		}
	}
	s.report(ctx, "passing on a hint", group.Wait())
}

// follow sends a box's hints straight to j, or with "" no longer.
func (s *Service) follow(j *job, boxID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.following[j.box] == j {
		delete(s.following, j.box)
	}
	if boxID != "" {
		j.box, s.following[boxID] = boxID, j
	}
}
