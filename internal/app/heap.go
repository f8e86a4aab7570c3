package app

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// heapFloor is the heap size under which the collector is not worth running. sark's live heap is a few
// megabytes, and the MCP SDK allocates a third of one for each call, so by default it would run all the time.
const heapFloor = 28 << 20

// keepHeapFloor sets GOGC to whatever puts the next collection at heapFloor, and to the default above that.
func keepHeapFloor(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	// Go's own minimum heap is 4 MiB at GOGC=100, and grows with it.
	const maxPercent = 100 * heapFloor / (4 << 20)
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	defer debug.SetGCPercent(100)
	for last := 0; ctx.Err() == nil; {
		metrics.Read(samples)
		live := float64(samples[0].Value.Uint64())
		roots := float64(samples[1].Value.Uint64() + samples[2].Value.Uint64())
		if percent := int(min(max(100*(heapFloor-live)/(live+roots+1), 100), maxPercent)); percent != last {
			debug.SetGCPercent(percent)
			last = percent
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
