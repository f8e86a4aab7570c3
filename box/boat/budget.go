package boat

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

// A lane is a request's place in the budget.
type lane int

const (
	ordinary   lane = iota
	urgent          // prompts and interrupts
	background      // polls, and the sweeper's lists
	watching        // the leader's lists of running boxes
)

const (
	// The parts of the budget leave 5% over, for the full bucket that a new replica starts with.
	replicasPart = 0.80
	watchPart    = 0.15
	// burstPart of a part may be spent at once, and the rest comes evenly through the minute.
	burstPart = 1.0 / 8

	maxBudgetWait = 20 * time.Second
)

// kept is how much of the bucket a lane must leave for those that matter more.
var kept = [...]float64{urgent: 0, ordinary: 0.25, background: 0.5}

// A budget keeps all replicas together under a number of requests in any minute. Each has a bucket for
// its equal share, which polls may only half empty, so a prompt never waits behind them. Lists have a
// bucket of their own that is not divided, as only one replica makes them.
type budget struct {
	perMinute float64
	replicas  func() int
	lists     *rate.Limiter
	// queues hold each lane's waiters in order of arrival.
	queues [len(kept)]chan struct{}

	mu     sync.Mutex
	among  int
	bucket *rate.Limiter
	// fullest is what kept is a part of. It grows only as the bucket fills, or a replica's death would stop
	// the others' polls until they had saved up for their larger shares.
	fullest float64
}

func newBudget(perMinute int, replicas func() int) *budget {
	b := &budget{perMinute: float64(perMinute), replicas: replicas, among: 1}
	b.lists = rate.NewLimiter(spread(b.perMinute * watchPart))
	b.bucket = rate.NewLimiter(spread(b.perMinute * replicasPart))
	for i := range b.queues {
		b.queues[i] = make(chan struct{}, 1)
	}
	return b
}

// spread returns a rate and a burst that together allow perMinute.
func spread(perMinute float64) (rate.Limit, int) {
	return rate.Limit(perMinute * (1 - burstPart) / 60), max(1, int(perMinute*burstPart))
}

// spend waits until l may make one request.
func (b *budget) spend(ctx context.Context, l lane) error {
	if l == watching {
		return b.lists.Wait(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, maxBudgetWait)
	defer cancel()
	select {
	case b.queues[l] <- struct{}{}:
		defer func() { <-b.queues[l] }()
	case <-ctx.Done():
		return overBudget(ctx.Err())
	}
	for wait := b.take(l); wait > 0; wait = b.take(l) {
		if !clock.Sleep(ctx, wait) {
			return overBudget(ctx.Err())
		}
	}
	return nil
}

// take spends a request and returns 0, or returns how long to wait before asking again.
func (b *budget) take(l lane) time.Duration {
	among := max(1, b.replicas())
	b.mu.Lock()
	defer b.mu.Unlock()
	if among != b.among {
		limit, burst := spread(b.perMinute * replicasPart / float64(among))
		b.bucket.SetLimit(limit)
		b.bucket.SetBurst(burst)
		b.among = among
	}
	tokens := b.bucket.Tokens()
	b.fullest = min(max(b.fullest, tokens, 1), float64(b.bucket.Burst()))
	short := 1 + kept[l]*(b.fullest-1) - tokens
	if short <= 0 && b.bucket.Allow() {
		return 0
	}
	return max(time.Millisecond, seconds(short/float64(b.bucket.Limit())))
}

func overBudget(cause error) error {
	return domain.Errorf(domain.Unavailable, "sark is at its limit of requests to Boat (BOX_REQUESTS_PER_MINUTE).").
		After(5 * time.Second).Because(cause)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
