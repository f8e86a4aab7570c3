package store

import (
	"context"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// A Census is the whole installation in numbers. Its waits are in seconds.
type Census struct {
	db.GetTotalsRow
	// Phases leaves out idle threads, since counting those would read them all.
	Phases map[domain.Phase]int64
	// QueueAges has, for each queue with a job that is due, how long the oldest has been.
	QueueAges map[string]float64
}

// Census takes one.
func (r Reader) Census(ctx context.Context) (Census, error) {
	totals, err := r.q.GetTotals(ctx)
	if err != nil {
		return Census{}, err
	}
	busy, err := r.q.CountBusyThreads(ctx)
	if err != nil {
		return Census{}, err
	}
	c := Census{GetTotalsRow: totals, Phases: map[domain.Phase]int64{}, QueueAges: map[string]float64{}}
	for _, row := range busy {
		c.Phases[domain.Phase(row.Phase)] = row.Threads
	}
	ages, err := r.q.ListQueueAges(ctx)
	for _, row := range ages {
		c.QueueAges[row.Queue] = row.Seconds
	}
	return c, err
}
