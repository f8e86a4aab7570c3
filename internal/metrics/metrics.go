// Package metrics shows sark to Prometheus. Every label's values are a fixed list. docs/operations.md
// describes the series.
package metrics

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// Metrics is a jobs.Observer that counts what one replica does.
type Metrics struct {
	registry                              *prometheus.Registry
	steps                                 *prometheus.HistogramVec
	stepFailures, turns, deliveryFailures *prometheus.CounterVec
	turnWait, turnRun                     prometheus.Histogram
	takeovers                             prometheus.Counter
}

// Values of the delivery failures' label.
const (
	retried = "retried"
	refused = "refused"
)

// New returns counters at zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 120, 600, 3600}}
	}
	m := &Metrics{
		registry:         registry,
		steps:            with.NewHistogramVec(seconds("sark_step_duration_seconds", "How long calls to sandboxes and Slack took."), []string{"step"}),
		stepFailures:     counters("sark_step_failures_total", "Those calls that failed.", "step", "code"),
		turns:            counters("sark_turns_total", "Turns that ended.", "outcome"),
		deliveryFailures: counters("sark_delivery_failures_total", "Posts, edits, statuses and files that Slack did not take.", "outcome"),
		turnWait:         with.NewHistogram(seconds("sark_turn_wait_seconds", "From a turn's opening until the agent had it.")),
		turnRun:          with.NewHistogram(seconds("sark_turn_run_seconds", "From then until the turn ended.")),
		takeovers:        with.NewCounter(prometheus.CounterOpts{Name: "sark_takeovers_total", Help: "Jobs that were replaced after losing their worker."}),
	}
	// A series that appears with its first event shows no increase, and so raises no alert.
	for _, status := range []domain.TurnStatus{domain.TurnFinished, domain.TurnFailed, domain.TurnInterrupted} {
		m.turns.WithLabelValues(string(status))
	}
	m.deliveryFailures.WithLabelValues(retried)
	m.deliveryFailures.WithLabelValues(refused)
	return m
}

// Handler serves the counters, and gauges that it reads from the service at each scrape. dataDir is the
// folder that holds the sandboxes, or "". Call it once.
func (m *Metrics) Handler(service *jobs.Service, dataDir string) http.Handler {
	m.registry.MustRegister(gauges{service, dataDir})
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		// The counters matter most when the database is away.
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(service.Logger.Handler(), slog.LevelWarn),
		MaxRequestsInFlight: 4,
	})
}

// StepEnded implements jobs.Observer.
func (m *Metrics) StepEnded(step domain.Action, took time.Duration, code domain.Code) {
	m.steps.WithLabelValues(string(step)).Observe(took.Seconds())
	if code == "" {
		return
	}
	m.stepFailures.WithLabelValues(string(step), string(code)).Inc()
	switch {
	case step != domain.DoDeliver && step != domain.DoShowStatus:
	case code == domain.Unavailable || code == domain.Unsure || code == domain.Internal:
		m.deliveryFailures.WithLabelValues(retried).Inc()
	default:
		m.deliveryFailures.WithLabelValues(refused).Inc()
	}
}

// TurnEnded implements jobs.Observer.
func (m *Metrics) TurnEnded(turn domain.Turn) {
	m.turns.WithLabelValues(string(turn.Status)).Inc()
	if !turn.StartedAt.IsZero() {
		m.turnWait.Observe(turn.StartedAt.Sub(turn.OpenedAt).Seconds())
		m.turnRun.Observe(turn.EndedAt.Sub(turn.StartedAt).Seconds())
	}
}

// TookOver implements jobs.Observer.
func (m *Metrics) TookOver() { m.takeovers.Inc() }

// FileRefused implements jobs.Observer.
func (m *Metrics) FileRefused() { m.deliveryFailures.WithLabelValues(refused).Inc() }
