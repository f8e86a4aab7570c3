package bench

import (
	"fmt"
	"math"
	"net/http"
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

// everything turns on the parts that are off by default.
var everything = apptest.Settings{"ADMIN_PASSWORD": "bench-admin-password-4c1d", "METRICS_TOKEN": "bench-metrics-token-7b2e9d04a6c1f835"}

// BenchmarkLoad measures one replica at its extremes.
func BenchmarkLoad(b *testing.B) {
	binary := proctest.Build(b)
	b.Run("crowd", func(b *testing.B) { newWorld(b, binary).holdCrowd() })
	b.Run("burst", func(b *testing.B) { newWorld(b, binary).takeBurst() })
	b.Run("idle", func(b *testing.B) { newWorld(b, binary, everything).sitIdle() })
	b.Run("hour", func(b *testing.B) {
		newWorld(b, binary, everything, unmetered, apptest.Settings{"IDLE_STOP_SECONDS": "1"}).passHour()
	})
}

// holdCrowd starts 2,000 runs, holds them, and ends them all at once. Its peaks cover all three stages.
func (w *world) holdCrowd() {
	const runs = 2000
	var (
		mu       sync.Mutex
		requests []time.Time
	)
	w.boat.Inject(boattest.Fault{Before: func(boattest.Call) {
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, time.Now())
	}})
	tasks, end := w.crowd(runs)
	time.Sleep(10 * time.Second)
	require.EqualValues(w.b, runs, w.number(`SELECT count(*) FROM threads WHERE phase = 'running'`))
	holding, _ := w.megabytes()
	report(w.b, holding, "holding-MB")
	close(end)
	for _, t := range tasks {
		w.when(t.answered)
	}
	w.settle()
	require.EqualValues(w.b, runs, w.number(`SELECT count(*) FROM turns WHERE turn ->> 'status' = 'finished'`))
	require.Len(w.b, w.boat.Runs(), runs)

	mu.Lock()
	defer mu.Unlock()
	busiest, first := 0, 0
	for last, at := range requests {
		for at.Sub(requests[first]) > time.Minute {
			first++
		}
		busiest = max(busiest, last-first+1)
	}
	_, peak := w.megabytes()
	atMost(w.b, 150, peak, "peak-MB")
	atMost(w.b, 8000, float64(busiest), "peak-requests/min")
}

// takeBurst sends 1,000 mentions, each a new thread and two events, as fast as they are acknowledged.
func (w *world) takeBurst() {
	const mentions, senders = 1000, 50
	w.boat.Set(func(o *boattest.Options) { o.BootTime = time.Hour })
	var (
		mu   sync.Mutex
		acks []time.Duration
	)
	send := func(i int) {
		for range mentions / senders {
			m := w.slack.Thread(fmt.Sprint("C", i)).Write(slacktest.Message{User: ann, Text: slacktest.Mention + " " + quick})
			for _, event := range w.slack.Events(m) {
				took := timed(func() { w.slack.Deliver(event) })
				mu.Lock()
				acks = append(acks, took)
				mu.Unlock()
			}
		}
	}
	sark, postgres := w.spent(func() { w.each(senders, send) })
	w.Await("a thread for every mention", func() bool { return w.number(`SELECT count(*) FROM threads`) == mentions })
	report(w.b, (sark+postgres)*1000/float64(len(acks)), "cpu-ms")
	report(w.b, percentile(acks, 50), "p50-ms")
	atMost(w.b, 100, percentile(acks, 99), "p99-ms")
}

// sitIdle leaves sark with one warm box and nothing to do.
func (w *world) sitIdle() {
	w.Ask("thread", quick)
	time.Sleep(2 * time.Second)
	const window = 15 * time.Second
	sark, postgres := w.spent(func() { time.Sleep(window) })
	atMost(w.b, 2, 100*sark/window.Seconds(), "%core")
	report(w.b, 100*postgres/window.Seconds(), "postgres-%core")
}

// passHour fits an hour at one turn a second into six rounds with no pauses. A round is 100 new Slack threads
// of six turns each, after which their boxes are archived and River's finished jobs are made ten minutes older.
func (w *world) passHour() {
	const rounds, threads, turns = 6, 100, 6
	var first holdings
	for round := range rounds {
		w.each(threads, func(i int) {
			thread := w.slack.Thread(fmt.Sprint("C", i))
			for range turns {
				w.when(w.mention(thread, script{}).answered)
			}
		})
		w.Await("every job to finish", func() bool { return w.number(`SELECT count(*) FROM river_job WHERE finalized_at IS NULL`) == 0 })
		w.exec(`UPDATE river_job SET finalized_at = finalized_at - interval '10 minutes'`)
		if round == 0 {
			first = w.holdings()
		}
	}
	last := w.holdings()
	require.EqualValues(w.b, rounds*threads*turns, w.number(`SELECT count(*) FROM turns WHERE ended_at IS NOT NULL`))
	for unit, before := range first {
		atMost(w.b, before, last[unit], unit)
	}
}

// holdings are what must not pile up, by unit.
type holdings map[string]float64

// holdings waits for River's next cleaning, which comes every 30 seconds. It leaves out the connections
// that are only being kept alive, whose number depends on how many calls happened to overlap.
func (w *world) holdings() holdings {
	w.Await("River to delete old jobs", func() bool { return w.number(`SELECT count(*) FROM river_job`) == 0 })
	w.boat.HangUp()
	w.slack.HangUp()
	goroutines := math.Inf(1)
	for range 10 { // The lowest count has none that was only passing.
		time.Sleep(100 * time.Millisecond)
		goroutines = min(goroutines, w.metric("go_goroutines"))
	}
	descriptors, err := w.proc().FileDescriptorsLen()
	require.NoError(w.b, err)
	return holdings{
		"goroutines": goroutines, "descriptors": float64(descriptors),
		"db-connections": float64(w.number(`SELECT count(*) FROM pg_stat_activity WHERE application_name = 'sark'`)),
		"river-rows": float64(w.number(`
			SELECT sum((xpath('//n/text()', query_to_xml('SELECT count(*) AS n FROM ' || tablename, false, false, '')))[1]::text::int)
			FROM pg_tables WHERE starts_with(tablename, 'river_')`)),
	}
}

func (w *world) metric(name string) (value float64) {
	_, series, _ := strings.Cut(w.scrape(), "\n"+name+" ")
	_, err := fmt.Sscan(series, &value)
	require.NoError(w.b, err)
	return value
}

func (w *world) scrape() string {
	return w.call(http.MethodGet, "/metrics", "", "Authorization", "Bearer "+w.Settings["METRICS_TOKEN"])
}

// call sends a request that must succeed.
func (w *world) call(method, path, body string, headers ...string) string {
	w.b.Helper()
	status, reply := w.Do(method, path, body, headers...)
	require.Less(w.b, status, http.StatusMultipleChoices, "%s %s: %s", method, path, reply)
	return reply
}
