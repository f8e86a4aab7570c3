package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// A Heard is a message from Slack that the agent may see.
type Heard struct {
	Place   domain.Place
	Message domain.Message
	// Asks is set if an allowed person addressed the bot, and MayAsk if they addressed nobody.
	Asks, MayAsk bool
}

var errOvertaken = errors.New("a stop overtook the message")

// Hear stores a Slack message, once, as a request or as context, and finishes its event in the same
// transaction. Only a message that Asks makes a thread.
func (s *Service) Hear(ctx context.Context, e *Event, h Heard) error {
	id, m := h.Place.ThreadID(), h.Message
	lock := byID(id)
	if h.Asks {
		lock = func(ctx context.Context, tx *store.Tx) (*domain.Thread, error) {
			return tx.LockOrCreate(ctx, id, domain.NewState(time.Now()))
		}
	}
	_, err := s.update(ctx, lock, func(c *change) error {
		overtaken, err := c.tx.FinishEvent(c.ctx, e.ID)
		if err != nil {
			return err
		}
		m.Key = askKey(m.SlackTS)
		if _, repeat, err := c.earlier(m.Key); err != nil || repeat {
			return err
		}
		switch {
		case !h.Asks && (!h.MayAsk || !c.t.OneToOne(m)):
			return c.overhear(m)
		case overtaken:
			return errOvertaken
		}
		if err := s.Profiles.CheckMove(c.t, &h.Place); err != nil {
			return err
		}
		if err := c.t.AnswerAt(&h.Place, false); err != nil {
			return err
		}
		var profile string
		profile, m.Text = s.Profiles.Cut(m.Text)
		if refusal := c.t.ChooseProfile(s.Profiles, profile); refusal != nil {
			c.t.Notify("That message was not run. "+domain.Classify(refusal).Message, c.now)
			return nil
		}
		if _, err = c.t.Accept(m, "", c.now); errors.Is(err, domain.ErrQueueFull) {
			c.t.Notify(domain.ErrQueueFull.Message, c.now)
			return nil
		}
		c.t.Arrived(m, e.ReceivedAt, c.now)
		c.t.Status.Mark(m.SlackTS).Event = e.ID
		return err
	})
	switch {
	case err == nil:
		e.Payload = nil
	case errors.Is(err, errOvertaken), errors.Is(err, ErrNoThread):
		return nil
	}
	return err
}

// Context has keys of its own, since an edit can turn it into a request.
func askKey(ts string) string     { return "slack ask " + ts }
func contextKey(ts string) string { return "slack context " + ts }

func (c *change) overhear(m domain.Message) error {
	if m.SlackTS >= c.t.Talk.Since && m.SlackTS < c.t.Talk.Until { // Only this part of a history can hold requests.
		if _, asked, err := c.earlier(askKey(m.SlackTS)); err != nil || asked {
			return err
		}
	}
	m.Key = contextKey(m.SlackTS)
	_, repeat, err := c.earlier(m.Key)
	if err == nil && !repeat {
		c.t.Overhear(m, c.now)
	}
	return err
}

// Halt is Stop for a stop that came from Slack, which also overtakes the earlier messages in a queue of events.
func (s *Service) Halt(ctx context.Context, e *Event, queue, id string, turn int) (stopped bool, err error) {
	overtook, err := s.Store.OvertakeEvents(ctx, *e, queue)
	if err != nil {
		return false, err
	}
	if stopped, err = s.StopAsOf(ctx, e, id, turn); errors.Is(err, ErrNoThread) {
		err = nil
	}
	return stopped || overtook, err
}

// StopAsOf is Stop for an event, which may be worked late or twice. It spares what was asked after it.
func (s *Service) StopAsOf(ctx context.Context, e *Event, id string, turn int) (stopped bool, err error) {
	_, err = s.update(ctx, byID(id), func(c *change) (err error) {
		stopped, _, err = c.stopAsOf(e, turn)
		return err
	})
	return stopped, err
}

var errAskedSince = domain.Errorf(domain.Conflict, "The sandbox was not archived, because a newer message needs it.")

// ArchiveAsOf is Archive for an event, as StopAsOf is Stop.
func (s *Service) ArchiveAsOf(ctx context.Context, e *Event, id string) (active bool, err error) {
	var spared bool
	_, err = s.update(ctx, byID(id), func(c *change) (err error) {
		_, spared, err = c.stopAsOf(e, 0)
		active = !spared && c.t.AskArchive()
		return err
	})
	if err == nil && spared {
		err = errAskedSince
	}
	return active, err
}

func (c *change) stopAsOf(e *Event, turn int) (stopped, spared bool, err error) {
	t := c.t
	switch later := t.Status.AskedAfter(e.TS, e.ID); {
	case t.Turn.Source != t.Turn.Number && t.Turn.OpenedAt.After(e.ReceivedAt): // It was re-run since.
	case later == 0:
		stopped, err = c.stop(turn)
		return stopped, false, err
	case later > t.Turn.Number && t.Run != nil && (turn == 0 || turn == t.Turn.Number):
		t.Abort("", c.now)
	}
	return true, true, nil
}

// Locate says where a Slack message is, as far as our own rows know: the thread that posted it, or else
// the queue of an event with one of these keys.
func (s *Service) Locate(ctx context.Context, channel, ts string, keys ...string) (thread int64, queue string, err error) {
	if thread, err = s.Store.PostThread(ctx, channel, ts); thread == 0 && err == nil {
		queue, err = s.Store.EventQueue(ctx, keys...)
	}
	return thread, queue, err
}

// SlackThread returns a thread by its key, if it is still answered in this channel.
func (s *Service) SlackThread(ctx context.Context, key int64, channel string) (*domain.Thread, error) {
	t, err := s.Store.Thread(ctx, key)
	if err == nil && (t.Deleted || t.Slack == nil || t.Slack.Channel != channel) {
		return nil, ErrNoThread
	}
	return t, err
}

// LastHeard is when Slack's newest event came, or the zero time.
func (s *Service) LastHeard(ctx context.Context) (time.Time, error) {
	return s.Store.LastEventTime(ctx)
}
