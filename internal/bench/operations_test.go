package bench

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/proctest"
)

// image is what Docker sandboxes are made from. Without one, they are not measured.
var image = os.Getenv("BENCH_IMAGE")

const few, many = 100, 100_000

// An operation is something that a person or an agent waits for.
type operation struct {
	name string
	on   reach
	// prepare is called once for each world, and what it returns for each sample.
	prepare func(w *world) sampler
}

// A sampler does an operation once, and returns how long the part that counts took.
type sampler func() time.Duration

// A reach says where an operation is worth measuring.
type reach int

const (
	// onBoat is for what no sandbox takes part in.
	onBoat reach = 1 << iota
	selfHosted
	everywhere = onBoat | selfHosted
)

// simply is the preparation of an operation that needs none.
func simply(do func(w *world)) func(*world) sampler {
	return func(w *world) sampler { return func() time.Duration { return timed(func() { do(w) }) } }
}

// A column is a world in which operations are measured.
type column struct {
	unit string
	is   reach
	*world
}

// BenchmarkOperations times everything that can be asked of sark: on Boat with few threads stored and with
// many, and on the other backends.
func BenchmarkOperations(b *testing.B) {
	binary := proctest.Build(b)
	columns := []column{
		{"ms/100-threads", onBoat, newWorld(b, binary, everything, unmetered)},
		{"ms/100k-threads", onBoat, newWorld(b, binary, everything, unmetered)},
		{"ms/bubblewrap", selfHosted, newSelfHosted(b, binary, apptest.Settings{"BOX_BACKEND": "bwrap"})},
	}
	if image != "" {
		settings := apptest.Settings{"BOX_BACKEND": "docker", "BOX_IMAGE": image, "DOCKER_HOST": os.Getenv("DOCKER_HOST")}
		columns = append(columns, column{"ms/docker", selfHosted, newSelfHosted(b, binary, settings)})
	}
	columns[0].fill(few)
	columns[1].fill(many)
	for _, c := range columns {
		c.furnish()
	}
	for _, group := range []struct {
		name       string
		operations []operation
	}{
		{"lists", lists}, {"sweeps", sweeps}, {"pages", pages}, {"api", routes}, {"tools", tools}, {"slack", controls}, {"commands", commands},
	} {
		b.Run(group.name, func(b *testing.B) {
			for _, op := range group.operations {
				b.Run(op.name, func(b *testing.B) { op.measure(b, columns) })
			}
		})
	}
	b.Run("bulk", func(b *testing.B) { bulk(b, columns[1].world) })
}

// measure samples the columns in turn, so that a busy spell of the machine falls on all of them alike.
func (op operation) measure(b *testing.B, columns []column) {
	const fewest, most, enough = 5, 51, 300 * time.Millisecond
	samplers, samples := make([]sampler, len(columns)), make([][]time.Duration, len(columns))
	for i, c := range columns {
		if op.on&c.is != 0 {
			samplers[i] = op.prepare(c.within(b))
			samplers[i]() // Opens connections, and prepares statements.
		}
	}
	for n, began := 0, time.Now(); n < fewest || n < most && time.Since(began) < enough; n++ {
		for i, sample := range samplers {
			if sample != nil {
				samples[i] = append(samples[i], sample())
			}
		}
	}
	for i, c := range columns {
		if samples[i] != nil {
			report(b, percentile(samples[i], 50), c.unit)
		}
	}
	if op.on&onBoat != 0 {
		report(b, percentile(samples[1], 50)/percentile(samples[0], 50), "ratio")
	}
}

// newSelfHosted runs the shell agent. Its sandboxes would outlive sark, so they are destroyed at the end.
func newSelfHosted(b *testing.B, binary string, backend apptest.Settings) *world {
	w := newWorld(b, binary, everything, unmetered, backend, apptest.Settings{"BOX_PROVIDER": "shell"})
	b.Cleanup(func() {
		for page := w.list(""); len(page.Threads) > 0; page = w.list("") {
			for _, t := range page.Threads {
				w.call(http.MethodDelete, "/api/threads/"+t.ThreadId, "")
			}
		}
		w.Await("every sandbox to be destroyed", func() bool {
			var threads int
			w.sark("prune", "--older-than", "1s")
			return w.db.QueryRow(context.Background(), `SELECT count(*) FROM threads`).Scan(&threads) == nil && threads == 0
		})
	})
	return w
}

// bulk times what an operator does to many threads at once.
func bulk(b *testing.B, large *world) {
	b.Run("resume-1000", func(b *testing.B) {
		w := large.within(b)
		w.sark("pause")
		w.each(20, func(int) {
			for range 50 {
				w.Say(fresh("waiting-"), endless)
			}
		})
		report(b, timed(func() { w.sark("resume") }).Seconds(), "s")
		w.Await("their runs", func() bool { return w.number(`SELECT count(*) FROM threads WHERE run_id IS NOT NULL`) >= 1000 })
	})
	b.Run("prune-dry-run-100k", func(b *testing.B) {
		report(b, timed(func() { large.within(b).sark("prune", "--older-than", "1h", "--dry-run") }).Seconds(), "s")
	})
	b.Run("prune-10k", func(b *testing.B) {
		w, count := large.within(b), `SELECT count(*) FROM threads`
		before := w.number(count)
		report(b, timed(func() { w.sark("prune", "--older-than", fmt.Sprint((60+many-10_000)*60, "s")) }).Seconds(), "s")
		require.InDelta(b, 10_000, before-w.number(count), 100)
	})
}
