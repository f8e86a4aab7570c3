package slacktest

import (
	"maps"
	"strings"
	"time"
)

// Mention is how a message names the bot.
const Mention = "<@" + BotUser + ">"

// A Thread is a conversation as its people see it. A channel whose id starts with D is a DM with the bot.
type Thread struct {
	server *Server
	// TS is empty until the first message makes the thread.
	Channel, TS string
}

// Thread returns a thread that is yet to be started.
func (s *Server) Thread(channel string) *Thread { return &Thread{server: s, Channel: channel} }

// Threads returns a channel's threads, oldest first.
func (s *Server) Threads(channel string) (threads []*Thread) {
	s.locked(func() {
		for _, ts := range s.roots[channel] {
			threads = append(threads, &Thread{server: s, Channel: channel, TS: ts})
		}
	})
	return threads
}

// ID names the thread in sark's API.
func (t *Thread) ID() string { return Team + ":" + t.Channel + ":" + t.TS }

// Write puts a person's message in the thread, and tells the app nothing.
func (t *Thread) Write(m Message) Message {
	t.server.locked(func() {
		m.Channel, m.Thread = t.Channel, t.TS
		for _, f := range m.Files {
			t.server.store(f)
		}
		stored := m
		t.server.add(&stored)
		if m = stored; t.TS == "" {
			t.TS = m.TS
		}
	})
	return m
}

// Send writes a message and delivers its events.
func (t *Thread) Send(m Message) Message {
	m = t.Write(m)
	for _, event := range t.server.Events(m) {
		t.server.Deliver(event)
	}
	return m
}

// Say sends text, which is in Slack's own markup.
func (t *Thread) Say(user, text string) Message { return t.Send(Message{User: user, Text: text}) }

// Ask sends text with a mention of the bot.
func (t *Thread) Ask(user, text string) Message { return t.Say(user, Mention+" "+text) }

// Events returns what Slack sends for a message: for a mention in a channel, two events.
func (s *Server) Events(m Message) (events []Object) {
	s.locked(func() {
		if strings.Contains(m.Text, Mention) && !strings.HasPrefix(m.Channel, "D") {
			events = append(events, s.event("app_mention", &m))
		}
		events = append(events, s.event("message", &m))
	})
	return events
}

// Edit changes a person's message. If it mentions the bot, the mention is delivered again.
func (s *Server) Edit(m Message, text string) {
	var changed Object
	s.locked(func() {
		stored, now := s.messages[address{m.Channel, m.TS}], s.nextTS()
		previous, extra := s.view(stored, true), Object{"edited": Object{"user": m.User, "ts": now}}
		maps.Copy(extra, stored.Extra)
		stored.Text, stored.Extra, stored.Changed = text, extra, time.Now()
		m, changed = *stored, s.event("message", stored)
		maps.Copy(changed, Object{"subtype": "message_changed", "ts": now, "event_ts": now, "message": s.view(stored, true), "previous_message": previous})
		for _, field := range []string{"user", "text", "thread_ts", "edited"} {
			delete(changed, field)
		}
	})
	events := s.Events(m)
	for _, event := range append(events[:len(events)-1], changed) {
		s.Deliver(event)
	}
}

// React adds a person's emoji to a message.
func (s *Server) React(user, emoji string, m Message) {
	var event Object
	s.locked(func() { event = s.reaction(user, emoji, m) })
	s.Deliver(event)
}

// Click presses a button, or picks the menu option with this label, on m as it was when the caller got it.
// Slack never retries a click.
func (s *Server) Click(user string, m Message, actionID, option string) {
	var action Object
	walk(m.Blocks, func(o Object) {
		if o["action_id"] != actionID {
			return
		}
		if o["type"] == "button" {
			action = Object{"value": o["value"]}
		}
		walk(o["options"], func(choice Object) {
			if label, _ := choice["text"].(Object); label["text"] == option {
				action = Object{"selected_option": choice}
			}
		})
	})
	if action == nil {
		s.tb.Errorf("slacktest: no control %q %q on %s", actionID, option, encode(m.Blocks))
		return
	}
	payload := Object{"type": "block_actions", "user": Object{"id": user}, "channel": Object{"id": m.Channel}, "actions": []Object{action}}
	s.locked(func() {
		action["action_id"], action["action_ts"] = actionID, s.nextTS()
		lasting := s.messages[address{m.Channel, m.TS}] != nil
		payload["container"] = Object{"type": "message", "channel_id": m.Channel, "message_ts": m.TS, "is_ephemeral": !lasting}
		if lasting {
			payload["message"] = s.view(&m, true)
		}
	})
	if !s.attempt(payload, 0) {
		s.tb.Errorf("slacktest: a click on %q was not acknowledged", actionID)
	}
}

// Messages returns the thread as it stands, its root first.
func (t *Thread) Messages() []Message { return t.filter(func(*Message) bool { return true }) }

// Showing returns the bot's messages in the thread that now show words.
func (t *Thread) Showing(words string) []Message {
	return t.filter(func(m *Message) bool { return m.Bot && strings.Contains(m.Shown(), words) })
}

func (t *Thread) filter(keep func(*Message) bool) (found []Message) {
	t.server.locked(func() {
		for _, m := range t.server.threads[address{t.Channel, t.TS}] {
			if keep(m) {
				found = append(found, *m)
			}
		}
	})
	return found
}

// Current returns m as it stands now.
func (s *Server) Current(m Message) Message {
	s.locked(func() { m = *s.messages[address{m.Channel, m.TS}] })
	return m
}

// Ephemerals returns the private messages that a user has been shown in a channel.
func (s *Server) Ephemerals(channel, user string) (found []Message) {
	s.locked(func() {
		for _, m := range s.ephemerals[channel] {
			if m.User == user {
				found = append(found, *m)
			}
		}
	})
	return found
}
