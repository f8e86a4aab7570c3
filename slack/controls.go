package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

const (
	// controlLife is how long a control is still wanted. It covers Slack's own retries.
	controlLife = 10 * time.Minute
	// lateness is more than our clock and Slack's differ by, and less than Slack waits before a late retry.
	lateness = 30 * time.Second
	// maxDMThreads is how many of a DM's newest threads a stop outside them reaches.
	maxDMThreads = 50
)

var errOldButton = domain.Errorf(domain.Conflict, "That button belongs to a turn that is over.")

// control deals with a click or a reaction. Neither ever makes a thread, except by forking one.
func (d *Door) control(ctx context.Context, r *request) error {
	if time.Since(r.madeAt()) > controlLife && r.Control.choice() == 0 { // A choice is a message, and none is lost.
		return nil
	}
	actor, err := d.client.actor(ctx, r.User)
	if domain.Passing(err) {
		return err
	}
	if err != nil || !d.config.Allowlist.Allows(actor, r.Channel) {
		if r.Item == "" {
			d.tell(ctx, r, refusal)
		}
		return err
	}
	t, err := d.locate(ctx, r)
	switch unknown := errors.Is(err, jobs.ErrNoThread); {
	case err == nil:
		r.place.ThreadTS = t.Slack.ThreadTS
		err = d.act(ctx, r, t, actor.Person)
	case unknown && r.Item == "":
		err = errOldButton
	case unknown && r.Control == controlStop:
		_, err = d.stop(ctx, r, nil) // Its first message may still be in the inbox.
	case unknown:
		return nil
	default:
		return err
	}
	if err != nil && !domain.Passing(err) && domain.CodeOf(err) != domain.Internal {
		d.tell(ctx, r, domain.Classify(err).Message)
		return nil
	}
	return err
}

// locate finds a control's thread. For a reaction, Slack is asked only if we never saw the message.
func (d *Door) locate(ctx context.Context, r *request) (t *domain.Thread, err error) {
	key, queue := r.Target.Thread, ""
	if r.Item != "" {
		key, queue, err = d.jobs.Locate(ctx, r.Channel, r.Item, messageKey(r.Channel, r.Item, true), messageKey(r.Channel, r.Item, false))
	}
	switch {
	case err != nil:
		return nil, err
	case key != 0 || r.Item == "":
		return d.jobs.SlackThread(ctx, key, r.Channel)
	}
	r.place.ThreadTS = cmp.Or(rootOf(queue), r.Item)
	if t, err = d.thread(ctx, r); queue != "" || !errors.Is(err, jobs.ErrNoThread) {
		return t, err
	}
	var reply struct {
		Messages []message `json:"messages"`
	}
	if err := d.client.read(ctx, "conversations.replies", url.Values{"channel": {r.Channel}, "ts": {r.Item}, "limit": {"1"}}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Messages) > 0 {
		r.place.ThreadTS = reply.Messages[0].root()
	}
	return d.thread(ctx, r)
}

// thread returns the one that serves the request's place.
func (d *Door) thread(ctx context.Context, r *request) (*domain.Thread, error) {
	t, err := d.jobs.Thread(ctx, r.place.ThreadID())
	if err == nil && t.Slack == nil { // An API caller has taken the id.
		return nil, jobs.ErrNoThread
	}
	return t, err
}

func (d *Door) act(ctx context.Context, r *request, t *domain.Thread, by domain.Person) error {
	if choice := r.Control.choice(); choice != 0 {
		_, err := d.jobs.Choose(ctx, t.Key, int64(r.Target.Turn), choice, by)
		return err
	}
	switch r.Control {
	case controlStop:
		stopped, err := d.stop(ctx, r, t)
		if err == nil && !stopped && r.Item == "" {
			return errOldButton
		}
		return err
	case controlWatch:
		link, err := d.jobs.Watch(ctx, t.ID)
		if err != nil {
			return err
		}
		if link.ReadOnly {
			text := "<" + escaper.Replace(link.URL) + "|Watch this thread live>. Whoever has this link can read the thread for an hour."
			return d.whisper(ctx, r, content{"This thread, live", []slackgo.Block{section(text, nil)}})
		}
		text := "<" + escaper.Replace(link.URL) + "|Open the sandbox's desktop>. Whoever has this link can control it."
		return d.whisper(ctx, r, content{"The sandbox's desktop", []slackgo.Block{section(text, nil)}})
	case controlEffort, controlRerun:
		if r.Control == controlEffort && r.Target.Effort == "" {
			return d.offerEfforts(ctx, r, t)
		}
		if t.Turn.OpenedAt.After(r.event.ReceivedAt) && r.Item != "" {
			return nil // The turn that it asked for has begun.
		}
		_, err := d.jobs.Rerun(ctx, t.ID, cmp.Or(r.Target.Turn, t.Turn.Number), r.Target.Effort, by)
		return err
	case controlFork:
		return d.fork(ctx, r, t, by)
	case controlArchive:
		if r.predates(t) {
			return nil
		}
		active, err := d.jobs.ArchiveAsOf(ctx, r.event, t.ID)
		if err == nil && active {
			d.tell(ctx, r, "Archiving the sandbox. The next message resumes it.")
		} else if err == nil {
			d.tell(ctx, r, "The sandbox is not running.")
		}
		return err
	}
	return nil
}

// madeAt is when the person acted, which for a retried event is long before it came.
func (r *request) madeAt() time.Time {
	if r.event.TS == "" {
		return r.event.ReceivedAt
	}
	return timeOf(r.event.TS)
}

// predates reports whether the request was made well before the thread's turn began, and so was not about it.
// After an outage, though, a turn begins long after the messages that the request was about.
func (r *request) predates(t *domain.Thread) bool {
	return t.Turn.OpenedAt.After(r.madeAt().Add(lateness)) && !t.AskedBefore(tsOf(r.madeAt()))
}

// stop stops t, which is nil if there is no such thread yet.
func (d *Door) stop(ctx context.Context, r *request, t *domain.Thread) (stopped bool, err error) {
	id, turn := r.place.ThreadID(), r.Target.Turn
	if t != nil {
		if id = t.ID; r.predates(t) || turn != 0 && (turn != t.Turn.Number || t.Run == nil) {
			return false, nil
		}
	}
	return d.jobs.Halt(ctx, r.event, queue(r.Channel, r.place.ThreadTS), id, turn)
}

// stopWord obeys a typed stop. Outside any thread in a DM, it can only mean the DM's threads.
func (d *Door) stopWord(ctx context.Context, r *request) error {
	t, err := d.thread(ctx, r)
	if err != nil && !errors.Is(err, jobs.ErrNoThread) {
		return err
	}
	stopped, err := d.stop(ctx, r, t)
	if m := r.Message; err == nil && isDM(r.Channel) && m.root() == m.TS {
		var threads []*domain.Thread
		threads, err = d.jobs.Threads(ctx, jobs.ThreadFilter{Prefix: domain.Place{Team: r.place.Team, Channel: r.Channel}.ThreadID(), Limit: maxDMThreads})
		for _, t := range threads {
			if t.Run != nil && !r.predates(t) {
				was, failure := d.jobs.StopAsOf(ctx, r.event, t.ID, t.Turn.Number)
				stopped, err = stopped || was, errors.Join(err, failure)
			}
		}
	}
	if err == nil && !stopped && t != nil {
		d.tell(ctx, r, "Nothing is running in this thread, so there was nothing to stop.")
	} else if err == nil && !stopped && r.Addressed {
		d.tell(ctx, r, "Nothing is running here. To stop a turn, say so in its thread.")
	}
	return err
}

func (d *Door) offerEfforts(ctx context.Context, r *request, t *domain.Thread) error {
	efforts := d.jobs.Efforts(ctx, t)
	switch {
	case len(efforts) == 0:
		return domain.Errorf(domain.Conflict, "This agent and model have no effort setting.")
	case t.Turn.Number == 0:
		return domain.Errorf(domain.Conflict, "This thread has no turn to re-run.")
	}
	const text = "Re-run the last turn with this effort:"
	menu := effortMenu(efforts, target{Thread: t.Key, Turn: t.Turn.Number})
	return d.whisper(ctx, r, content{text, []slackgo.Block{section(text, slackgo.NewAccessory(menu))}})
}

// fork opens the new Slack thread first, since its ts is part of the fork's id. A repeat finds that post.
func (d *Door) fork(ctx context.Context, r *request, t *domain.Thread, by domain.Person) error {
	if err := t.CanFork(); err != nil {
		return err
	}
	place, doubtAt := *t.Slack, time.Time{}
	if place.ThreadTS = ""; r.event.Attempts > 1 {
		doubtAt = time.Now()
	}
	post := domain.Post{
		Text: fmt.Sprintf("<@%s> forked [this thread](%s). Reply here to carry on with a copy of its sandbox.",
			by.ID, permalink(r.self, r.Channel, r.place.ThreadTS, r.place.ThreadTS)),
		Key: domain.Digest(r.event.Key + r.event.TS), Since: r.event.ReceivedAt,
	}
	ts, _, err := d.jobs.PostOnce(ctx, place, post, doubtAt)
	if err != nil {
		return err
	}
	place.Team, place.ThreadTS = r.place.Team, ts
	if _, err := d.jobs.Fork(ctx, jobs.Fork{ParentID: t.ID, ID: place.ThreadID(), Slack: &place, By: by}); err != nil {
		return err
	}
	d.tell(ctx, r, fmt.Sprintf("Forked to [a new thread](%s).", permalink(r.self, r.Channel, ts, ts)))
	return nil
}

func section(mrkdwn string, accessory *slackgo.Accessory) slackgo.Block {
	return slackgo.NewSectionBlock(slackgo.NewTextBlockObject(slackgo.MarkdownType, mrkdwn, false, true), nil, accessory)
}
