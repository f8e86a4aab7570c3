package boat

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/internal/boattest"
)

type watcher struct {
	runs   []box.Watched
	lead   bool
	hinted []string
}

func (w *watcher) Runs(context.Context) ([]box.Watched, bool, error) { return w.runs, w.lead, nil }
func (w *watcher) Hint(_ context.Context, ids ...string)             { w.hinted = append(w.hinted, ids...) }

func TestSweep(t *testing.T) {
	t.Parallel()
	b, w, absent := setup(t, boattest.Options{Agent: hold}), &watcher{}, newAbsences()
	for range 2*pageSize + 1 {
		x := b.create(newSpec())
		w.runs = append(w.runs, box.Watched{Box: x.ID, Run: b.start(x).ID})
	}
	b = b.restart(func(c *Config) { c.PublicURL = "http://moved.invalid" })
	sweep := func() (requests int, err error) {
		before := b.boat.Count(boattest.Any)
		_, err = b.sweep(t.Context(), w, absent)
		return b.boat.Count(boattest.Any) - before, err
	}

	requests, err := sweep()
	require.NoError(t, err)
	require.Zero(t, requests, "only the leader lists")
	require.Greater(t, b.pollInterval(), 20*time.Second, "every replica slows its polls")

	w.lead = true
	requests, err = sweep()
	require.NoError(t, err)
	require.Equal(t, 3, requests)
	require.Empty(t, w.hinted)

	paged := func(c boattest.Call) bool { return c.URL.Query().Has("cursor") }
	b.boat.Inject(boattest.Fault{Times: 1, Only: paged, Status: http.StatusBadGateway})
	_, err = sweep()
	require.Error(t, err)
	require.Empty(t, w.hinted, "half a list says nothing")

	// The box that the cursor names leaves the list, so Boat starts again from the top.
	last := w.runs[len(w.runs)-pageSize].Box
	b.boat.Inject(boattest.Fault{Times: 1, Only: paged, Before: func(boattest.Call) { b.boat.Box(last).Archive() }})
	for range 2 {
		_, err = sweep()
		require.NoError(t, err)
	}
	require.Equal(t, []string{last}, w.hinted)
}

func TestHintsBackOff(t *testing.T) {
	t.Parallel()
	// hints counts them over a minute of sweeps, in which listed says when the runs are in the list.
	hints := func(runs int, listed func(sweep int) bool) (n int) {
		watched, all := make([]box.Watched, runs), map[string]bool{}
		for i := range watched {
			watched[i].Box = strconv.Itoa(i)
			all[watched[i].Box] = true
		}
		absent, began := newAbsences(), time.Now()
		for sweep := range int(time.Minute / minSweep) {
			missing := all
			if listed(sweep) {
				missing = nil
			}
			n += len(absent.due(watched, missing, began.Add(time.Duration(sweep)*minSweep)))
		}
		return n
	}
	never := func(int) bool { return false }
	require.Equal(t, 9, hints(1, never))
	require.Less(t, hints(200, never), 200+400)
	require.Less(t, hints(200, func(sweep int) bool { return sweep%2 == 0 }), freeDrops*200+400)
	require.Equal(t, 2, hints(1, func(sweep int) bool { return sweep != 0 && sweep != 599 }), "a slow start does not delay the end")
}

func TestPollsStretchWithTheCrowd(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{}, func(c *Config) { c.RequestsPerMinute = DefaultRequestsPerMinute })
	for runs, want := range map[int]time.Duration{1: 3 * time.Second, 500: 30 * time.Second, 2000: time.Minute, 4800: 2 * time.Minute} {
		b.crowd.set(runs)
		require.InEpsilon(t, want, b.pollInterval(), 0.11)
	}
}

func TestBudgetHoldsInEveryMinute(t *testing.T) {
	t.Parallel()
	for _, perMinute := range []int{minRequestsPerMinute, 1000} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
			defer cancel()
			var (
				mu       sync.Mutex
				spent    []time.Time
				replicas atomic.Int32
				callers  sync.WaitGroup
			)
			join := func(lanes ...lane) {
				replicas.Add(1)
				budget := newBudget(perMinute, func() int { return int(replicas.Load()) })
				for _, l := range lanes {
					callers.Go(func() {
						for ctx.Err() == nil {
							if budget.spend(ctx, l) != nil {
								time.Sleep(time.Second)
								continue
							}
							mu.Lock()
							spent = append(spent, time.Now())
							mu.Unlock()
						}
					})
				}
			}
			join(watching, background, ordinary, urgent)
			time.Sleep(30 * time.Second)
			join(background, ordinary, urgent)
			callers.Wait()

			for i, from := range spent {
				inMinute, _ := slices.BinarySearchFunc(spent[i:], from.Add(time.Minute), time.Time.Compare)
				require.LessOrEqual(t, inMinute, perMinute)
			}
			require.Greater(t, len(spent), 3*perMinute, "most of the budget can be used")
		})
	}
}

func TestPollsNeverHoldUpAPrompt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		budget := newBudget(600, func() int { return 2 })
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, l := range slices.Repeat([]lane{background, ordinary}, 10) {
			go func() {
				for ctx.Err() == nil {
					_ = budget.spend(ctx, l)
				}
			}()
		}
		for range 10 {
			time.Sleep(10 * time.Second)
			asked := time.Now()
			for range 5 {
				require.NoError(t, budget.spend(ctx, urgent))
			}
			require.Zero(t, time.Since(asked))
		}
	})
}
