// Package chaos breaks three replicas of the built binary, and all that they talk to, while people use them.
// It then counts the damage from what the doubles of Boat and Slack saw. docs/faults.md is its manual.
package chaos

import (
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/sark/sark/internal/proctest"
)

var (
	full = flag.Bool("full", false, "run at full size, one part at a time")
	seed = flag.Uint64("seed", 1, "decides what people do, and the faults")
)

// sized picks the value for this size of run.
func sized[T any](short, whole T) T {
	if *full {
		return whole
	}
	return short
}

func TestChaos(t *testing.T) {
	binary, idle := proctest.Build(t), sized("2", "5")
	parts := []struct {
		name        string
		run         func(*lab)
		idleSeconds string
	}{
		{"crashes", crashes, idle},
		{"storm", storm, idle},
		{"late", late, "10"}, // A late prompt must find its box still running.
		{"recovery", recovery, idle},
	}
	results := make([]result, len(parts))
	run := func(i int) {
		t.Run(parts[i].name, func(t *testing.T) {
			began, l := time.Now(), newLab(t, binary, parts[i].idleSeconds)
			parts[i].run(l)
			results[i] = l.judge()
			results[i].part, results[i].took = parts[i].name, time.Since(began)
		})
	}
	// In a short run the first part takes as long as the rest, and goes beside them.
	var first sync.WaitGroup
	if first.Go(func() { run(0) }); *full {
		first.Wait()
	}
	for i := 1; i < len(parts); i++ {
		run(i)
	}
	first.Wait()
	report(results)
}
