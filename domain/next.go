package domain

import "time"

// A LaneID names one of the things that a thread does side by side. Each lane has at most one live job.
type LaneID int

// The lanes. Their order is part of the storage format.
const (
	StepLane LaneID = iota
	InterruptLane
	DeliverLane
	StatusLane
	LaneCount
)

// A Lane records which job serves it. A job with another generation does nothing.
type Lane struct {
	Gen int64 `json:"gen,omitempty"`
	// Job is River's id for the live job, or 0, and Due is when it starts.
	Job   int64     `json:"job,omitempty"`
	Due   time.Time `json:"due,omitzero"`
	Retry Retry     `json:"retry,omitzero"`
}

// An Action is one thing that a thread does.
type Action string

// Rest means that there is nothing to do until something else happens.
const Rest Action = ""

// Actions that only change the row. They run inside the transaction that reaches them.
const (
	DoOpenTurn     Action = "open-turn"
	DoClaimSlot    Action = "claim-slot"
	DoLeaveLine    Action = "leave-line"
	DoTellPause    Action = "tell-pause"
	DoGiveUpSlot   Action = "give-up-slot"
	DoSeal         Action = "seal"
	DoDrain        Action = "drain"
	DoBeginSend    Action = "begin-send"
	DoEnforceCap   Action = "enforce-cap"
	DoAbandon      Action = "abandon"
	DoBeginArchive Action = "begin-archive"
)

// Actions that call out. A job runs them, holding no lock.
const (
	DoStart      Action = "start"
	DoLend       Action = "lend"
	DoRegister   Action = "register"
	DoFetch      Action = "fetch"
	DoSend       Action = "send"
	DoPoll       Action = "poll"
	DoArchive    Action = "archive"
	DoInterrupt  Action = "interrupt"
	DoDeliver    Action = "deliver"
	DoShowStatus Action = "show-status"
)

// A Step is an action, and the time before which it must not run. The zero time means now.
type Step struct {
	Action Action
	At     time.Time
}

// Due reports whether there is something to do now.
func (s Step) Due(now time.Time) bool { return s.Action != Rest && !s.At.After(now) }

// Next maps a thread's state to what one of its lanes does next. Every transition goes through it.
func Next(t *Thread, lane LaneID, p Policy, now time.Time) Step {
	retryAt := t.Lanes[lane].Retry.At
	switch {
	case lane == InterruptLane && t.Interrupting:
		return Step{DoInterrupt, retryAt}
	case lane == DeliverLane:
		return nextDelivery(t)
	case lane == StatusLane:
		return nextStatus(t)
	case lane != StepLane:
		return Step{}
	case t.Run == nil && t.Inbox.Queued > 0:
		return Step{Action: DoOpenTurn}
	case t.Box.State == BoxQueued && (!t.needsBox() || t.lending() || t.held()):
		return Step{Action: DoLeaveLine}
	case t.held() && t.Run != nil && !t.Run.ToldPause:
		return Step{Action: DoTellPause}
	case t.at(StageRunning):
		return nextWhileRunning(t, p, now)
	}
	step := nextBetweenRuns(t, p, now)
	if step.Action != Rest && retryAt.After(step.At) {
		step.At = retryAt
	}
	return step
}

func nextWhileRunning(t *Thread, p Policy, now time.Time) Step {
	run := t.Run
	poll := Step{DoPoll, run.PollAt}
	if retryAt := t.Lanes[StepLane].Retry.At; !retryAt.IsZero() {
		poll.At = retryAt
	}
	if run.Hints > run.HintsSeen {
		poll.At = time.Time{}
	}
	deadline := Step{DoEnforceCap, t.Turn.StartedAt.Add(p.RunCap)}
	if !run.StopAt.IsZero() {
		deadline = Step{DoAbandon, later(run.StopAt, t.Turn.StartedAt).Add(stopGrace)}
	}
	// A poll that was due first goes first: after an outage, the run may have ended well in time.
	if deadline.At.Before(poll.At) || deadline.Action == DoEnforceCap && deadline.Due(now) {
		return deadline
	}
	return poll
}

// nextBetweenRuns goes through what a turn needs, in order. Intents that are recorded come first.
func nextBetweenRuns(t *Thread, p Policy, now time.Time) Step {
	b, lending := &t.Box, t.lending()
	do := func(action Action) Step { return Step{Action: action} }
	switch {
	case t.at(StageSending):
		return do(DoSend)
	case b.State == BoxStarting:
		return do(DoStart)
	case b.State == BoxArchiving:
		return do(DoArchive)
	case lending && !t.Loan.Sealed:
		return do(DoSeal)
	case b.State == BoxUp && (b.ArchiveAsked || lending && t.Loan.Problem == ""):
		return do(DoBeginArchive)
	case lending:
		return Step{DoLend, t.Loan.CheckAt}
	case t.BoxIdle():
		return Step{DoBeginArchive, later(t.ActiveAt, b.RefusedAt).Add(p.IdleStop)}
	case t.held():
		return nextWhileHeld(t, p)
	case !t.needsBox(), t.Origin.Copying && b.From == "":
		return Step{}
	case b.State == BoxQueued:
		return Step{DoGiveUpSlot, b.QueuedAt.Add(MaxSlotWait)}
	case b.State != BoxUp:
		return do(DoClaimSlot)
	case t.Interrupting:
		return Step{}
	case !t.Registered(p, now) || t.Run == nil:
		return do(DoRegister)
	case t.at(StagePending):
		return do(DoDrain)
	case t.at(StageFetching):
		return do(DoFetch)
	default:
		return do(DoBeginSend)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Apply runs an action that only changes the row, and reports whether it was one. DoClaimSlot is left to
// the caller, who must ask the database, and then call Admit or Queue.
func (t *Thread) Apply(action Action, p Policy, now time.Time) bool {
	switch action {
	case DoOpenTurn:
		t.OpenTurn(now)
	case DoLeaveLine:
		t.Dequeue()
	case DoTellPause:
		t.TellPause(now)
	case DoGiveUpSlot:
		t.Fail("No sandbox came free in 30 minutes. Re-run this turn to try again.", now)
	case DoSeal:
		t.Seal()
	case DoDrain:
		t.Drain()
	case DoBeginSend:
		t.BeginSend()
	case DoEnforceCap:
		t.EnforceCap(p.RunCap, now)
	case DoAbandon:
		t.Abandon(now)
	case DoBeginArchive:
		t.BeginArchive()
	default:
		return false
	}
	return true
}
