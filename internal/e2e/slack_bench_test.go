package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

// BenchmarkSlackBurst times the acknowledgements of 1,000 mentions, each a new thread and two events, sent
// over 50 connections as fast as they are acknowledged. The doubles share the process.
func BenchmarkSlackBurst(b *testing.B) {
	const mentions, senders = 1000, 50
	w := newSlackWorld(b, apptest.Settings{"MAX_ACTIVE_BOXES": "100000", "MAX_ACTIVE_BOXES_PER_USER": "100000", "BOX_REQUESTS_PER_MINUTE": "10000000"})
	w.boat.Set(func(o *boattest.Options) { o.BootTime = time.Hour })
	var mu sync.Mutex
	var acks []time.Duration
	for b.Loop() {
		var sending sync.WaitGroup
		for i := range senders {
			sending.Go(func() {
				for range mentions / senders {
					m := w.slack.Thread(fmt.Sprint("C", i)).Write(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-a"})
					for _, event := range w.slack.Events(m) {
						began := time.Now()
						w.slack.Deliver(event)
						mu.Lock()
						acks = append(acks, time.Since(began))
						mu.Unlock()
					}
				}
			})
		}
		sending.Wait()
		w.drained()
	}
	slices.Sort(acks)
	b.ReportMetric(acks[len(acks)/2].Seconds()*1000, "ack-p50-ms")
	b.ReportMetric(acks[len(acks)*99/100].Seconds()*1000, "ack-p99-ms")
}
