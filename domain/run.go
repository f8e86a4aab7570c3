package domain

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"time"
)

// A Stage is how far an unfinished turn has come.
type Stage string

// The stages, in order.
const (
	// StagePending waits for a box. New messages still join the turn.
	StagePending Stage = "pending"
	// StageFetching brings attachments and context in from the network.
	StageFetching Stage = "fetching"
	// StageReady has everything, and the agent certainly does not have the prompt.
	StageReady Stage = "ready"
	// StageSending is the recorded intent to prompt: the agent may or may not have it.
	StageSending Stage = "sending"
	StageRunning Stage = "running"
)

// A Run is the bookkeeping of an unfinished turn.
type Run struct {
	Stage Stage `json:"stage"`
	// Marker is in the prompt's text, so that a prompt whose reply was lost can be found.
	Marker string `json:"marker,omitempty"`
	// Sender is the generation of the one job that may send the prompt without first looking for it.
	Sender int64 `json:"sender,omitempty"`
	// Stray is true when a second copy of a prompt may be in the box. The turn's end interrupts it.
	Stray bool `json:"stray,omitempty"`

	PollAt time.Time `json:"pollAt,omitzero"`
	// Hints counts reasons to poll now, and HintsSeen those that a poll has begun after.
	Hints     int `json:"hints,omitempty"`
	HintsSeen int `json:"hintsSeen,omitempty"`

	// LastSaid is the Digest of the agent's last post, update or upload.
	LastSaid string `json:"lastSaid,omitempty"`
	// ToldDelay is true once the thread has had a notice that this turn is waiting.
	ToldDelay bool `json:"toldDelay,omitempty"`
	// ToldPause is the same for a pause.
	ToldPause bool `json:"toldPause,omitempty"`

	// StopAt is when the run was told to stop, and StopReason what the thread is told, if anything.
	StopAt     time.Time `json:"stopAt,omitzero"`
	StopReason string    `json:"stopReason,omitempty"`
}

const (
	// stopPoll is how often a run that was told to stop is polled, and stopPatience how long it may
	// go on before it is interrupted again.
	stopPoll     = time.Second
	stopPatience = 3 * time.Second
	// stopGrace is how long it may go on before its box is archived under it.
	stopGrace        = 30 * time.Second
	maxActivityChars = 200
)

func (t *Thread) at(stage Stage) bool { return t.Run != nil && t.Run.Stage == stage }

// handedOver reports whether the agent may have the unfinished turn.
func (t *Thread) handedOver() bool { return t.at(StageSending) || t.at(StageRunning) }

// Sending reports whether the prompt with this marker is the one that the thread is handing over.
func (t *Thread) Sending(marker string) bool { return t.at(StageSending) && t.Run.Marker == marker }

// Following reports whether the run with this marker is the one that the thread is waiting on.
func (t *Thread) Following(marker string) bool { return t.at(StageRunning) && t.Run.Marker == marker }

// BeginSend records the intent to prompt. The caller sets Run.Sender.
func (t *Thread) BeginSend() {
	t.Run.Stage, t.Run.Marker, t.Run.Sender = StageSending, rand.Text(), 0
}

// Unsent notes that the agent did no work on the prompt, so the turn can be sent again, or can stop.
func (t *Thread) Unsent(now time.Time) {
	t.Run.Stage = StageReady
	if !t.Run.StopAt.IsZero() {
		t.end(TurnInterrupted, t.Run.StopReason, now)
	}
}

// Forgotten notes that the agent cannot continue its conversation. The turn starts a new one.
func (t *Thread) Forgotten(now time.Time) {
	if t.Box.Conversation == "" {
		t.Fail("The agent could not start a conversation.", now)
		return
	}
	t.Box.Conversation = ""
	t.Unsent(now)
}

// Started notes that the agent has the turn.
func (t *Thread) Started(runID, conversation string, firstPoll time.Duration, now time.Time) {
	t.Run.Stage, t.Run.PollAt = StageRunning, now.Add(firstPoll)
	t.Box.Conversation = cmp.Or(conversation, t.Box.Conversation)
	t.Box.Used = true
	t.Inbox.Told = max(t.Inbox.Told, t.Turn.To)
	t.Interrupting = t.Interrupting || !t.Run.StopAt.IsZero()
	t.Turn.Status, t.Turn.RunID, t.Turn.StartedAt = TurnRunning, runID, now
	t.saveTurn()
}

// Hint has the run polled now, or as soon as it is known to have started.
func (t *Thread) Hint() {
	if t.handedOver() {
		t.Run.Hints++
	}
}

// Stop clears the queue and ends the unfinished turn. A non-zero turn must be that one, so that an old
// button stops nothing. It reports whether there was anything to stop.
func (t *Thread) Stop(turn int, now time.Time) bool {
	if t.Run == nil || turn != 0 && turn != t.Turn.Number {
		return false
	}
	t.Abort("", now)
	t.clearInbox()
	t.Status.dropMarks(t.Turn.Number)
	return true
}

// Abort ends the unfinished turn and leaves the queue. The thread is told the reason, if there is one.
func (t *Thread) Abort(reason string, now time.Time) {
	switch {
	case !t.handedOver():
		t.end(TurnInterrupted, reason, now)
	case t.Run.StopAt.IsZero():
		// A prompt that may be on its way is reconciled first, and Started asks for its interrupt.
		t.Run.StopAt, t.Run.StopReason = now, reason
		t.Interrupting = t.Interrupting || t.at(StageRunning)
	}
}

// EnforceCap stops a run that has used up its time.
func (t *Thread) EnforceCap(limit time.Duration, now time.Time) {
	t.Abort(fmt.Sprintf("The agent was stopped at the time limit of %s. Its files are kept: send a message to carry on.", limit), now)
}

// Abandon ends a turn whose agent ignores interrupts, and has its box archived before any other turn.
func (t *Thread) Abandon(now time.Time) {
	t.end(TurnInterrupted, t.Run.StopReason, now)
	t.AskArchive()
}

// Interrupted notes that the box has taken the interrupt.
func (t *Thread) Interrupted() {
	t.Interrupting, t.Box.InterruptOwed = false, false
	t.Hint()
}

// Worked adds to the transcript those of the run's tool calls that are new.
func (t *Thread) Worked(calls []ToolCall, now time.Time) {
	turn := &t.Turn
	if len(calls) <= turn.ToolCalls {
		return
	}
	for i := turn.ToolCalls; i < len(calls); i++ {
		call := calls[i]
		if call.Said != "" || call.Tool == ToolReact {
			continue // What it did is in the transcript already.
		}
		if i < MaxToolCallsKept {
			t.Add(Message{Kind: StepMessage, Turn: turn.Number, Text: call.Summary, CreatedAt: call.At, MessageDetail: MessageDetail{Tool: call.Tool}}, now)
		}
		turn.Activity = Line(call.Tool, maxActivityChars)
		if call.Summary != "" {
			turn.Activity = Line(call.Tool+": "+call.Summary, maxActivityChars)
		}
	}
	turn.ToolCalls = len(calls)
	t.saveTurn()
}

// StillRunning sets the time of the next poll, and repeats an interrupt that had no effect.
func (t *Thread) StillRunning(nextPoll time.Duration, now time.Time) {
	if stopAt := t.Run.StopAt; !stopAt.IsZero() {
		nextPoll = min(nextPoll, stopPoll)
		if now.Sub(stopAt) > stopPatience && !now.Before(t.Run.PollAt) {
			t.Interrupting = true
		}
	}
	t.Run.PollAt = now.Add(nextPoll)
}

// An Outcome is how a run ended.
type Outcome struct {
	Status TurnStatus
	Calls  []ToolCall
	Answer string
	Error  string
}

// Ended finishes the turn, and makes sure that the thread is not left in silence.
func (t *Thread) Ended(o Outcome, now time.Time) {
	run, stopped := t.Run, !t.Run.StopAt.IsZero()
	t.Box.InterruptOwed = false
	if stopped && o.Status != TurnFinished {
		t.end(TurnInterrupted, run.StopReason, now)
		return
	}
	silent := run.LastSaid == ""
	if silent {
		t.Box.Token = Registration{} // The agent may have lost its way to MCP.
	}
	if o.Status != TurnInterrupted && AnswerIsOwed(o.Answer, o.Calls, run.LastSaid) {
		t.Add(Message{Kind: AgentMessage, Turn: t.Turn.Number, Text: o.Answer, MessageDetail: MessageDetail{Recovered: true}}, now)
	} else if silent && !stopped && o.Status == TurnFinished {
		t.Notify("The agent finished without saying anything.", now)
	}
	switch o.Status {
	case TurnFinished:
		if refusal := t.Turn.Receipt.Refusal; refusal != "" {
			t.Notify(refusal, now) // The agent made do without the call, and its work may be incomplete.
		}
		t.end(TurnFinished, "", now)
	case TurnInterrupted:
		t.end(TurnInterrupted, cmp.Or(o.Error, "The run was interrupted from outside sark."), now)
	default:
		t.end(TurnFailed, cmp.Or(o.Error, "The agent's run failed."), now)
	}
}
