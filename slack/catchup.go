package slack

import (
	"context"
	"errors"
	"time"

	"github.com/sark/sark/jobs"
)

const (
	// slackRetries is about how long Slack goes on trying to deliver an event.
	slackRetries = 5 * time.Minute
	// Catching up covers so many threads, if they were active within liveFor.
	maxCatchUp, liveFor = 100, 24 * time.Hour
	// After the first few, it keeps a pace that leaves some of the history budget to new turns.
	catchUpBurst, catchUpPace = 20, 2 * time.Second
)

// catchUp has live threads read for what was said since the last event, if that is over minGap ago.
func (d *Door) catchUp(ctx context.Context, minGap time.Duration) error {
	last, err := d.jobs.LastHeard(ctx)
	if err != nil || time.Since(last) < minGap {
		return err
	}
	inSlack, now := true, time.Now()
	threads, err := d.jobs.Threads(ctx, jobs.ThreadFilter{Slack: &inSlack, Limit: maxCatchUp})
	// Events come in no strict order, so some from before the last one may be missing too.
	since := tsOf(now.Add(-min(now.Sub(last), liveFor) - slackRetries))
	var stored []func() error
	for i, t := range threads {
		if now.Sub(t.ActiveAt) > liveFor {
			break
		}
		if t.ID != t.Slack.ThreadID() {
			continue // It is an API caller's, and takes nothing from Slack.
		}
		key := join(" ", "missed", t.Slack.Channel, t.Slack.ThreadTS, tsOf(now))
		stored = append(stored, d.store(
			jobs.Event{Key: key, Queue: key, Delay: time.Duration(max(i-catchUpBurst, 0)) * catchUpPace},
			task{Channel: t.Slack.Channel, Root: t.Slack.ThreadTS, Missed: max(since, t.Talk.Since, tsOf(t.CreatedAt.Add(-lateness)))}))
	}
	return errors.Join(err, waitAll(stored))
}

// readMissed passes a thread's messages through the same intake as events, which drops those it has had.
func (d *Door) readMissed(ctx context.Context, r *request) error {
	var messages []*message
	if err := d.client.each(ctx, r.place, r.Missed, "", func(m *message) { messages = append(messages, m) }); err != nil {
		return err
	}
	var stored []func() error
	for _, m := range inOrder(messages) {
		stored = append(stored, d.storeMessage(r.Channel, m, r.self.UserID, false))
	}
	return waitAll(stored)
}

func waitAll(stored []func() error) (err error) {
	for _, wait := range stored {
		if failure := wait(); err == nil {
			err = failure
		}
	}
	return err
}
