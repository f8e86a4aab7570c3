package domain

import (
	"math/rand/v2"
	"time"
)

// A Thread is one conversation, with its box and its turns. Its methods are the transitions of the state
// machine. They are called under the thread's row lock, and note in Changes what else must be written.
type Thread struct {
	// Key identifies the row for good. ID is the callers' name for it, and is free again after a delete.
	Key       int64
	ID        string
	Deleted   bool
	CreatedAt time.Time
	State
	Changes Changes
}

// State is the part of a thread that is stored as JSON. Its tags, and those of its fields' types, are a
// storage format.
type State struct {
	// Slack is where the thread's messages are delivered. Without it they are only stored.
	Slack *Place `json:"slack,omitempty"`
	// Profile names the thread's profile, from its first message on.
	Profile string `json:"profile,omitempty"`
	// Branch is the one that the thread may push, and PullRequests are the links that it has been given.
	Branch       string   `json:"branch,omitempty"`
	PullRequests []string `json:"pullRequests,omitempty"`
	// Epoch is in every token for this thread. Changing it retires them all.
	Epoch int64 `json:"epoch"`
	// Seq counts changes to the transcript. It gives messages and turns their Seq and Rev.
	Seq          int64 `json:"seq,omitempty"`
	MessageCount int   `json:"messageCount,omitempty"`
	UploadBytes  int64 `json:"uploadBytes,omitempty"`

	Inbox Inbox `json:"inbox,omitzero"`
	// Turn is the newest turn. Run is set while that turn is unfinished.
	Turn Turn `json:"turn,omitzero"`
	Run  *Run `json:"run,omitempty"`
	Box  Box  `json:"box,omitzero"`
	// Origin is the thread that this one was forked from. Loan is set while forks wait for this one's files.
	Origin Origin `json:"origin,omitzero"`
	Loan   *Loan  `json:"loan,omitempty"`
	// Interrupting is true until the box has taken an interrupt. That names no run, so no other may start.
	Interrupting bool `json:"interrupting,omitempty"`
	// Paused is whether the installation was paused at the thread's last change.
	Paused bool `json:"paused,omitempty"`

	// These three are for a Slack thread alone.
	Talk   Talk   `json:"talk,omitzero"`
	Outbox Outbox `json:"outbox,omitzero"`
	Status Status `json:"status,omitzero"`
	// Repairs wait for the status lane, oldest first.
	Repairs []Repair `json:"repairs,omitempty"`

	Lanes     [LaneCount]Lane `json:"lanes"`
	LastError string          `json:"lastError,omitempty"`
	// ActiveAt is when a person last spoke, or a turn last ended.
	ActiveAt time.Time `json:"activeAt"`
	// ToolsClearAt is when the agent's allowance of tool calls will be whole again.
	ToolsClearAt time.Time `json:"toolsClearAt,omitzero"`
}

// Changes are the rows that transitions have asked for since the thread was loaded.
type Changes struct {
	Added, Revised []Message
	Turns          []Turn
}

// A Policy is what the settings say to the state machine.
type Policy struct {
	IdleStop time.Duration
	RunCap   time.Duration
	// Registrar identifies what a box is registered with: the token secret, the address and the agent.
	// When it changes, each box is registered afresh.
	Registrar          string
	ToolCallsPerMinute int
}

// NewState is the state of a thread that nobody has written to yet.
func NewState(now time.Time) State {
	return State{Epoch: newEpoch(), Branch: newBranch(), ActiveAt: now}
}

// newEpoch is random so that no epoch comes back, even in a database that was restored or made anew.
func newEpoch() int64 { return rand.Int64() } //nolint:gosec // An epoch must be unique, not secret.

// Add appends m to the transcript, and returns it with its Seq.
func (t *Thread) Add(m Message, now time.Time) Message {
	t.Seq++
	m.Seq, m.Rev = t.Seq, t.Seq
	if m.CreatedAt.IsZero() {
		m.CreatedAt = now
	}
	if m.Kind != StepMessage {
		t.MessageCount++
	}
	t.owe(m)
	t.Changes.Added = append(t.Changes.Added, m)
	return m
}

// Revise stores a changed copy of a message that is already in the transcript.
func (t *Thread) Revise(m Message) {
	t.Seq++
	m.Rev = t.Seq
	t.owe(m)
	t.Changes.Revised = append(t.Changes.Revised, m)
}

// Notify tells the thread something in sark's own voice.
func (t *Thread) Notify(text string, now time.Time) {
	t.Add(Message{Kind: NoticeMessage, Turn: t.openTurn(), Text: text}, now)
}

// openTurn is the number of the unfinished turn, or 0.
func (t *Thread) openTurn() int {
	if t.Run == nil {
		return 0
	}
	return t.Turn.Number
}

// Delete ends the thread: its tokens stop working, and its box is archived. Call Stop first.
func (t *Thread) Delete() {
	t.Deleted = true
	t.Epoch = newEpoch()
	t.AskArchive()
}

// A Phase is what a thread is doing, in the API's words.
type Phase string

// The phases of a thread.
const (
	Idle          Phase = "idle"
	WaitingSlot   Phase = "waiting_slot"
	StartingBox   Phase = "starting_box"
	WaitingBox    Phase = "waiting_box"
	Bootstrapping Phase = "bootstrapping"
	RunningTurn   Phase = "running"
	Paused        Phase = "paused"
)

// Phases lists them all.
var Phases = []Phase{Idle, Paused, WaitingSlot, StartingBox, WaitingBox, Bootstrapping, RunningTurn}

// Phase sums up the thread's state.
func (t *Thread) Phase() Phase {
	switch {
	case !t.needsBox():
		return Idle
	case t.handedOver():
		return RunningTurn
	case t.held():
		return Paused
	case t.Box.State == BoxQueued:
		return WaitingSlot
	case t.Lanes[StepLane].Retry.Reason != "":
		return WaitingBox
	case t.Box.State == BoxStarting:
		return StartingBox
	case t.Box.State != BoxUp || t.Interrupting:
		return WaitingBox
	case t.at(StageFetching) || t.at(StageReady) && t.Box.Token.Epoch == t.Epoch:
		return RunningTurn
	default:
		return Bootstrapping
	}
}

// Delay says why the thread is waiting, when that is for something out of the ordinary.
func (t *Thread) Delay() string {
	if t.held() {
		return pausedDelay
	}
	if t.Box.State == BoxQueued {
		return "Waiting for a free sandbox."
	}
	return t.Lanes[StepLane].Retry.Reason
}

// AnswerAt has the thread answered in a Slack thread, or with memory insists that it is in none. A thread
// never moves, since its agent's token is a licence to post in one place.
func (t *Thread) AnswerAt(place *Place, memory bool) error {
	switch at := t.Slack; {
	case at != nil && (memory || place != nil && (place.Channel != at.Channel || place.ThreadTS != at.ThreadTS)):
		return Errorf(Conflict, "This thread is answered in Slack, at %s in %s. Use another thread id, or delete this one.", at.ThreadTS, at.Channel)
	case at == nil && place != nil && t.Seq > 0:
		return Errorf(Conflict, "This thread was started without Slack. Use another thread id, or delete this one.")
	case at == nil:
		t.Slack = place
	}
	return nil
}
