package chaos

import (
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

// A moment is one side of a call.
type moment struct {
	name  string
	op    string
	after bool
}

var moments = []moment{
	{"before the prompt", opPrompt, false},
	{"before the answer", opAnswer, false},
	{"before the create", opCreate, false},
	{"after the create", opCreate, true},
	{"after the prompt", opPrompt, true},
	{"during a poll", opEvents, true},
	{"after the answer", opAnswer, true},
}

// recovery times how long threads stand still when their replica dies or freezes, with nothing else wrong.
func recovery(l *lab) {
	l.print("| Slowest thread, struck | by death (goal: 2 s) | by a freeze (goal: 10 s) |\n| --- | --: | --: |")
	for _, m := range moments[:sized(1, len(moments))] {
		var death time.Duration
		for range sized(1, 3) {
			death = max(death, l.standstill(m, false))
		}
		l.print("| %s | %.2f s | %.2f s |", m.name, death.Seconds(), l.standstill(m, true).Seconds())
	}
}

// standstill brings a crowd of new threads to the same moment, and strikes the replica that has most of them.
// It returns the time until the last of them has made progress.
func (l *lab) standstill(m moment, freeze bool) time.Duration {
	l.awaitReplicas()
	crowd := make([]*thread, sized(2, 30))
	var (
		mu               sync.Mutex
		held             = map[*replica]int{}
		holding          int
		victim           *replica
		struck, released = make(chan struct{}), make(chan struct{})
	)
	l.wire.meddle(func(c *call) {
		if c.op != m.op {
			c.pass()
			return
		}
		sent := m.after && c.send()
		mu.Lock()
		caught := holding < len(crowd)
		if caught {
			held[c.replica]++
			holding++
		}
		mu.Unlock()
		if caught {
			l.wait(struck)
			if c.replica == victim {
				l.wait(released) // So a frozen replica's call is as if it had been begun, and had not left.
			}
		}
		c.heard = sent || !m.after && c.send()
	})
	for i := range crowd {
		crowd[i] = l.newThread()
		l.people.Go(func() { crowd[i].ask(silent, 0) })
	}
	require.True(l.t, l.await(func() bool { return locked(&mu, func() bool { return holding == len(crowd) }) }), "the threads did not get %s", m.name)
	l.people.Wait()
	victim = slices.MaxFunc(l.replicas, func(a, b *replica) int { return held[a] - held[b] })
	before := map[*thread]int{}
	for _, t := range crowd {
		before[t] = t.progress()
	}

	began, thaw := time.Now(), func() {}
	if freeze {
		thaw = victim.freeze()
	} else {
		victim.kill(victim.current(), 3*time.Second)
	}
	close(struck)
	for _, t := range crowd {
		l.await(func() bool { return t.progress() > before[t] })
	}
	took := time.Since(began)
	thaw()
	l.awaitReplicas()
	close(released)
	for _, t := range crowd {
		l.await(func() bool { return t.progress() == finished })
	}
	return took
}

func (l *lab) wait(signal <-chan struct{}) {
	select {
	case <-signal:
	case <-l.ctx.Done():
	}
}

const finished = 4

// progress counts the steps that show outside sark: the box, the run, the answer, and the turn's last status.
func (t *thread) progress() int {
	if _, over := t.statuses(); over > 0 {
		return finished
	}
	switch a := t.asks[0]; {
	case t.answered(a):
		return 3
	case a.begun.Load() > 0:
		return 2
	}
	return min(len(t.boxes()), 1)
}
