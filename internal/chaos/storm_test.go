package chaos

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sark/sark/internal/proctest"
)

// storm has people talk while calls fail at random, and one fault of a process follows another.
func storm(l *lab) {
	threads, messages, longestPause := sized(16, 200), sized(5, 10), sized(4*time.Second, 40*time.Second)
	stormy, calm := context.WithCancel(l.ctx)
	defer calm()
	w := &weather{ctx: stormy, dice: dice(0), met: map[string]int{}}
	l.wire.meddle(w.meddle)

	// People go on until every fault has happened, and faults until people have had their say.
	var talking atomic.Int32
	var allMet atomic.Bool
	for range threads {
		t := l.newThread()
		talking.Add(1)
		l.people.Go(func() {
			defer talking.Add(-1)
			for pause := upTo(t.dice, longestPause); sleep(l.ctx, pause); pause = upTo(t.dice, longestPause) {
				if t.anyAct(); t.dice.IntN(3) == 0 {
					t.askBriefly(posts) // This one finds the thread busy.
				}
				if len(t.asks) >= messages && allMet.Load() {
					return
				}
			}
		})
	}
	dice := dice(1)
	var thaws sync.WaitGroup
	defer thaws.Wait()
	faults := processFaults(l, dice, &thaws)
	names := slices.Sorted(maps.Keys(faults))
	for talking.Load() > 0 {
		for _, n := range dice.Perm(len(names)) {
			if sleep(l.ctx, upTo(dice, 3*time.Second)); talking.Load() > 0 {
				l.wire.trace.Println("fault:", names[n])
				faults[names[n]]()
				w.note(names[n])
			}
		}
		allMet.Store(w.kinds() == len(faults)+2*len(callFaults))
	}
	calm()
	w.mu.Lock()
	defer w.mu.Unlock()
	l.print("| Fault in `storm` | Times |\n| --- | --: |")
	for _, name := range names {
		l.print("| %s | %d |", name, w.met[name])
	}
	for _, f := range callFaults {
		l.print("| %s (Boat, Slack) | %d, %d |", f.name, w.met["Boat: "+f.name], w.met["Slack: "+f.name])
	}
}

// processFaults overlap: the next may come while a replica is still dead or frozen.
func processFaults(l *lab, dice *rand.Rand, thaws *sync.WaitGroup) map[string]func() {
	victim := func() (r *replica) {
		n := dice.IntN(replicaCount)
		if !l.await(func() bool { n++; r = l.replicas[n%replicaCount]; return r.serving() && !r.frozen() }) {
			l.t.Fatal("no replica is serving")
		}
		return r
	}
	return map[string]func(){
		"kill -9": func() {
			r := victim()
			r.kill(r.current(), upTo(dice, 3*time.Second))
		},
		"freeze": func() {
			thaw, d := victim().freeze(), 6*time.Second+upTo(dice, sized(2*time.Second, 14*time.Second))
			thaws.Go(func() { sleep(l.ctx, d); thaw() })
		},
		"rolling restart": func() {
			for _, r := range l.replicas {
				l.awaitReplicas()
				r.restart()
			}
		},
		"Postgres crash": func() { proctest.CrashPostgres(l.t, l.postgres) },
	}
}

// A weather makes some of the calls to Boat and Slack fail.
type weather struct {
	ctx  context.Context
	mu   sync.Mutex
	dice *rand.Rand
	met  map[string]int
}

// callFaults each meet one call in oneIn. roll is from 0 to 1.
var callFaults = []struct {
	name string
	do   func(ctx context.Context, c *call, roll float64)
}{
	{"429", func(_ context.Context, c *call, _ float64) { c.refuse(http.StatusTooManyRequests) }},
	{"5xx", func(_ context.Context, c *call, roll float64) { c.refuse(serverError(roll)) }},
	{"5xx after the effect", func(_ context.Context, c *call, roll float64) { c.send(); c.refuse(serverError(roll)) }},
	{"lost request", func(context.Context, *call, float64) {}},
	{"lost reply", func(_ context.Context, c *call, _ float64) { c.send() }},
	{"slow request", func(ctx context.Context, c *call, roll float64) {
		c.hang(ctx, time.Duration(roll*float64(3*time.Second)))
		c.pass()
	}},
	{"hang", func(ctx context.Context, c *call, roll float64) {
		if roll < 0.5 {
			c.send()
		}
		c.hang(ctx, sized(3*time.Second, 35*time.Second)) // The longer outlasts sark's timeouts for all but files.
	}},
}

const oneIn = 150

func serverError(roll float64) int {
	return []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable}[int(roll*3)]
}

func (w *weather) meddle(c *call) {
	w.mu.Lock()
	n, roll := w.dice.IntN(oneIn), w.dice.Float64()
	w.mu.Unlock()
	service, _, _ := strings.Cut(c.op, " ")
	if n >= len(callFaults) || service != "Boat" && service != "Slack" {
		c.pass()
		return
	}
	w.note(service + ": " + callFaults[n].name)
	callFaults[n].do(w.ctx, c, roll)
}

func (w *weather) note(fault string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.met[fault]++
}

func (w *weather) kinds() int { return locked(&w.mu, func() int { return len(w.met) }) }
