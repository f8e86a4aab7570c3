package jobs

import (
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sark/sark/domain"
)

// promptTimer is the longest wait that gets a timer of its own. River's poll serves longer ones.
const promptTimer = 10 * time.Second

// schedule leaves a lane with a job that will do its next step in time, or with none if it has no step.
//
// No wake-up is lost. A job that is running, or about to, ends with a change of its own under this same
// lock, and sees this one. A job that is waiting for too late a time is replaced.
func (c *change) schedule(id domain.LaneID) error {
	lane, step := &c.t.Lanes[id], c.next(id)
	switch {
	case c.job != nil && c.job.kind.lane == id:
		if c.job.stays(step, c.now) {
			return nil
		}
		// The right to send unchecked passes to the successor, if it was not used.
		c.beganSend = c.beganSend || step.Action == domain.DoSend && c.job.maySend(c.t)
	case lane.Job == 0:
	case !lane.Due.After(c.now):
		if was := c.before.steps[id]; step.Action != was.Action || !step.At.Equal(was.At) {
			c.committed = append(c.committed, func() { c.s.signals.send(workFor(c.t.Key, id)) })
		}
		return nil
	case step.Action != domain.Rest && !step.At.Before(lane.Due):
		return nil
	default:
		if deleted, err := c.deleteJob(lane.Job); !deleted {
			return err
		}
	}
	lane.Job, lane.Due = 0, time.Time{}
	if step.Action == domain.Rest {
		return nil
	}
	return c.insertJob(lane, step)
}

// deleteJob reports false for a job that a worker has taken.
func (c *change) deleteJob(id int64) (bool, error) {
	_, err := c.s.inserter.JobDeleteTx(c.ctx, c.tx.River(), id)
	switch {
	case err == nil || errors.Is(err, rivertype.ErrNotFound):
		return true, nil
	case errors.Is(err, rivertype.ErrJobRunning):
		return false, nil
	}
	return false, err
}

func (c *change) insertJob(lane *domain.Lane, step domain.Step) error {
	kind, wait := actions[step.Action].kind, step.At.Sub(c.now)
	lane.Gen++
	lane.Due = c.now
	opts := &river.InsertOpts{Queue: kind.queue} // With no time, it is due by the database's clock too.
	if wait > 0 {
		lane.Due, opts.ScheduledAt = step.At, step.At
	}
	result, err := c.s.inserter.InsertTx(c.ctx, c.tx.River(), args{Thread: c.t.ID, Key: c.t.Key, Gen: lane.Gen, kind: kind.name}, opts)
	if err != nil {
		return err
	}
	lane.Job = result.Job.ID
	signals := c.s.signals // The timer must not keep the whole change alive.
	kick := func() { signals.kick(kind.queue) }
	if wait <= 0 {
		c.committed = append(c.committed, kick)
	} else if wait <= promptTimer {
		c.committed = append(c.committed, func() { time.AfterFunc(time.Until(step.At), kick) })
	}
	return nil
}
