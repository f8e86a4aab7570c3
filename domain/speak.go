package domain

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// SpendToolCall counts one tool call against the thread's rate. A minute's worth may come in a burst.
func (t *Thread) SpendToolCall(p Policy, now time.Time) error {
	clearAt := later(t.ToolsClearAt, now).Add(time.Minute / time.Duration(p.ToolCallsPerMinute))
	if wait := clearAt.Sub(now) - time.Minute; wait > 0 {
		return Errorf(TooMany, "Rate limit: this thread may make %d tool calls a minute. Try again in %s.",
			p.ToolCallsPerMinute, wait.Truncate(time.Second)+time.Second).After(wait)
	}
	t.ToolsClearAt = clearAt
	return nil
}

// Say adds a message from the agent.
func (t *Thread) Say(text string, detail MessageDetail, now time.Time) (Message, error) {
	said := text
	if file := detail.File; file != nil {
		if t.UploadBytes+file.Size > MaxThreadUploadBytes {
			return Message{}, Errorf(TooLarge, "This file would take the thread past its upload quota of %d MiB.", MaxThreadUploadBytes>>20)
		}
		t.UploadBytes += file.Size
		said = file.Name
	} else if err := checkPost(text); err != nil {
		return Message{}, err
	}
	m := Message{Kind: AgentMessage, Text: text, MessageDetail: detail}
	if t.handedOver() {
		m.Turn = t.Turn.Number
		t.Turn.Posts++
		t.Run.LastSaid = Digest(said)
	}
	return t.Add(m, now), nil
}

// Edit changes the text of one of the agent's own posts.
func (t *Thread) Edit(m Message, text string) error {
	if m.Kind != AgentMessage || m.File != nil {
		return ErrNotOwnMessage
	}
	if m.Question != nil { // Or a person's answer could be made to stand under a question that they never saw.
		return Errorf(Conflict, "A message with choices cannot be changed. Post a new one.")
	}
	if err := checkPost(text); err != nil {
		return err
	}
	if t.handedOver() {
		t.Run.LastSaid = Digest(text)
	}
	m.Text = text
	t.Revise(m)
	return nil
}

func checkPost(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return Errorf(Invalid, "The text is blank.")
	case len(text) > MaxPostBytes:
		return Errorf(TooLarge, "The text is over %d MiB. Upload it as a file.", MaxPostBytes>>20)
	}
	return nil
}

var emojiName = regexp.MustCompile(`^[a-z0-9_+'-]{1,100}(::skin-tone-[2-6])?$`)

// React puts an emoji on a person's message.
func (t *Thread) React(m Message, name string) error {
	name = strings.ToLower(strings.Trim(strings.TrimSpace(name), ":"))
	switch {
	case !emojiName.MatchString(name):
		return Errorf(Invalid, "Give the emoji by its name, such as white_check_mark.")
	case slices.Contains(m.Reactions, name):
		return nil
	case len(m.Reactions) >= MaxReactions:
		return Errorf(TooMany, "That message already has %d reactions.", MaxReactions)
	}
	m.Reactions = append(m.Reactions, name)
	t.Revise(m)
	return nil
}

// ErrNotOwnMessage refuses an edit of anything but the thread's own agent's posts.
var ErrNotOwnMessage = Errorf(NotFound, "That ts is not a message that this thread's agent posted. Use one that %s returned.", ToolPost)

// MessageTS is sark's id for a message. It names the thread too, so it means nothing in any other.
func MessageTS(thread, seq int64) string { return fmt.Sprintf("%d.%06d", thread, seq) }

// SeqOf returns the Seq that ts names in this thread.
func SeqOf(thread int64, ts string) (int64, bool) {
	_, digits, _ := strings.Cut(ts, ".")
	seq, err := strconv.ParseInt(digits, 10, 64)
	return seq, err == nil && MessageTS(thread, seq) == ts
}
