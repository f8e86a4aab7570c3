package bench

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/store"
)

// The sweeps cannot be asked for from outside, so these are the queries that each pass makes.
var sweeps = []operation{
	{"takeover", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) { return s.OverdueJobs(ctx, time.Now()) })},
	{"slot-waiters", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) { return s.SlotWaiters(ctx) })},
	{"slot-holders", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) { return s.SlotHolders(ctx) })},
	{"stray-boxes", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) {
		return s.BoxUsers(ctx, []string{"box-1", "stray"})
	})},
	{"runs", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) { return s.Runs(ctx) })},
	{"pause", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) { return s.ThreadsBehindPause(ctx) })},
	{"pruned-boxes", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) { return s.PrunedBoxes(ctx, "", 200) })},
	{"slack-inbox", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) {
		return s.ClaimEvents(ctx, store.Claim{Replica: "bench", DeadAfter: time.Minute, Limit: 64})
	})},
	{"old-slack-events", onBoat, sweep(func(ctx context.Context, s *store.Store) (any, error) {
		return nil, s.DeleteEvents(ctx, time.Now().Add(-48*time.Hour))
	})},
}

func sweep(pass func(context.Context, *store.Store) (any, error)) func(*world) sampler {
	return func(w *world) sampler {
		s := w.store()
		return func() time.Duration {
			return timed(func() {
				_, err := pass(w.b.Context(), s)
				require.NoError(w.b, err)
			})
		}
	}
}
