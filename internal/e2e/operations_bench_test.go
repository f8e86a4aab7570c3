package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

// BenchmarkOperations times an operator's commands with 100,000 threads stored.
func BenchmarkOperations(b *testing.B) {
	const stored, waiting = 100_000, 1000
	for b.Loop() {
		s := apptest.Start(b, apptest.OnBoat(boattest.New(b, boattest.Options{}), apptest.Settings{"METRICS_TOKEN": metricsToken}))
		seedOldThreads(b, s, stored-1)
		execSQL(b, s, "VACUUM ANALYZE")
		timed := func(unit string, times int, do func()) {
			began := time.Now()
			for range times {
				do()
			}
			b.ReportMetric(time.Since(began).Seconds()*1000/float64(times), unit)
		}
		timed("ms/scrape", 20, func() { require.InDelta(b, stored, scrape(b, s)[`sark_threads{phase="idle"}`], 0) })
		for unit, dryRun := range []bool{true, false} {
			timed([]string{"ms/dry-run", "ms/prune"}[unit], 1, func() {
				ids, _, _ := pruneAll(b, s, dryRun)
				require.Len(b, ids, stored)
			})
		}
		for i := range waiting {
			s.Say(fmt.Sprint("waiting-", i), "hello")
		}
		timed("ms/resume", 1, func() { s.Do(http.MethodPost, "/api/resume", "") })
		s.Stop()
	}
}
