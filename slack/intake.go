package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// A payload is what Slack sends over HTTP or a socket: an event, a click or a challenge.
type payload struct {
	Type           string `json:"type"`
	Challenge      string `json:"challenge"`
	Authorizations []struct {
		User  string `json:"user_id"`
		IsBot bool   `json:"is_bot"`
	} `json:"authorizations"`
	Event struct {
		message
		Type     string `json:"type"`
		Channel  string `json:"channel"`
		EventTS  string `json:"event_ts"`
		Reaction string `json:"reaction"`
		Item     struct {
			Channel string `json:"channel"`
			TS      string `json:"ts"`
		} `json:"item"`
	} `json:"event"`

	User      struct{ ID string } `json:"user"`
	Channel   struct{ ID string } `json:"channel"`
	Container struct {
		Channel string `json:"channel_id"`
	} `json:"container"`
	Actions []struct {
		ID       control                `json:"action_id"`
		TS       string                 `json:"action_ts"`
		Value    string                 `json:"value"`
		Selected struct{ Value string } `json:"selected_option"`
	} `json:"actions"`
}

// A task is what the inbox keeps of a payload: a message, a control, or something to catch up on.
type task struct {
	Channel string `json:"channel"`

	Message *message `json:"message,omitempty"`
	// Addressed is set for a mention or a DM.
	Addressed bool `json:"addressed,omitempty"`

	Control control `json:"control,omitempty"`
	User    string  `json:"user,omitempty"`
	Target  target  `json:"target,omitzero"`
	// Item is the message that a reaction is on.
	Item string `json:"item,omitempty"`

	// Gap is when the last event came before some may have been missed, or the zero time if none ever did.
	Gap *time.Time `json:"gap,omitempty"`
	// Missed is the ts after which to read the thread that starts at Root, or with no Root, the channel.
	Root   string `json:"root,omitempty"`
	Missed string `json:"missed,omitempty"`
	// Unserved is set if sark has no such thread.
	Unserved bool `json:"unserved,omitempty"`
}

// intake hands a payload to the inbox, in the order of the calls. The function that it returns waits until
// the payload is safe to acknowledge.
func (d *Door) intake(ctx context.Context, p *payload) (stored func() error) {
	switch e := &p.Event; {
	case p.Type == "block_actions" && len(p.Actions) > 0:
		action, channel := p.Actions[0], cmp.Or(p.Channel.ID, p.Container.Channel)
		if on, ok := parseTarget(cmp.Or(action.Value, action.Selected.Value)); ok {
			// The key leaves out the click's own time, so that a double click is a repeat.
			key := join(" ", "click", channel, p.User.ID, string(action.ID), on.String())
			return d.store(jobs.Event{Key: key, Queue: key, TS: second(action.TS), Urgent: action.ID == controlStop, Repeatable: true},
				task{Channel: channel, Control: action.ID, User: p.User.ID, Target: on})
		}
	case e.Type == "reaction_added" && e.Item.TS != "":
		action := reactionControls[e.Reaction]
		if action != "" && d.config.Allowlist.Names(e.User, e.Item.Channel) {
			key := join(" ", "reaction", e.Item.Channel, e.Item.TS, e.User, e.Reaction, e.EventTS)
			return d.store(jobs.Event{Key: key, Queue: key, TS: second(e.EventTS), Urgent: action == controlStop},
				task{Channel: e.Item.Channel, Control: action, User: e.User, Item: e.Item.TS})
		}
	case e.Type == "app_mention" || e.Type == "message":
		self, err := d.botUser(ctx, p)
		if err != nil {
			return func() error { return err }
		}
		return d.storeMessage(e.Channel, &e.message, self, e.Type == "app_mention")
	}
	return ignored
}

// second is all of a control's timestamp that can be compared with a message's. The rest may be a counter.
func second(ts string) string {
	whole, _, _ := strings.Cut(ts, ".")
	return whole
}

func ignored() error { return nil }

// botUser prefers the payload's word, so that storing an event needs no call to Slack.
func (d *Door) botUser(ctx context.Context, p *payload) (string, error) {
	if len(p.Authorizations) > 0 && p.Authorizations[0].IsBot {
		return p.Authorizations[0].User, nil
	}
	self, err := d.client.identity(ctx)
	if err != nil {
		return "", err
	}
	return self.UserID, nil
}

func (d *Door) storeMessage(channel string, m *message, self string, mention bool) (stored func() error) {
	addressed := mention && !m.fromBot() || m.addresses(self, channel)
	if channel == "" || m.TS == "" || !m.spoken() || m.User == self || !addressed && m.root() == m.TS {
		return ignored
	}
	t := task{Channel: channel, Message: m, Addressed: addressed}
	if !m.fromBot() && len(m.Files)+len(m.Attachments) == 0 && isStop(m.Text, self) {
		t.Control = controlStop
	}
	event := jobs.Event{Key: messageKey(channel, m.TS, addressed), Queue: queue(channel, m.root()), TS: m.TS, Urgent: t.Control != ""}
	return d.store(event, t)
}

// messageKey is the same for every event about a message, except that an edit which adds a mention is news.
func messageKey(channel, ts string, addressed bool) string {
	if addressed {
		return "ask " + channel + " " + ts
	}
	return "say " + channel + " " + ts
}

func queue(channel, root string) string { return channel + ":" + root }

func rootOf(queue string) string { return queue[strings.LastIndexByte(queue, ':')+1:] }

func (d *Door) store(event jobs.Event, t task) (stored func() error) {
	var err error
	if event.Payload, err = json.Marshal(t); err != nil {
		return func() error { return err }
	}
	// One that Postgres would refuse must not fail the others in its batch.
	if domain.CheckKey("An event's key", event.Key+event.Queue+event.TS) != nil {
		return ignored
	}
	return d.inbox.Add(event)
}
