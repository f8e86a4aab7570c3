package store

import (
	"context"
	"time"

	"github.com/sark/sark/store/db"
)

// An Event is something that Slack has told us.
type Event struct {
	// Key is the same for every copy of the event.
	Key string
	// A Queue's events are worked one at a time, in the order of TS. An Urgent one waits for none.
	Queue, TS string
	Urgent    bool
	// Repeatable lets the same Key in again, once the last one is done and old enough.
	Repeatable bool
	// Delay puts the event's work off.
	Delay   time.Duration
	Payload []byte

	// These are set on an event that was claimed.
	ID         int64
	Attempts   int
	ReceivedAt time.Time
}

// AddEvents stores those of the events that are new. A Repeatable one is new again after repeatAfter.
func (s *Store) AddEvents(ctx context.Context, events []Event, repeatAfter time.Duration) error {
	q, now := db.New(s.express), time.Now()
	add, forget := db.InsertSlackEventsParams{Now: now}, db.ForgetSlackEventsParams{Before: now.Add(-repeatAfter)}
	for _, e := range events {
		add.Keys, add.Queues, add.Ts = append(add.Keys, e.Key), append(add.Queues, e.Queue), append(add.Ts, e.TS)
		add.Urgent, add.Payloads = append(add.Urgent, e.Urgent), append(add.Payloads, e.Payload)
		add.DueAt = append(add.DueAt, now.Add(e.Delay))
		if e.Repeatable {
			forget.Keys = append(forget.Keys, e.Key)
		}
	}
	if len(forget.Keys) > 0 {
		if err := q.ForgetSlackEvents(ctx, forget); err != nil {
			return err
		}
	}
	return q.InsertSlackEvents(ctx, add)
}

// A Claim asks for events to work on.
type Claim struct {
	Replica string
	// Working are the events that the replica has workers for. Any other of its own has lost its worker.
	Working    []int64
	DeadAfter  time.Duration
	Limit      int
	OnlyUrgent bool
}

// ClaimEvents takes events that are due, and that nobody is working on.
func (s *Store) ClaimEvents(ctx context.Context, c Claim) ([]Event, error) {
	rows, err := db.New(s.express).ClaimSlackEvents(ctx, db.ClaimSlackEventsParams{
		Replica: c.Replica, Now: time.Now(), Working: append([]int64{}, c.Working...), DeadAfter: c.DeadAfter.Seconds(),
		RowLimit: small(c.Limit), OnlyUrgent: c.OnlyUrgent,
	})
	return decodeAll(rows, err, func(row db.ClaimSlackEventsRow) (Event, error) {
		return Event{
			ID: row.ID, Key: row.Key, Queue: row.Queue, TS: row.Ts, Payload: row.Payload, Attempts: int(row.Attempts), ReceivedAt: row.ReceivedAt,
		}, nil
	})
}

// FinishEvent marks an event done.
func (s *Store) FinishEvent(ctx context.Context, id int64) error {
	_, err := s.q.FinishSlackEvent(ctx, id)
	return orMissing(err, nil)
}

// FinishEvent marks an event done along with its effect, and reports whether a stop has overtaken it.
func (tx *Tx) FinishEvent(ctx context.Context, id int64) (overtaken bool, err error) {
	tx.willWrite()
	overtaken, err = tx.q.FinishSlackEvent(ctx, id)
	return overtaken, orMissing(err, nil)
}

// DeferEvent gives an event back, to be tried again at a later time.
func (s *Store) DeferEvent(ctx context.Context, id int64, at time.Time) error {
	return s.q.DeferSlackEvent(ctx, db.DeferSlackEventParams{ID: id, DueAt: at})
}

// OvertakeEvents has a stop overtake all that was said before it in a queue, even what has yet to arrive.
// It reports whether anything was waiting.
func (s *Store) OvertakeEvents(ctx context.Context, stop Event, queue string) (bool, error) {
	n, err := s.q.StopSlackEvents(ctx, db.StopSlackEventsParams{ID: stop.ID, Queue: queue, Ts: stop.TS})
	return n > 1, err
}

// EventQueue returns the queue of an event with one of these keys, or "".
func (r Reader) EventQueue(ctx context.Context, keys ...string) (string, error) {
	queue, err := r.q.GetSlackEventQueue(ctx, keys)
	return queue, orMissing(err, nil)
}

// LastEventTime is when the newest event came, or the zero time.
func (r Reader) LastEventTime(ctx context.Context) (time.Time, error) {
	at, err := r.q.GetLastSlackEventTime(ctx)
	return at, orMissing(err, nil)
}

// DeleteEvents removes the events that came before a time.
func (s *Store) DeleteEvents(ctx context.Context, before time.Time) error {
	for {
		if n, err := s.q.DeleteOldSlackEvents(ctx, before); n == 0 || err != nil {
			return err
		}
	}
}
