package jobs

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

const (
	beatEvery = 250 * time.Millisecond
	// A replica trusts its lease for leaseLife after a beat. The others wait deadAfter, which is longer.
	leaseLife = 4 * time.Second
	deadAfter = 5 * time.Second
	// rejoinGrace is how long the others get to come back after the database did.
	rejoinGrace = 2 * time.Second
)

// A replica shows the others that this process is alive, in two ways. The lock on its session drops the
// moment that the process dies. Its heartbeat stops if it freezes or is cut off. Once either has failed,
// its jobs may be taken over, so those that began before then send nothing more.
type replica struct {
	id    string
	store *store.Store
	log   *slog.Logger

	mu sync.RWMutex
	// The lease has been held without a break from since, and lasts until until.
	since, until time.Time
	rejoined     time.Time
	others       []string
}

func (r *replica) run(ctx context.Context, signals *signals) {
	for failures := 0; ctx.Err() == nil; failures++ {
		err := r.attend(ctx, signals, failures > 0)
		r.mu.Lock()
		held := !r.until.IsZero()
		r.until = time.Time{}
		r.mu.Unlock()
		if ctx.Err() == nil && (held || failures == 0) {
			r.log.WarnContext(ctx, "lost the database", "error", err)
			r.store.DropConnections()
		}
		sleep(ctx, beatEvery, nil)
	}
}

// attend keeps one session going until it fails.
func (r *replica) attend(ctx context.Context, signals *signals, again bool) error {
	joining, cancel := context.WithTimeout(ctx, leaseLife)
	session, err := r.store.Join(joining, r.id)
	cancel()
	if err != nil {
		return err
	}
	defer session.Close(ctx)
	if again {
		r.log.InfoContext(ctx, "reached the database again")
		r.mu.Lock()
		r.rejoined = time.Now()
		r.mu.Unlock()
	}
	for {
		if err := r.beat(ctx, session, signals); err != nil {
			return err
		}
		if err := session.Hear(ctx, beatEvery, signals.heard); err != nil {
			return err
		}
	}
}

func (r *replica) beat(ctx context.Context, session *store.Session, signals *signals) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, leaseLife)
	defer cancel()
	if err := session.Beat(ctx); err != nil {
		return err
	}
	others, err := session.OtherReplicas(ctx, r.id, deadAfter)
	if err != nil {
		return err
	}
	r.mu.Lock()
	if now := time.Now(); !now.Before(r.until) {
		r.since = now
	}
	left := slices.ContainsFunc(r.others, func(id string) bool { return !slices.Contains(others, id) })
	r.until, r.others = began.Add(leaseLife), others
	r.mu.Unlock()
	if left {
		signals.wake(replicaLeft)
	}
	return nil
}

// holds reports whether the lease has been held from since until now.
func (r *replica) holds(since time.Time) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return !r.since.After(since) && time.Now().Before(r.until)
}

// errLeaseLost stops a replica that may have been taken for dead from doing what its successor will.
var errLeaseLost = domain.Errorf(domain.Unavailable, "sark lost touch with its database for a moment.")

// check is holds, as domain.WithLease takes it.
func (r *replica) check(since time.Time) error {
	if !r.holds(since) {
		return errLeaseLost
	}
	return nil
}

// mayJudge reports whether a missing replica can be taken for dead, and not for still reconnecting.
func (r *replica) mayJudge() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return time.Now().Before(r.until) && time.Since(r.rejoined) > rejoinGrace
}

// leads reports whether this is the replica that does what one is enough for. Two may think so for a
// moment, which wastes work and does no harm.
func (r *replica) leads() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return time.Now().Before(r.until) && !slices.ContainsFunc(r.others, func(id string) bool { return id < r.id })
}

func (r *replica) count() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.others) + 1
}

// ClaimBoxHome records where this replica keeps boxes, and returns where the installation does. If the
// two differ, the replica must not run.
func (s *Service) ClaimBoxHome(ctx context.Context, home string) (string, error) {
	others, err := s.Store.OtherReplicas(ctx, s.replica.id, deadAfter)
	if err != nil {
		return "", err
	}
	return s.Store.ClaimBoxHome(ctx, home, len(others) > 0)
}
