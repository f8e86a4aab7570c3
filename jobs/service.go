// Package jobs moves threads. Its exported methods are the verbs that the API, MCP and Slack call. Each
// is one transaction that locks the thread, changes it, and inserts the River job for what comes next
// (change.go). The jobs call out and record the result in the same way (work.go); each has a file.
package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// Config is what a Service is made from.
type Config struct {
	Store    *store.Store
	Policy   domain.Policy
	Caps     domain.Caps
	Signer   domain.Signer
	Redactor domain.Redactor
	// Profiles.Of gives a thread's profile.
	Profiles domain.Profiles
	// ThreadsURL, with a thread's id after it, is that thread's page.
	ThreadsURL string
	// Chat is nil when Slack is not set up.
	Chat Chat
	// WatchURL is set where boxes have no desktop. With a pass after it, it leads to a thread's page.
	WatchURL string
	// SweepEvery is how often to look for boxes that belong to no thread. The default is a minute.
	SweepEvery time.Duration
	// Template is the box that new ones copy, which is never pruned.
	Template string
	// Observer may be nil.
	Observer Observer
	Logger   *slog.Logger
}

// A Service is one replica's view of all threads.
type Service struct {
	Config
	backend box.Backend
	replica *replica
	signals *signals
	// inserter only inserts jobs, and river works them.
	inserter, river *river.Client[pgx.Tx]
	// stopping is done once the service is shutting down.
	stopping context.Context //nolint:containedctx // It is a signal that contexts are derived from, not a call's scope.
	stop     context.CancelFunc
	// started is set once River has. A backlog that was let in sooner could make its start time out.
	started atomic.Bool

	mu sync.Mutex
	// working has the jobs that this process is running, by id, and following those with a run, by box.
	working   map[int64]*job
	following map[string]*job
}

// New returns a service that has no backend yet: a backend needs the service's MCP tools to be made.
func New(config Config) (*Service, error) {
	if config.SweepEvery == 0 {
		config.SweepEvery = time.Minute
	}
	if config.Observer == nil {
		config.Observer = unobserved{}
	}
	s := &Service{Config: config, working: map[int64]*job{}, following: map[string]*job{}}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.replica = &replica{id: "sark-" + rand.Text()[:12], store: s.Store, log: s.Logger}
	s.signals = newSignals(s.Store, s.replica, s.Logger)
	return s, s.makeRiverClients()
}

// Use sets the backend. Call it before anything else that needs a box.
func (s *Service) Use(backend box.Backend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backend = backend
}

// Backend returns what Use was given.
func (s *Service) Backend() box.Backend {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backend
}

// Run works jobs until ctx is done. It then lets calls that must not be cut off finish, and hands the
// rest to the other replicas, or to the next start.
func (s *Service) Run(ctx context.Context) error {
	defer s.stop()
	if err := s.Store.ResizeSlots(ctx, s.Caps); ctx.Err() != nil {
		return nil //nolint:nilerr // Being stopped while starting is no failure.
	} else if err != nil {
		return err
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	// The lease and the signals must outlast the jobs.
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	loops.Go(func() { s.replica.run(lasting, s.signals) })
	loops.Go(func() { s.signals.run(lasting) })
	for !s.replica.holds(time.Now()) {
		if !sleep(ctx, 2*time.Millisecond, nil) {
			return nil
		}
	}
	// The database may go away again meanwhile, which is no reason to exit.
	for err := s.river.Start(lasting); err != nil; err = s.river.Start(lasting) {
		if s.report(ctx, "starting the workers", err); !sleep(ctx, beatEvery, nil) {
			return nil
		}
	}
	s.started.Store(true)
	for _, loop := range []func(context.Context){s.takeOver, s.admit, s.sweep, s.watch, s.followPause, s.finishPruning} {
		loops.Go(func() { loop(ctx) })
	}
	<-ctx.Done()
	s.stop()
	patience, cancel := context.WithTimeout(lasting, softStop+closingTimeout)
	defer cancel()
	return s.river.Stop(patience)
}

// Healthy reports whether this replica has started and holds its lease, and so may work.
func (s *Service) Healthy() bool {
	return s.started.Load() && s.stopping.Err() == nil && s.replica.holds(time.Now())
}

// Replicas is the number of live replicas, this one included.
func (s *Service) Replicas() int { return s.replica.count() }

// River is the client that works the jobs.
func (s *Service) River() *river.Client[pgx.Tx] { return s.river }

// sleep waits for d, or for wake, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// report logs the failure of a background pass, which the next pass makes up for.
func (s *Service) report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNoThread) {
		s.Logger.WarnContext(ctx, what+" failed", "error", err)
	}
}
