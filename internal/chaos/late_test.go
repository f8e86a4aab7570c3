package chaos

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
)

// A lateSend is a call that a replica has begun when it freezes, and that lands after its thread has moved on.
type lateSend struct {
	op string
	// with narrows it to a call that has this in its body.
	with string
	// unheard loses the reply as well.
	unheard bool
	// lead brings a new thread to the call. cue is closed once the replica is frozen.
	lead func(t *thread, cue <-chan struct{})
}

// lateSends begin with the status edit, which comes soonest while no other thread is busy.
var lateSends = []lateSend{
	{op: "Slack chat.update (status)", lead: editOnCue},
	{op: opResume, lead: func(t *thread, _ <-chan struct{}) { t.archiveAndResume() }},
	{op: "Slack chat.update", with: shortDraft, lead: editOnCue},
	{op: opCreate, lead: askOnce},
	{op: opPrompt, lead: askOnce},
	{op: opPrompt, unheard: true, lead: askOnce},
	{op: opAnswer, lead: askOnce},
	{op: opAnswer, unheard: true, lead: askOnce},
	{op: opStatus, lead: askOnce},
	{op: opStatus, unheard: true, lead: askOnce},
}

func askOnce(t *thread, _ <-chan struct{})     { t.ask(posts, 0) }
func editOnCue(t *thread, cue <-chan struct{}) { t.send(&ask{manner: edits, cue: cue}) }

// late has one replica freeze with a call of each kind about to leave. The others finish its threads, and
// only then do the calls land.
func late(l *lab) {
	victim, others := l.replicas[0], l.replicas[1:]
	var thaws []func()
	for _, r := range others {
		thaws = append(thaws, r.freeze()) // so that all the work is the victim's
	}
	l.await(func() bool { return !slices.ContainsFunc(others, (*replica).serving) })

	var (
		threads       []*thread
		held          = make([]atomic.Bool, len(lateSends))
		holding       sync.WaitGroup
		landed        atomic.Int32
		cue, released = make(chan struct{}), make(chan struct{})
	)
	for range lateSends {
		threads = append(threads, l.newThread())
	}
	l.wire.meddle(func(c *call) {
		for i, s := range lateSends {
			if c.replica != victim || c.op != s.op || !c.has(s.with) || !c.concerns(threads[i]) || held[i].Swap(true) {
				continue
			}
			holding.Add(1)
			defer holding.Done()
			select {
			case <-released:
				if c.send() {
					c.heard = !s.unheard
					landed.Add(1)
				}
			case <-c.request.Context().Done(): // It timed out before the freeze, so its next try is held.
				held[i].Store(false)
			}
			return
		}
		c.pass()
	})
	for i, s := range lateSends {
		s.lead(threads[i], cue)
		require.True(l.t, l.await(held[i].Load), "no thread came to %s", s.op)
	}

	thaw := victim.freeze()
	for _, other := range thaws {
		other()
	}
	l.await(func() bool { return !victim.serving() && others[0].serving() })
	close(cue)
	for _, t := range threads {
		l.await(func() bool { going, _ := t.statuses(); return going == 0 && t.answered(t.asks[len(t.asks)-1]) })
	}
	resumed := threads[slices.IndexFunc(lateSends, func(s lateSend) bool { return s.op == opResume })]
	resumed.react("zzz")
	l.await(resumed.archived)
	sleep(l.ctx, time.Second) // If sark has yet to see that, it waits 45 s before it asks again.
	l.wire.meddle(nil)
	close(released)
	holding.Wait()
	thaw()
	l.print("In `late`, %d calls landed late.", landed.Load())
	require.Positive(l.t, landed.Load())
}
