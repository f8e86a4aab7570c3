package domain

import (
	"cmp"
	"time"
)

// A TurnStatus is how a turn stands.
type TurnStatus string

// A turn is queued until the agent has it, and ends in one of the last three.
const (
	TurnQueued      TurnStatus = "queued"
	TurnRunning     TurnStatus = "running"
	TurnFinished    TurnStatus = "finished"
	TurnFailed      TurnStatus = "failed"
	TurnInterrupted TurnStatus = "interrupted"
)

// Over reports whether a turn with this status has ended.
func (s TurnStatus) Over() bool { return s != TurnQueued && s != TurnRunning }

// A Turn is one run of the agent, over the messages that were queued when it began.
type Turn struct {
	// Number counts a thread's turns from 1.
	Number int        `json:"number"`
	Rev    int64      `json:"rev"`
	Status TurnStatus `json:"status"`
	// Source is the turn whose messages this one runs: its own Number, unless it is a re-run.
	Source    int    `json:"source"`
	Requester Person `json:"requester,omitzero"`
	Effort    string `json:"effort,omitempty"`

	// The turn's messages have a Seq above From and up to To, and Trigger is the newest of them.
	// What the agent has not yet seen of the thread starts above ContextFrom.
	From        int64 `json:"from,omitempty"`
	To          int64 `json:"to,omitempty"`
	Trigger     int64 `json:"trigger,omitempty"`
	ContextFrom int64 `json:"contextFrom,omitempty"`
	Fetch       bool  `json:"fetch,omitempty"`

	// Phase and Delay are the thread's, while the turn is unfinished. Activity is the latest tool call.
	Phase    Phase  `json:"phase,omitempty"`
	Delay    string `json:"delay,omitempty"`
	Activity string `json:"activity,omitempty"`
	Error    string `json:"error,omitempty"`
	// RunID is the backend's name for the run.
	RunID     string    `json:"runId,omitempty"`
	ToolCalls int       `json:"toolCalls,omitempty"`
	Posts     int       `json:"posts,omitempty"`
	OpenedAt  time.Time `json:"openedAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`

	Receipt Receipt `json:"receipt,omitzero"`
}

// Runs reports whether m is one of the turn's own messages.
func (turn Turn) Runs(m Message) bool { return m.Kind == UserMessage && m.Turn == turn.Source }

// Follows reports whether m belongs in the turn's history.
func (turn Turn) Follows(m Message) bool {
	return !m.Dropped && (m.Kind != UserMessage || m.Turn < turn.Source)
}

// OpenTurn starts a turn for the queued messages. More may join it until Drain.
func (t *Thread) OpenTurn(now time.Time) {
	n := t.Turn.Number + 1
	t.begin(Turn{Number: n, Source: n, Requester: t.Inbox.Sender, Trigger: t.Inbox.Last}, now)
}

// Rerun starts a turn with the last one's messages. A non-zero turn must be that last one, so that a
// second click does nothing. An empty effort keeps the last one's.
func (t *Thread) Rerun(turn int, effort string, by Person, now time.Time) error {
	last := t.Turn
	switch {
	case last.Number == 0:
		return Errorf(Conflict, "This thread has no turn to re-run.")
	case t.Run != nil:
		return Errorf(Conflict, "A turn is under way. Stop it, or wait for it to end.")
	case turn != 0 && turn != last.Number:
		return Errorf(Conflict, "Only the newest turn can be re-run.")
	}
	t.begin(Turn{
		Number: last.Number + 1, Source: last.Source, Requester: cmp.Or(by, last.Requester), Effort: cmp.Or(effort, last.Effort),
		From: last.From, To: last.To, Trigger: last.Trigger, ContextFrom: last.ContextFrom, Fetch: last.Fetch,
	}, now)
	t.Status.passMarks(last.Number, t.Turn.Number)
	t.prepare()
	return nil
}

func (t *Thread) begin(turn Turn, now time.Time) {
	turn.Status, turn.OpenedAt = TurnQueued, now
	t.Turn, t.Run = turn, &Run{Stage: StagePending}
	t.Interrupting = t.Interrupting || t.Box.InterruptOwed
	t.LastError, t.Outbox.Closed, t.ActiveAt = "", "", now
	t.saveTurn()
}

// end finishes the turn. One that never started keeps its messages, so that a re-run picks them up.
func (t *Thread) end(status TurnStatus, problem string, now time.Time) {
	if t.at(StagePending) {
		t.Drain()
	}
	if problem != "" {
		t.LastError = problem
		t.Notify(problem, now)
	}
	t.Interrupting = t.Interrupting || t.Run.Stray
	turn := &t.Turn
	turn.Status, turn.Error, turn.EndedAt = status, problem, now
	turn.Phase, turn.Delay, turn.Activity = "", "", ""
	t.Run, t.ActiveAt = nil, now
	t.Box.Setbacks = 0
	t.saveTurn()
}

// Fail ends whatever the thread was trying to start or finish, and tells it why.
func (t *Thread) Fail(problem string, now time.Time) {
	if t.Run != nil {
		// We lose sight of a run that may be going, so it must not outlive its turn.
		t.Run.Stray = t.Run.Stray || t.handedOver()
		t.end(TurnFailed, problem, now)
	} else if t.Origin.Copying {
		t.LastError = problem
		t.Notify(problem, now)
	}
	if t.Origin.Copying && t.Box.ID == "" && t.Box.State != BoxStarting {
		t.Notify(forkNotMade, now)
	}
	t.stopCopying()
}

// ShowProgress brings the unfinished turn's record up to date with the thread.
func (t *Thread) ShowProgress() {
	if t.Run == nil {
		return
	}
	if phase, delay := t.Phase(), t.Delay(); phase != t.Turn.Phase || delay != t.Turn.Delay {
		t.Turn.Phase, t.Turn.Delay = phase, delay
		t.saveTurn()
	}
}

// saveTurn has the newest turn's record written, once, as it last stood.
func (t *Thread) saveTurn() {
	t.Seq++
	t.Turn.Rev = t.Seq
	turns := t.Changes.Turns
	if n := len(turns); n > 0 && turns[n-1].Number == t.Turn.Number {
		turns = turns[:n-1]
	}
	t.Changes.Turns = append(turns, t.Turn) //nolint:gocritic // turns is the same slice, less an outdated entry.
}
