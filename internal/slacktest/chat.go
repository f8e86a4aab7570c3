package slacktest

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Message is what a channel shows: a person's message, or the bot's post, upload or ephemeral.
type Message struct {
	// Thread is the root's ts. A top-level message is its own root.
	Channel, Thread, TS string
	// User is the sender, or the reader of an ephemeral.
	User     string
	Bot      bool
	Text     string
	Blocks   []any
	Metadata Object
	Files    []*File
	// Reactions are the bot's.
	Reactions []string
	Broadcast bool
	// Unfurls is set if the post left link or media previews on, or an edit had a link that Slack may fetch.
	Unfurls         bool
	Posted, Changed time.Time
	// Extra holds further fields of a person's message, such as attachments.
	Extra Object
}

// Shown is the text that a reader sees: that of the blocks if there are any.
func (m Message) Shown() string {
	if len(m.Blocks) == 0 {
		return m.Text
	}
	var shown strings.Builder
	for _, block := range m.Blocks {
		walk(block, func(o Object) { shown.WriteString(str(o["text"])) })
		shown.WriteByte('\n')
	}
	return strings.TrimSuffix(shown.String(), "\n")
}

var groupPing = regexp.MustCompile(`<!(channel|here|everyone|group|subteam\^)`)

// Pings reports whether the message could notify a group of people.
func (m Message) Pings() bool {
	pings := groupPing.MatchString(m.Text)
	walk(m.Blocks, func(o Object) {
		text := str(o["text"])
		bare := strings.Contains(text, "@here") || strings.Contains(text, "@channel") || strings.Contains(text, "@everyone")
		pings = pings || o["type"] != "plain_text" && groupPing.MatchString(text) || o["type"] == "mrkdwn" && o["verbatim"] != true && bare
	})
	return pings
}

// Actions lists the action ids of the message's buttons and menus.
func (m Message) Actions() (ids []string) {
	walk(m.Blocks, func(o Object) {
		if id := str(o["action_id"]); id != "" {
			ids = append(ids, id)
		}
	})
	return ids
}

// add gives m its ts and shows it. The caller holds the lock.
func (s *Server) add(m *Message) {
	m.TS, m.Posted, m.Changed = s.nextTS(), time.Now(), time.Now()
	if m.Thread == "" {
		m.Thread = m.TS
		s.roots[m.Channel] = append(s.roots[m.Channel], m.TS)
	}
	root := address{m.Channel, m.Thread}
	s.messages[address{m.Channel, m.TS}], s.threads[root] = m, append(s.threads[root], m)
	if m.Bot && !s.options.NoEcho {
		echo := s.event("message", m)
		s.spawn(func() { s.attempt(callback(echo), 0) })
	}
}

// view is m as the API shows it. In an event, a file from a shared channel is a stub.
func (s *Server) view(m *Message, inEvent bool) Object {
	view := Object{"type": "message", "ts": m.TS, "user": m.User, "text": m.Text}
	if m.Thread != m.TS {
		view["thread_ts"] = m.Thread
	}
	if m.Bot {
		view["bot_id"] = BotID
	}
	if m.Blocks != nil {
		view["blocks"] = m.Blocks
	}
	if m.Metadata != nil {
		view["metadata"] = Object{"event_type": m.Metadata["event_type"]}
	}
	var files []Object
	for _, f := range m.Files {
		files = append(files, s.fileView(f, inEvent && f.Stub))
		view["files"], view["subtype"] = files, "file_share"
	}
	if m.Broadcast {
		view["subtype"] = "thread_broadcast"
	}
	maps.Copy(view, m.Extra)
	return view
}

func (s *Server) postMessage(c Call) (Object, string) {
	m, code := content(c)
	if code != "" {
		return nil, code
	}
	// Slack puts a reply to a reply under the root, and a reply to nothing in the channel.
	m.Thread = cmp.Or(s.messages[address{m.Channel, m.Thread}], &Message{}).Thread
	s.add(m)
	return Object{"channel": m.Channel, "ts": m.TS}, ""
}

// postEphemeral accepts a message for a thread that has no replies, but nobody sees it.
func (s *Server) postEphemeral(c Call) (Object, string) {
	m, code := content(c)
	if code != "" {
		return nil, code
	}
	m.TS, m.User = s.nextTS(), c.Args["user"]
	if m.Thread == "" || len(s.threads[address{m.Channel, m.Thread}]) > 1 {
		s.ephemerals[m.Channel] = append(s.ephemerals[m.Channel], m)
	}
	return Object{"message_ts": m.TS}, ""
}

func (s *Server) update(c Call) (Object, string) {
	m := s.messages[address{c.Channel(), c.Args["ts"]}]
	next, code := content(c)
	switch {
	case m == nil:
		return nil, "message_not_found"
	case !m.Bot:
		return nil, "cant_update_message"
	case code != "":
		return nil, code
	case len(next.Text) > 4000:
		return nil, "msg_too_long"
	}
	m.Text, m.Blocks, m.Changed = next.Text, next.Blocks, time.Now()
	m.Unfurls = m.Unfurls || len(next.Fetchable()) > 0
	if next.Metadata != nil {
		m.Metadata = next.Metadata
	}
	return Object{"channel": m.Channel, "ts": m.TS}, ""
}

func (s *Server) delete(c Call) (Object, string) {
	m := s.messages[address{c.Channel(), c.Args["ts"]}]
	if m == nil || !m.Bot {
		return nil, "message_not_found"
	}
	root := address{m.Channel, m.Thread}
	s.threads[root] = slices.DeleteFunc(s.threads[root], func(other *Message) bool { return other == m })
	delete(s.messages, address{m.Channel, m.TS})
	return Object{"channel": m.Channel, "ts": m.TS}, ""
}

var emojiName = regexp.MustCompile(`^[a-z0-9_+'-]+(::skin-tone-[2-6])?$`)

func (s *Server) addReaction(c Call) (Object, string) {
	m, name := s.messages[address{c.Channel(), c.Args["timestamp"]}], c.Args["name"]
	switch {
	case m == nil:
		return nil, "message_not_found"
	case !emojiName.MatchString(name):
		return nil, "invalid_name"
	case slices.Contains(m.Reactions, name):
		return nil, "already_reacted"
	case len(m.Reactions) >= 23:
		return nil, "too_many_reactions"
	}
	m.Reactions = append(slices.Clone(m.Reactions), name)
	if !s.options.NoEcho {
		echo := s.reaction(BotUser, name, *m)
		s.spawn(func() { s.attempt(callback(echo), 0) })
	}
	return Object{}, ""
}

func (s *Server) removeReaction(c Call) (Object, string) {
	m, name := s.messages[address{c.Channel(), c.Args["timestamp"]}], c.Args["name"]
	if m == nil {
		return nil, "message_not_found"
	}
	if !slices.Contains(m.Reactions, name) {
		return nil, "no_reaction"
	}
	m.Reactions = slices.DeleteFunc(slices.Clone(m.Reactions), func(other string) bool { return other == name })
	return Object{}, ""
}

// content reads the message that a call carries, and holds it to Slack's sizes.
func content(c Call) (*Message, string) {
	m := &Message{
		Channel: c.Channel(), Thread: c.Args["thread_ts"], User: BotUser, Bot: true, Text: c.Args["text"], Broadcast: c.flag("reply_broadcast"),
		Unfurls: c.Args["unfurl_links"] != "false" || c.Args["unfurl_media"] != "false",
	}
	if json.Unmarshal([]byte(cmp.Or(c.Args["blocks"], "null")), &m.Blocks) != nil || len(m.Blocks) > 50 {
		return nil, "invalid_blocks"
	}
	if json.Unmarshal([]byte(cmp.Or(c.Args["metadata"], "null")), &m.Metadata) != nil {
		return nil, "invalid_metadata_format"
	}
	if markdown := c.Args["markdown_text"]; markdown != "" {
		if m.Text != "" || m.Blocks != nil {
			return nil, "markdown_text_conflict"
		}
		m.Blocks = []any{Object{"type": "markdown", "text": markdown}}
	}
	markdown, valid := 0, true
	walk(m.Blocks, func(o Object) {
		valid = valid && validElement(o)
		if o["type"] == "markdown" {
			markdown += utf8.RuneCountInString(str(o["text"]))
		}
	})
	switch {
	case m.Channel == "":
		return nil, "channel_not_found"
	case !valid:
		return nil, "invalid_blocks"
	case markdown > 12000:
		return nil, "msg_blocks_too_long"
	case utf8.RuneCountInString(m.Text) > 40000:
		return nil, "msg_too_long"
	case strings.TrimSpace(m.Text) == "" && len(m.Blocks) == 0:
		return nil, "no_text"
	}
	return m, ""
}

func validElement(o Object) bool {
	fits := func(v any, limit int) bool {
		if text, ok := v.(Object); ok {
			v = text["text"]
		}
		return utf8.RuneCountInString(str(v)) <= limit
	}
	elements, _ := o["elements"].([]any)
	options, _ := o["options"].([]any)
	switch o["type"] {
	case "mrkdwn", "plain_text":
		return str(o["text"]) != "" && fits(o, 3000)
	case "markdown", "text":
		return str(o["text"]) != ""
	case "button":
		return fits(o["text"], 75) && fits(o["value"], 2000) && fits(o["url"], 3000)
	case "actions":
		return len(elements) > 0 && len(elements) <= 25
	case "context":
		return len(elements) > 0 && len(elements) <= 10
	case "static_select":
		return len(options) > 0 && len(options) <= 100
	case nil: // a menu's option, or a confirm dialog
		if o["value"] != nil {
			return fits(o["text"], 75) && fits(o["value"], 150)
		}
		return fits(o["title"], 100) && fits(o["text"], 300) && fits(o["confirm"], 30) && fits(o["deny"], 30)
	}
	return true
}
