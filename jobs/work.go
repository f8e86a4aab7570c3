package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

const (
	// linger is the longest that a job waits in memory. A longer wait is a new job, at its own time.
	linger = time.Second
	// maxJobAge is when a job stops going on into further steps.
	maxJobAge = 30 * time.Second
	// callTimeout exceeds the minute for which a sandbox service may hold a call while a box boots.
	callTimeout    = 2 * time.Minute
	closingTimeout = 10 * time.Second
)

// A job is a River job that this process is running. Whatever its kind, it does what its lane needs now,
// and goes on into the next step while that is soon. It ends by inserting its successor.
type job struct {
	s       *Service
	kind    kind
	id, gen int64
	// first is true on River's first attempt.
	first bool
	began time.Time
	log   *slog.Logger
	wake  chan struct{}
	// box is the one whose hints come straight to this job, and hinted is true while one is unanswered.
	box    string
	hinted atomic.Bool
	// sent is the marker of the last prompt that this job tried to send, at sentAt.
	sent   string
	sentAt time.Time
	// aborted is true once River has cancelled the job.
	aborted bool
	// late, if set, records the last call's result even if the job has been taken over.
	late record
}

func (s *Service) work(ctx context.Context, kind kind, row *river.Job[args]) error {
	key := row.Args.Key
	j := &job{s: s, kind: kind, id: row.ID, gen: row.Args.Gen, first: row.Attempt == 1, began: time.Now()}
	var leave func()
	j.wake, leave = s.signals.listen(workFor(key, kind.lane))
	defer leave()
	s.track(j)
	defer s.untrack(ctx, j)

	var result record
	if !j.first {
		result = func(c *change) error { c.t.Doubt(kind.lane, c.now); return nil }
	} else if j.began.Sub(row.CreatedAt) < linger {
		result = j.callAtOnce(ctx, key)
	}
	for {
		j.aborted = ctx.Err() != nil
		t, err := j.commit(ctx, key, result)
		if errors.Is(err, store.ErrNoThread) || err == nil && !j.owns(t) {
			return nil
		} else if err != nil {
			// Not wrapped: River would refund the attempt of a cancelled job, and its retry could pass for the first.
			return errors.New(err.Error())
		}
		result, j.late = nil, nil
		if step, ok := j.await(ctx, t); ok {
			result = j.call(ctx, t, step.Action)
		}
	}
}

// callAtOnce makes a new job's first call without locking the thread, which the change that inserted the
// job has only just settled. It returns nil if there is no such call to make.
func (j *job) callAtOnce(ctx context.Context, key int64) record {
	t, err := j.s.Store.Thread(ctx, key)
	if err != nil || !j.owns(t) {
		return nil
	}
	if step := domain.Next(t, j.kind.lane, j.s.Policy, j.began); step.Due(j.began) && j.stays(step, j.began) {
		if step, ok := j.await(ctx, t); ok {
			return j.call(ctx, t, step.Action)
		}
	}
	return nil
}

func (j *job) owns(t *domain.Thread) bool {
	lane := t.Lanes[j.kind.lane]
	return lane.Job == j.id && lane.Gen == j.gen
}

// commit records a call's result, if there is one, and either keeps the lane or hands it on.
func (j *job) commit(ctx context.Context, key int64, result record) (*domain.Thread, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	return j.s.update(ctx, byKey(key), func(c *change) error {
		if !j.owns(c.t) {
			result = j.late
		} else {
			c.job = j
		}
		if result == nil {
			return nil
		}
		return result(c)
	})
}

// stays reports whether this job should do the step itself.
func (j *job) stays(step domain.Step, now time.Time) bool {
	switch {
	case step.Action == domain.Rest || j.aborted || j.s.stopping.Err() != nil || j.allowed() != nil || now.Sub(j.began) > maxJobAge:
		return false
	case step.Action == domain.DoRegister && j.kind != bootstrapJob:
		return false
	case step.Action == domain.DoPoll && (j.hinted.Load() || now.Sub(j.sentAt) < linger):
		return true // A short run then ends without another trip through the queue.
	}
	return step.At.Sub(now) <= linger
}

// await waits for the lane's next step. It reports false if the thread must be read again first.
func (j *job) await(ctx context.Context, t *domain.Thread) (domain.Step, bool) {
	now := time.Now()
	step := domain.Next(t, j.kind.lane, j.s.Policy, now)
	polling := step.Action == domain.DoPoll
	if polling {
		j.s.follow(j, t.Box.ID)
	}
	if !step.Due(now) && (!polling || !j.hinted.Load()) {
		wait, cancel := j.s.untilStopping(ctx)
		defer cancel()
		sleep(wait, min(step.At.Sub(now), linger), j.wake)
		if !polling || !j.hinted.Load() {
			return step, false
		}
	}
	return step, actions[step.Action].call != nil && j.allowed() == nil
}

// allowed fails once the job may have been taken over.
func (j *job) allowed() error { return j.s.replica.check(j.began) }

// call runs an action, and returns how to record whatever came of it.
func (j *job) call(ctx context.Context, t *domain.Thread, name domain.Action) record {
	a := actions[name]
	j.log = j.s.Logger.With("thread", t.ID, "turn", t.Turn.Number, "step", name)
	if !a.finishes {
		var cancel context.CancelFunc
		ctx, cancel = j.s.untilStopping(ctx)
		defer cancel()
	}
	began := time.Now()
	result, err := j.attempt(ctx, a.call, t)
	if err == nil || ctx.Err() == nil {
		j.s.Observer.StepEnded(name, time.Since(began), stepCode(err))
	}
	switch {
	case err == nil:
		return func(c *change) error {
			c.t.Succeeded(j.kind.lane)
			return result(c)
		}
	case ctx.Err() != nil:
		return result // We cut the call off ourselves, so it is no failure of the thread's.
	}
	j.log.WarnContext(ctx, "step failed", "error", err)
	return func(c *change) error {
		if result != nil {
			if err := result(c); err != nil {
				return err
			}
		}
		c.failed(name, t.Turn.Number, err)
		return nil
	}
}

func (j *job) attempt(ctx context.Context, call call, t *domain.Thread) (result record, err error) {
	ctx, cancel := context.WithTimeout(domain.WithLease(ctx, j.allowed), callTimeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			result, err = nil, fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return call(j.s, ctx, j, t)
}

// failed records a call's error. turn is the thread's newest turn when the call began.
func (c *change) failed(action domain.Action, turn int, err error) {
	lane := c.job.kind.lane
	switch e := domain.Classify(err); {
	case errors.Is(err, box.ErrGone):
		c.t.Succeeded(lane)
		c.t.BoxLost(c.now)
	case errors.Is(err, box.ErrArchived):
		c.t.Succeeded(lane)
		c.t.BoxStopped(c.now)
	case !c.t.Backoff(lane, e, c.now):
		c.t.GiveUp(action, turn, c.s.Redactor.Text(e.Final()), c.now)
	}
}

func (s *Service) untilStopping(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(s.stopping, cancel)
	return ctx, func() { release(); cancel() }
}

func (s *Service) track(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working[j.id] = j
}

func (s *Service) untrack(ctx context.Context, j *job) {
	s.follow(j, "")
	s.mu.Lock()
	delete(s.working, j.id)
	s.mu.Unlock()
	if j.hinted.Load() && j.box != "" {
		s.Hint(ctx, j.box) // It came too late for this job, so it goes to the next.
	}
}
