package domain

import "time"

// An Inbox tracks the messages that no turn has taken yet.
type Inbox struct {
	Queued int `json:"queued,omitempty"`
	// Drained is the Seq up to which user messages have left the queue.
	Drained int64 `json:"drained,omitempty"`
	// Told is the Seq up to which the agent has seen the thread.
	Told int64 `json:"told,omitempty"`
	// Sender wrote the first queued message. Last is the Seq of the newest.
	Sender Person `json:"sender,omitzero"`
	Last   int64  `json:"last,omitempty"`
	// Effort is the newest that a queued message asked for.
	Effort string `json:"effort,omitempty"`
	// Fetch is true when the next turn needs something from the network before it can start.
	Fetch bool `json:"fetch,omitempty"`
}

// ErrQueueFull refuses a message when MaxQueued are waiting.
var ErrQueueFull = Errorf(TooMany, "This thread already has %d messages waiting. Send this one again when the agent has caught up.", MaxQueued)

// Accept queues a user's message, and returns it with the number of the turn that will take it.
func (t *Thread) Accept(m Message, effort string, now time.Time) (Message, error) {
	in := &t.Inbox
	if in.Queued >= MaxQueued {
		return Message{}, ErrQueueFull
	}
	m.Kind, m.Turn = UserMessage, t.Turn.Number+1
	if t.at(StagePending) {
		m.Turn = t.Turn.Number
	}
	m = t.Add(m, now)
	t.heard(m)
	if in.Queued == 0 {
		in.Sender = m.Sender
	}
	if effort != "" {
		in.Effort = effort
	}
	_, long := Cut(m.Text, MaxPromptChars)
	in.Fetch = in.Fetch || long || len(m.Attachments) > 0
	in.Queued++
	in.Last = m.Seq
	t.ActiveAt = now
	return m, nil
}

// Drain moves every queued message into the pending turn.
func (t *Thread) Drain() {
	turn, in := &t.Turn, t.Inbox
	turn.From, turn.To, turn.ContextFrom = in.Drained, t.Seq, in.Told
	turn.Trigger, turn.Effort, turn.Fetch = in.Last, in.Effort, in.Fetch || t.Talk.Unread || t.Talk.Files > in.Told
	t.clearInbox()
	t.prepare()
	t.saveTurn()
}

// Drop marks a message that Stop cleared. One whose own turn was stopped can still be re-run with it.
func (t *Thread) Drop(m Message) {
	m.Dropped = true
	if m.Turn > t.Turn.Number {
		m.Turn = 0
	}
	t.Revise(m)
}

func (t *Thread) clearInbox() {
	t.Inbox = Inbox{Drained: t.Seq, Told: t.Inbox.Told}
}

// prepare sends a drained turn to the first stage that it needs.
func (t *Thread) prepare() {
	t.Run.Stage = StageReady
	if t.Turn.Fetch {
		t.Run.Stage = StageFetching
	}
}

// Fetched notes that the turn's attachments and context are in place, and reports whether that turn still
// wanted them.
func (t *Thread) Fetched(turn int) bool {
	wanted := t.Turn.Number == turn && t.at(StageFetching)
	if wanted {
		t.Run.Stage = StageReady
	}
	return wanted
}
