package jobs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

const (
	pruneBatch = 200
	// destroyTimeout bounds one batch's boxes. Those that it cuts off are tried again later.
	destroyTimeout = 30 * time.Second
)

// A Prune asks for one batch of old threads to be destroyed, with their boxes.
type Prune struct {
	// Cutoff spares the threads that have been active since then.
	Cutoff time.Time
	// AfterAt and AfterKey are the ActiveAt and Key of the batch before's Last, if there was one.
	AfterAt  time.Time
	AfterKey int64
	// DryRun only finds the threads.
	DryRun bool
	// Strays has the last batch destroy the old boxes that belong to no thread, too. That takes asking,
	// since they may be another database's.
	Strays bool
}

// Pruned is what came of a Prune.
type Pruned struct {
	Threads []*domain.Thread
	// Kept counts the old threads that are in use, or whose box is the template.
	Kept int
	// Strays are the old boxes that belong to no thread, whether or not they were destroyed.
	Strays []string
	// BoxesLeft counts the boxes that could not be destroyed yet.
	BoxesLeft int
	// Last is the thread that the next batch comes after, or nil if there is no next.
	Last *domain.Thread
}

// An archive is a backend that keeps archived boxes until it is told otherwise. Boat's expire.
type archive interface {
	ArchivedBefore(ctx context.Context, cutoff time.Time) ([]box.Listing, error)
}

// Prune destroys one batch.
func (s *Service) Prune(ctx context.Context, p Prune) (Pruned, error) {
	done, err := s.pruneThreads(ctx, p)
	stored, ok := s.Backend().(archive)
	if err != nil || done.Last != nil || !ok {
		return done, err
	}
	old, err := stored.ArchivedBefore(ctx, p.Cutoff)
	if err != nil {
		return done, err
	}
	strays, err := s.strays(ctx, old)
	done.Strays = slices.DeleteFunc(strays, s.isTemplate)
	if err != nil || !p.Strays || p.DryRun || len(done.Strays) == 0 {
		return done, err
	}
	if err := s.Store.AddPrunedBoxes(ctx, done.Strays); err != nil {
		return done, err
	}
	s.Logger.InfoContext(ctx, "pruned boxes that belonged to no thread", "boxes", len(done.Strays), "cutoff", p.Cutoff)
	done.BoxesLeft += s.destroy(ctx, done.Strays)
	return done, nil
}

// pruneThreads deletes the rows first, under the threads' locks, so a message either saves its thread or starts
// a new one. The same transaction lists the boxes to destroy, so no crash leaves one without an owner.
func (s *Service) pruneThreads(ctx context.Context, p Prune) (done Pruned, err error) {
	var boxes []string
	err = s.Store.InTx(ctx, func(ctx context.Context, tx *store.Tx) error {
		old, err := tx.LockOldThreads(ctx, p.Cutoff, p.AfterAt, p.AfterKey, pruneBatch)
		if len(old) == pruneBatch {
			done.Last = old[pruneBatch-1]
		}
		var keys []int64
		for _, t := range old {
			if !t.Prunable(p.Cutoff) || s.isTemplate(t.Box.ID) {
				done.Kept++
				continue
			}
			if done.Threads, keys = append(done.Threads, t), append(keys, t.Key); t.Box.ID != "" {
				boxes = append(boxes, t.Box.ID)
			}
		}
		if err != nil || p.DryRun || len(keys) == 0 {
			return err
		}
		return tx.DeleteThreads(ctx, keys)
	})
	if err != nil || p.DryRun || len(done.Threads) == 0 {
		return done, err
	}
	s.Logger.InfoContext(ctx, "pruned threads", "threads", len(done.Threads), "boxes", len(boxes), "cutoff", p.Cutoff)
	done.BoxesLeft = s.destroy(ctx, boxes)
	return done, nil
}

// isTemplate reports whether the settings, or any profile, have new threads copy this box.
func (s *Service) isTemplate(id string) bool {
	named := id == s.Template
	for _, profile := range s.Profiles.ByName {
		named = named || id == profile.Template
	}
	return named && id != ""
}

// destroy destroys pruned threads' boxes, and returns how many are left.
func (s *Service) destroy(ctx context.Context, boxes []string) int {
	calls, stop := s.untilStopping(ctx)
	defer stop()
	calls, cancel := context.WithTimeout(calls, destroyTimeout)
	defer cancel()
	var (
		group errgroup.Group
		mu    sync.Mutex
		gone  []string
	)
	group.SetLimit(bulkWorkers)
	for _, id := range boxes {
		group.Go(func() (err error) {
			if s.isTemplate(id) {
				return nil // It became the template after it was pruned.
			}
			if err = calls.Err(); err == nil {
				err = s.Backend().Delete(calls, id)
			}
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				gone = append(gone, id)
			}
			return err
		})
	}
	s.report(ctx, "destroying a pruned thread's box", errors.Join(group.Wait(), s.Store.ForgetPrunedBoxes(ctx, gone)))
	return len(boxes) - len(gone)
}

// finishPruning destroys the boxes that a crash or an outage kept a Prune from destroying.
func (s *Service) finishPruning(ctx context.Context) {
	for wait := min(s.SweepEvery, 5*time.Second); sleep(ctx, wait, nil); wait = s.SweepEvery {
		for after := ""; s.replica.leads(); {
			boxes, err := s.Store.PrunedBoxes(ctx, after, pruneBatch)
			if s.report(ctx, "listing pruned threads' boxes", err); len(boxes) == 0 {
				break
			}
			s.destroy(ctx, boxes)
			after = boxes[len(boxes)-1]
		}
	}
}
