package chaos

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sark/sark/internal/proctest"
)

// A replica is a process that is started again whenever it ends. Each of its lives has keys of its own,
// by which the wire tells who is calling.
type replica struct {
	number  int
	process *proctest.Process

	mu   sync.Mutex
	life int
	// healthy is what the load balancer last heard, and ending is true once this life was told to end.
	healthy, ending bool
	restartAt       time.Time
	stopped         bool
	freezes         [][2]time.Time
}

const keyFormat = "replica-%d-life-%d-"

func locked[T any](mu *sync.Mutex, get func() T) T {
	mu.Lock()
	defer mu.Unlock()
	return get()
}

func (r *replica) supervise(l *lab) {
	for sleep(l.ctx, locked(&r.mu, func() time.Duration { return time.Until(r.restartAt) })) {
		if err := locked(&r.mu, r.launch); err != nil {
			l.t.Error(err)
			return
		}
		if served := r.watch(l.ctx); served && l.ctx.Err() == nil && !locked(&r.mu, func() bool { return r.ending }) {
			l.t.Errorf("replica %d ended by itself", r.number)
		}
	}
}

func (r *replica) launch() error {
	r.life++
	r.ending = false
	key := fmt.Sprintf(keyFormat, r.number, r.life) + "0123456789"
	r.process.Settings["BOX_API_KEY"], r.process.Settings["SLACK_BOT_TOKEN"] = "boat-"+key, "xoxb-"+key
	return r.process.Launch()
}

// watch checks the replica's health until this life ends, and reports whether it ever served. One that
// starts while Postgres is down does not.
func (r *replica) watch(ctx context.Context) (served bool) {
	for ended := false; !ended; {
		asking, cancel := context.WithTimeout(ctx, time.Second)
		healthy := r.process.Healthy(asking)
		cancel()
		served = served || healthy
		r.mu.Lock()
		r.healthy = healthy && !r.ending
		r.mu.Unlock()
		select {
		case <-r.process.Exited():
			ended = true
		case <-ctx.Done():
			ended = true
		case <-time.After(100 * time.Millisecond):
		}
	}
	return served
}

func (r *replica) serving() bool { return locked(&r.mu, func() bool { return r.healthy }) }

func (r *replica) current() int { return locked(&r.mu, func() int { return r.life }) }

// kill is kill -9 for one life, and keeps the replica down for a time. It reports whether that life was going.
func (r *replica) kill(life int, down time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if life != r.life || r.ending {
		return false
	}
	r.ending, r.healthy, r.restartAt = true, false, time.Now().Add(down)
	r.process.Kill()
	return true
}

// restart is SIGTERM, which must end in a clean exit.
func (r *replica) restart() {
	r.mu.Lock()
	r.ending, r.healthy = true, false
	// The supervisor starts the next life on the original, as soon as this one ends.
	leaving := *r.process
	r.mu.Unlock()
	leaving.Stop()
}

// freeze is SIGSTOP, and returns the function that sends SIGCONT.
func (r *replica) freeze() (thaw func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
	began := time.Now()
	r.process.Signal(syscall.SIGSTOP)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stopped, r.freezes = false, append(r.freezes, [2]time.Time{began, time.Now()})
		r.process.Signal(syscall.SIGCONT)
	}
}

func (r *replica) frozen() bool { return locked(&r.mu, func() bool { return r.stopped }) }

// frozeDuring reports whether a call can have been begun before a freeze, and have landed after the takeover.
func (r *replica) frozeDuring(c *call) bool {
	const takeover, waking = 4 * time.Second, time.Second
	return locked(&r.mu, func() bool {
		return slices.ContainsFunc(r.freezes, func(f [2]time.Time) bool {
			return c.landed.After(f[0].Add(takeover)) && c.arrived.Before(f[1].Add(waking))
		})
	})
}
