package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/jobs"
)

// censusTimeout is well within the 10 seconds that Prometheus waits by default.
const censusTimeout = 4 * time.Second

// gauges describe the whole installation, so every replica gives the same.
type gauges struct {
	service *jobs.Service
	dataDir string
}

// Describe sends nothing, which leaves the series to Collect.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	if g.dataDir != "" {
		if free, err := selfhost.FreeBytes(g.dataDir); err == nil {
			gauge("sark_disk_free_bytes", "Free space on the data folder's disk.", float64(free), nil)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), censusTimeout)
	defer cancel()
	c, err := g.service.Census(ctx)
	gauge("sark_database_up", "Whether the database answered this scrape.", oneIf(err == nil), nil)
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	gauge("sark_paused", "Whether new turns are paused.", oneIf(c.Paused), nil)
	gauge("sark_replicas", "Live replicas.", float64(g.service.Replicas()), nil)
	gauge("sark_active_boxes", "Sandboxes that count against the cap.", float64(c.ActiveBoxes), nil)
	gauge("sark_max_active_boxes", "That cap.", float64(g.service.Caps.Total), nil)
	gauge("sark_pruned_boxes", "Pruned threads' sandboxes that are still to be destroyed.", float64(c.PrunedBoxes), nil)
	for phase, n := range c.Phases {
		gauge("sark_threads", "Threads in each phase but idle.", float64(n), prometheus.Labels{"phase": string(phase)})
	}
	c.QueueAges["slots"], c.QueueAges["slack-events"] = c.SlotWait, c.SlackWait
	for queue, age := range c.QueueAges {
		gauge("sark_queue_age_seconds", "How long the oldest item in each queue has been due.", max(age, 0), prometheus.Labels{"queue": queue})
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
