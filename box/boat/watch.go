package boat

import (
	"context"
	"math/rand/v2"
	"net/url"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

const (
	// A sweep starts every minSweep, or every perPage for each of its pages: 1,000 lists a minute at most.
	minSweep = 100 * time.Millisecond
	perPage  = 60 * time.Millisecond
	// standby is how often a replica that does not lead asks again, and the wait after a failure.
	standby = 500 * time.Millisecond

	// Backstop polls are spaced by perRun for each run going: 1,000 a minute, up to 1,000 runs.
	minPoll = 3 * time.Second
	maxPoll = time.Minute
	perRun  = 60 * time.Millisecond
	// backstopPart is the most of the budget that they may take.
	backstopPart = 0.3

	// A run's first freeDrops absences from the list are hinted at once. All other hints share repeatHints
	// a second, so that a list that is wrong about every run cannot start a storm of polls.
	freeDrops   = 2
	repeatHints = 5
)

// Watch lists the installation's running sandboxes, and hints the runs whose box is not among them.
func (b *Backend) Watch(ctx context.Context, w box.Watcher) {
	absent := newAbsences()
	for failures := 0; ; {
		wait, err := b.sweep(ctx, w, absent)
		if err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			if failures == 0 {
				b.config.Logger.WarnContext(ctx, "cannot list running sandboxes, so the ends of runs are found by polling", "error", err)
			}
			wait = max(standby<<min(failures, 3), domain.Classify(err).RetryAfter)
			failures++
		}
		if !clock.Sleep(ctx, wait) || ctx.Err() != nil {
			return
		}
	}
}

// sweep looks once, and returns how long to wait before the next.
func (b *Backend) sweep(ctx context.Context, w box.Watcher, absent *absences) (time.Duration, error) {
	runs, lead, err := w.Runs(ctx)
	if err != nil {
		return 0, err
	}
	b.crowd.set(len(runs))
	if !lead || len(runs) == 0 {
		return standby, nil
	}
	began := time.Now()
	missing := make(map[string]bool, len(runs))
	for _, run := range runs {
		missing[run.Box] = true
	}
	// Not by PUBLIC_URL too: threads keep their boxes when that changes.
	query := url.Values{"state": {"running"}, "label": {labelInstallation + "=" + b.config.Installation}}
	pages, err := b.list(ctx, query, watching, func(s sandbox) bool {
		delete(missing, s.ID)
		return len(missing) > 0
	})
	if err != nil {
		return 0, err
	}
	if ids := absent.due(runs, missing, time.Now()); len(ids) > 0 {
		w.Hint(ctx, ids...)
	}
	return max(minSweep, time.Duration(pages)*perPage) - time.Since(began), nil
}

// absences remembers the runs that have been missing from the list, to space out their hints.
type absences struct {
	byRun   map[box.Watched]absence
	repeats *rate.Limiter
}

type absence struct {
	drops int
	// wait doubles with each hint, and is 0 while the run is listed.
	wait time.Duration
	next time.Time
}

func newAbsences() *absences {
	return &absences{repeats: rate.NewLimiter(repeatHints, 10*repeatHints)}
}

// due returns the boxes to hint now.
func (a *absences) due(runs []box.Watched, missing map[string]bool, now time.Time) (ids []string) {
	current := make(map[box.Watched]absence, len(missing))
	for _, run := range runs {
		was := a.byRun[run]
		switch {
		case !missing[run.Box]:
			was = absence{drops: was.drops}
		case now.Before(was.next):
		case was.wait == 0 && was.drops < freeDrops, a.repeats.AllowN(now, 1):
			if was.wait == 0 {
				was.drops++
			}
			was.wait = min(max(2*was.wait, minSweep+minSweep/2), maxPoll)
			was.next = now.Add(was.wait)
			ids = append(ids, run.Box)
		}
		if was.drops > 0 {
			current[run] = was
		}
	}
	a.byRun = current
	return ids
}

// A crowd is how many runs are going on all replicas, as Watch last heard.
type crowd struct {
	mu    sync.Mutex
	runs  int
	heard time.Time
}

func (c *crowd) set(runs int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs, c.heard = runs, time.Now()
}

func (c *crowd) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.heard) > 2*time.Minute { // Watch hears nothing while no run is going
		return 0
	}
	return c.runs
}

// pollInterval is the time until a run's next backstop poll. Its jitter parts runs that started together.
func (b *Backend) pollInterval() time.Duration {
	runs := b.crowd.size()
	affordable := seconds(60 * float64(runs) / (backstopPart * float64(b.config.RequestsPerMinute)))
	interval := max(min(time.Duration(runs)*perRun, maxPoll), minPoll, affordable)
	return interval - interval/10 + rand.N(interval/5)
}
