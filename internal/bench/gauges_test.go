package bench

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/proctest"
	"github.com/sark/sark/internal/slacktest"
)

// BenchmarkGauges measures the nine figures that sum up sark's speed and size.
func BenchmarkGauges(b *testing.B) {
	binary := proctest.Build(b)
	b.Run("cold", func(b *testing.B) { atMost(b, 200, newWorld(b, binary).latency(cold), "ms") })
	b.Run("warm", func(b *testing.B) { atMost(b, 40, newWorld(b, binary).latency(warm), "ms") })
	b.Run("handover", func(b *testing.B) { atMost(b, 200, newWorld(b, binary).latency(handover), "ms") })
	b.Run("recover", func(b *testing.B) { atMost(b, 200, newWorld(b, binary).latency(recovery), "ms") })
	for range 5 { // The rates use the whole machine, and so vary with it.
		b.Run("turns", func(b *testing.B) { newWorld(b, binary, unmetered).takeTurns() })
		b.Run("accept", func(b *testing.B) { newWorld(b, binary, unmetered).acceptThreads() })
		b.Run("tools", func(b *testing.B) { newWorld(b, binary, unmetered).callTools() })
	}
	b.Run("memory", func(b *testing.B) {
		w := newWorld(b, binary)
		w.crowd(500)
		time.Sleep(5 * time.Second)
		resident, _ := w.megabytes()
		atMost(b, 75, resident, "MB")
	})
	b.Run("quota", func(b *testing.B) {
		w := newWorld(b, binary)
		w.crowd(1000)
		time.Sleep(30 * time.Second) // The requests that started the runs are no part of the steady rate.
		before := w.boat.Count(boattest.Any)
		time.Sleep(time.Minute)
		atMost(b, 2400, float64(w.boat.Count(boattest.Any)-before), "requests/min")
	})
}

const (
	roundTrip = 40 * time.Millisecond
	bootTime  = 1500 * time.Millisecond
)

// latency measures once in each of 16 Slack threads, and returns the median. Each thread gets a different
// spread to add to its waits, so that the samples meet sark's timers at every point of their cycles.
func (w *world) latency(measure func(w *world, thread *slacktest.Thread, spread time.Duration) time.Duration) float64 {
	const threads = 16
	w.boat.Set(func(o *boattest.Options) { o.RoundTrip, o.BootTime = roundTrip, bootTime })
	w.slack.Set(func(o *slacktest.Options) { o.RoundTrip = roundTrip })
	delays := make([]time.Duration, threads)
	w.each(threads, func(i int) {
		time.Sleep(time.Duration(i) * 200 * time.Millisecond)
		delays[i] = measure(w, w.slack.Thread("C1"), time.Duration(i)*5*time.Second/threads)
	})
	return percentile(delays, 50)
}

func (w *world) mention(thread *slacktest.Thread, s script) *task {
	t := w.task(s)
	thread.Ask(ann, t.text)
	return t
}

func (w *world) timeToStart(thread *slacktest.Thread) time.Duration {
	asked := time.Now()
	return w.when(w.mention(thread, script{}).started).Sub(asked)
}

func cold(w *world, thread *slacktest.Thread, _ time.Duration) time.Duration {
	return w.timeToStart(thread) - bootTime
}

func warm(w *world, thread *slacktest.Thread, spread time.Duration) time.Duration {
	w.when(w.mention(thread, script{}).ended)
	w.Idle(thread.ID())
	time.Sleep(spread)
	return w.timeToStart(thread)
}

func handover(w *world, thread *slacktest.Thread, spread time.Duration) time.Duration {
	first := w.mention(thread, script{work: 3*time.Second + spread, linger: 500 * time.Millisecond})
	w.when(first.started)
	return w.when(w.mention(thread, script{}).started).Sub(w.when(first.ended))
}

func recovery(w *world, thread *slacktest.Thread, spread time.Duration) time.Duration {
	t := w.mention(thread, script{work: 3*time.Second + spread, silent: true})
	return w.expect("chat.postMessage", t.answer)().Sub(w.when(t.ended))
}

// repeat has each client do step over and over until the window closes, and returns how many were done.
func (w *world) repeat(clients int, window time.Duration, step func(client int)) int {
	var steps atomic.Int64
	end := time.Now().Add(window)
	w.each(clients, func(i int) {
		for ; time.Now().Before(end); steps.Add(1) {
			step(i)
		}
	})
	return int(steps.Load())
}

func (w *world) takeTurns() {
	const threads = 100
	turn := func(i int) {
		t := w.task(script{})
		w.Say(fmt.Sprint("thread-", i), t.text)
		w.when(t.answered)
	}
	w.each(threads, turn)
	w.throughput(500, "turns", func() int { return w.repeat(threads, 10*time.Second, turn) })
}

// acceptThreads has boxes that never finish booting, so that no turn competes with it.
func (w *world) acceptThreads() {
	const threads, clients = 2048, 32
	w.boat.Set(func(o *boattest.Options) { o.BootTime = time.Hour })
	w.throughput(800, "threads", func() int {
		w.each(clients, func(int) {
			for range threads / clients {
				w.Say(fresh("thread-"), quick)
			}
		})
		w.Await("a box for every thread", func() bool { return len(w.boat.Boxes()) == threads })
		return threads
	})
}

func (w *world) callTools() {
	tasks, _ := w.crowd(32)
	agents := make([]boattest.Registration, len(tasks))
	for i, t := range tasks {
		agents[i] = t.run.Box.MCP()
	}
	w.throughput(3500, "posts", func() int {
		return w.repeat(len(agents), 5*time.Second, func(i int) {
			_, err := agents[i].Call(domain.ToolPost, map[string]any{"text": "progress"})
			require.NoError(w.b, err)
		})
	})
}
