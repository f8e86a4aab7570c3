package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/proctest"
	"github.com/sark/sark/internal/slacktest"
)

const (
	replicaCount = 3
	// The doubles answer after roundTrip, and show what they were sent after lag.
	roundTrip, lag = 20 * time.Millisecond, 500 * time.Millisecond
	// patience bounds every wait. It outlasts a hung call's timeout, on a loaded machine.
	patience = 2 * time.Minute
)

// A lab is sark's replicas and their database, with every call between them and the doubles on a wire.
type lab struct {
	t        *testing.T
	ctx      context.Context
	boat     *boattest.Server
	slack    *slacktest.Server
	wire     *wire
	replicas []*replica
	postgres string
	// people are the goroutines that talk in Slack.
	people sync.WaitGroup
	notes  strings.Builder

	mu             sync.Mutex
	threads, forks []*thread
	asks           []*ask
}

func newLab(t *testing.T, binary, idleSeconds string) *lab {
	l := &lab{t: t, ctx: t.Context(), slack: slacktest.New(t)}
	l.slack.Set(func(o *slacktest.Options) { o.RoundTrip, o.ReadLag, o.ShareLag = roundTrip, lag, lag })
	l.boat = boattest.New(t, boattest.Options{
		Agent: l.agent, RoundTrip: roundTrip, EventLag: lag, SettleLag: lag / 5, BootTime: lag / 5, StopTime: lag / 5,
	})
	database, dir := proctest.Postgres(t)
	l.postgres, l.wire = dir, &wire{lab: l, flying: map[*call]time.Time{}}
	settings := apptest.OnBoat(l.boat, l.wire.connect())
	maps.Copy(settings, apptest.Settings{
		"DATABASE_URL": database, "SLACK_SIGNING_SECRET": slacktest.SigningSecret, "ALLOWED_USERS": person,
		"IDLE_STOP_SECONDS": idleSeconds, "MAX_ACTIVE_BOXES": "150", "MAX_ACTIVE_BOXES_PER_USER": "150",
	})
	var running sync.WaitGroup
	for n := range replicaCount {
		l.replicas = append(l.replicas, &replica{number: n, process: proctest.New(t, binary, settings)})
	}
	t.Cleanup(func() { running.Wait(); l.people.Wait() })
	for _, r := range l.replicas {
		running.Go(func() { r.supervise(l) })
	}
	l.awaitReplicas()
	return l
}

// dice returns a stream of the run's seed. Each goroutine has its own, so that timing changes no choice.
func dice(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(limit)))
}

// sleep reports whether ctx outlasted the wait.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// await reports whether cond came true within patience.
func (l *lab) await(cond func() bool) bool {
	for began := time.Now(); !cond(); {
		if waited := time.Since(began); waited > patience || !sleep(l.ctx, min(20*time.Millisecond+waited/100, time.Second/4)) {
			return false
		}
	}
	return true
}

func (l *lab) awaitReplicas() {
	l.t.Helper()
	require.True(l.t, l.await(func() bool {
		return !slices.ContainsFunc(l.replicas, func(r *replica) bool { return !r.serving() || r.frozen() })
	}), "a replica did not come back")
}

// print writes a line of the report.
func (l *lab) print(format string, args ...any) {
	fmt.Fprintf(&l.notes, format+"\n", args...)
}
