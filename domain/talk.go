package domain

import (
	"fmt"
	"strings"
	"time"
)

// A Talk is what a Slack thread knows of the people in it.
type Talk struct {
	// Since is the ts of the first message to the bot, and Opener its sender.
	Since  string `json:"since,omitempty"`
	Opener string `json:"opener,omitempty"`
	// Crowded is true once anyone else has talked to the bot.
	Crowded bool `json:"crowded,omitempty"`
	// Unread is true until what was said before Since, or Until if that is set, has been read from Slack.
	// Tried is the last turn to try.
	Unread bool   `json:"unread,omitempty"`
	Until  string `json:"until,omitempty"`
	Tried  int    `json:"tried,omitempty"`
	// Files is the Seq of the newest context message with attachments.
	Files int64 `json:"files,omitempty"`
}

// OneToOne reports whether m is for the bot without saying so: its sender alone has been talking to it.
func (t *Thread) OneToOne(m Message) bool {
	talk := t.Talk
	return !talk.Crowded && talk.Opener != "" && talk.Opener == m.Sender.ID && m.SlackTS > talk.Since
}

// heard notes a user message that the thread has accepted.
func (t *Thread) heard(m Message) {
	talk := &t.Talk
	if t.Slack == nil || m.SlackTS == "" {
		return
	}
	mark := t.Status.Mark(m.SlackTS)
	mark.Turn, mark.Dropped = m.Turn, false
	if talk.Since == "" {
		talk.Since, talk.Unread = m.SlackTS, m.SlackTS != t.Slack.ThreadTS
	}
	if talk.Opener == "" {
		talk.Opener = m.Sender.ID
	}
	talk.Crowded = talk.Crowded || talk.Opener != m.Sender.ID
}

// lateMention is longer than Slack takes to deliver an event, and shorter than it waits to retry one.
const lateMention = 10 * time.Second

// Arrived notes when an accepted message reached sark. If it began the thread and came late, as a retry or
// an edit does, the replies that overtook it found no thread to join. So they are read with the history.
func (t *Thread) Arrived(m Message, at, now time.Time) {
	if t.Talk.Since == m.SlackTS && at.Sub(m.CreatedAt) > lateMention {
		t.Talk.Unread, t.Talk.Until = true, fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/1000)
	}
}

// Overhear adds a message that was not for the agent. Its next turn sees it, with its files.
func (t *Thread) Overhear(m Message, now time.Time) {
	m.Kind = ContextMessage
	if m = t.Add(m, now); len(m.Attachments) > 0 {
		t.Talk.Files = m.Seq
	}
}

// NeedsHistory reports whether the unfinished turn should read the Slack thread before it starts.
func (t *Thread) NeedsHistory() bool { return t.Talk.Unread && t.Talk.Tried != t.Turn.Number }

// HistoryRead widens the turn to take in the history that was just overheard. If that was not all of it,
// the thread is told, and the next turn tries again where that may help.
func (t *Thread) HistoryRead(err error, now time.Time) {
	t.Talk.Unread, t.Talk.Tried, t.Turn.To = false, t.Turn.Number, t.Seq
	if err != nil {
		failure := Classify(err)
		t.Talk.Unread = failure.Passing()
		t.Notify("This thread's earlier messages could not all be read, so the agent starts without some of them. "+failure.Message, now)
	}
	t.saveTurn()
}

// Attached stores messages whose attachments were fetched, and tells the thread of those that were not.
func (t *Thread) Attached(messages []Message, now time.Time) {
	var problems strings.Builder
	for _, m := range messages {
		t.Revise(m)
		for _, a := range m.Attachments {
			if a.Problem != "" {
				problems.WriteString("\n- `" + strings.ReplaceAll(a.Name, "`", "'") + "`: " + a.Problem)
			}
		}
	}
	if problems.Len() > 0 {
		t.Notify("The agent starts without these files, which could not be read:"+problems.String(), now)
	}
}
