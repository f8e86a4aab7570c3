package slack

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

const (
	// slackRetries is about how long Slack goes on trying to deliver an event.
	slackRetries = 5 * time.Minute
	// A thread is live for so long after it was active, and a missed message is wanted for as long.
	liveFor = 24 * time.Hour
	// After the first few reads, catching up keeps a pace that leaves some of the history budget to new turns.
	catchUpBurst, catchUpPace = 20, 2 * time.Second
	threadPage                = 100
)

// noteGap stores the task of catching up on what was said since the last event, if that is over minGap ago.
// It must come before any new event is stored, which would hide the gap.
func (d *Door) noteGap(ctx context.Context, minGap time.Duration) error {
	last, err := d.jobs.LastHeard(ctx)
	if err != nil || time.Since(last) < minGap {
		return err
	}
	key := "gap " + tsOf(time.Now())
	return d.store(jobs.Event{Key: key, Queue: key}, task{Gap: &last})()
}

// catchUp has every thread read that was live when a gap began, newest first. Their channels and the
// allowed ones are read too, for what would have started a thread.
func (d *Door) catchUp(ctx context.Context, r *request) error {
	began, oldest := *r.Gap, r.event.ReceivedAt.Add(-liveFor)
	since := tsOf(oldest)
	if began.IsZero() {
		began = r.event.ReceivedAt
	} else {
		// Events come in no strict order, so some from before the last one may be missing too.
		since = max(since, tsOf(began.Add(-slackRetries)))
	}
	var threads []task
	channels, inSlack := slices.Clone(d.config.Allowlist.Channels), true
	for filter, more := (jobs.ThreadFilter{Slack: &inSlack, Limit: threadPage}), true; more; {
		page, err := d.jobs.Threads(ctx, filter)
		if err != nil {
			return err
		}
		page = slices.DeleteFunc(page, func(t *domain.Thread) bool { return began.Sub(t.ActiveAt) > liveFor })
		for _, t := range page {
			filter.BeforeAt, filter.BeforeKey = t.ActiveAt, t.Key
			if t.ID == t.Slack.ThreadID() { // Any other is an API caller's, and takes nothing from Slack.
				missed := max(since, t.Talk.Since, tsOf(t.CreatedAt.Add(-lateness)))
				threads, channels = append(threads, task{Channel: t.Slack.Channel, Root: t.Slack.ThreadTS, Missed: missed}), append(channels, t.Slack.Channel)
			}
		}
		more = len(page) == threadPage
	}
	var roots []task
	if !r.Gap.IsZero() { // What was said before sark first ran was not said to it.
		slices.Sort(channels)
		for _, channel := range slices.Compact(channels) {
			roots = append(roots, task{Channel: channel, Missed: since})
		}
	}
	return errors.Join(d.storeReads(r, threads), d.storeReads(r, roots))
}

// storeReads spreads out reads that share a budget.
func (d *Door) storeReads(r *request, reads []task) error {
	stored := make([]func() error, len(reads))
	for i, read := range reads {
		e := jobs.Event{Key: join(" ", "missed", read.Channel, read.Root)}
		if i < catchUpBurst {
			e.Key += " " + r.event.Key
		} else {
			// One that an earlier gap left waiting covers this gap too, so a flapping socket builds no backlog.
			e.Repeatable, e.Delay = true, time.Duration(i+1-catchUpBurst)*catchUpPace
		}
		e.Queue = e.Key
		stored[i] = d.store(e, read)
	}
	return waitAll(stored)
}

// readMissed passes a thread's or a channel's messages through the same intake as events, which drops
// those it has had.
func (d *Door) readMissed(ctx context.Context, r *request) error {
	var messages []*message
	if err := d.client.each(ctx, r.place, r.Missed, "", func(m *message) { messages = append(messages, m) }); err != nil {
		return err
	}
	if r.Unserved && slices.ContainsFunc(messages, func(m *message) bool { return m.User == r.self.UserID }) {
		return nil // It was answered, and then deleted or lost to a restore.
	}
	var stored []func() error
	for _, m := range inOrder(messages) {
		if r.Root != "" || m.ThreadTS != m.TS {
			stored = append(stored, d.storeMessage(r.Channel, m, r.self.UserID, false))
			continue
		}
		if !m.addresses(r.self.UserID, r.Channel) {
			continue
		}
		// It has replies, which may add to it or call it off, so they come in together.
		place := domain.Place{Team: r.place.Team, Channel: r.Channel, ThreadTS: m.TS}
		if _, err := d.jobs.Thread(ctx, place.ThreadID()); errors.Is(err, jobs.ErrNoThread) {
			key := join(" ", "unserved", r.Channel, m.TS)
			stored = append(stored, d.store(jobs.Event{Key: key, Queue: key}, task{Channel: r.Channel, Root: m.TS, Missed: r.Missed, Unserved: true}))
		} else if err != nil {
			return err
		}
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
