package chaos

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A result is what one part did and found.
type result struct {
	part                    string
	took                    time.Duration
	messages, threads, runs int
	counts                  tally
	notes                   string
}

// report prints the Markdown that docs/faults.md has under Results.
func report(results []result) {
	results = slices.DeleteFunc(results, func(r result) bool { return r.part == "" })
	var out strings.Builder
	row := func(name string, cell func(result) any) {
		out.WriteString("| " + name + " |")
		for _, r := range results {
			fmt.Fprintf(&out, " %v |", cell(r))
		}
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "\nSeed %d, %d cores, %s/%s, %s.\n\n", *seed, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	row("Count", func(r result) any { return r.part })
	row("---", func(result) any { return "--:" })
	row("messages", func(r result) any { return r.messages })
	row("threads", func(r result) any { return r.threads })
	row("runs", func(r result) any { return r.runs })
	row("seconds", func(r result) any { return int(r.took.Seconds()) })
	for _, count := range counted {
		row(count, func(r result) any { return len(r.counts[count]) })
	}
	for _, r := range results {
		out.WriteString("\n" + r.notes)
	}
	_, _ = fmt.Fprintln(os.Stdout, out.String())
}
