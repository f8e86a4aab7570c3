package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river/rivertype"
	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

const (
	takeOverEvery  = time.Second
	takeOverAtOnce = 4
)

// takeOver replaces jobs that will never finish, where River alone would wait for minutes: those of a
// dead replica, those that lost their worker here in a database outage, and those that someone cancelled
// or deleted. The replacement has a new generation, which fences the old job off should it wake.
func (s *Service) takeOver(ctx context.Context) {
	left, leave := s.signals.listen(replicaLeft)
	defer leave()
	var suspects []int64
	for {
		var err error
		suspects, err = s.takeOverOnce(ctx, suspects)
		s.report(ctx, "taking over jobs", err)
		if !sleep(ctx, takeOverEvery, left) {
			return
		}
	}
}

// takeOverOnce returns those of our own jobs that have no worker. One that was only just fetched looks
// the same, so they are replaced if they are still suspects on the next pass.
func (s *Service) takeOverOnce(ctx context.Context, suspected []int64) (suspects []int64, err error) {
	if !s.Healthy() {
		return nil, nil
	}
	overdue, err := s.Store.OverdueJobs(ctx, time.Now())
	if err != nil || len(overdue) == 0 {
		return nil, err
	}
	// Read after the jobs, so that a replica which joined in between is not missed.
	others, err := s.Store.OtherReplicas(ctx, s.replica.id, deadAfter)
	if err != nil {
		return nil, err
	}
	var replacing errgroup.Group
	replacing.SetLimit(takeOverAtOnce)
	for _, row := range overdue {
		switch {
		case row.State != string(rivertype.JobStateRunning):
		case row.Replica != s.replica.id:
			if slices.Contains(others, row.Replica) || !s.replica.mayJudge() {
				continue
			}
		case s.isWorking(row.JobID):
			continue
		case !slices.Contains(suspected, row.JobID):
			suspects = append(suspects, row.JobID)
			continue
		}
		replacing.Go(func() error { return s.replaceJob(ctx, row) })
	}
	return suspects, replacing.Wait()
}

func (s *Service) isWorking(id int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.working[id] != nil
}

func (s *Service) replaceJob(ctx context.Context, row store.OverdueJob) error {
	// A frozen replica may hold this row for a few seconds more. The other threads need not wait for it.
	ctx, cancel := context.WithTimeout(ctx, takeOverEvery)
	defer cancel()
	_, err := s.update(ctx, byKey(row.Key), func(c *change) error {
		for i := range c.t.Lanes {
			if lane := &c.t.Lanes[i]; lane.Job == row.JobID {
				s.Logger.InfoContext(ctx, "taking over a job", "thread", c.t.ID, "turn", c.t.Turn.Number, "job", row.JobID, "replica", row.Replica, "state", row.State)
				lane.Job, c.committed = 0, append(c.committed, s.Observer.TookOver)
				c.t.Doubt(domain.LaneID(i), c.now)
				c.t.Hint() // One that the old job held in memory has gone with it.
			}
		}
		return nil
	})
	return err
}
