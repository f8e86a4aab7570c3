package domain

import "time"

// A Retry holds a lane back after a failure.
type Retry struct {
	Failures int       `json:"failures,omitempty"`
	At       time.Time `json:"at,omitzero"`
	// Strikes counts those of the failures that are not retried for ever.
	Strikes int `json:"strikes,omitempty"`
	// Reason is what users are told of the wait.
	Reason string `json:"reason,omitempty"`
}

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 8 * time.Second
	// internalTries is how often a step may meet an error that nobody classified.
	internalTries = 7
	// A wait that is shorter than this is not worth a notice.
	noticeableDelay = 1500 * time.Millisecond
)

// Succeeded clears a lane's failures.
func (t *Thread) Succeeded(lane LaneID) { t.Lanes[lane].Retry = Retry{} }

// Backoff schedules another try after a passing failure, and reports whether err was one.
func (t *Thread) Backoff(lane LaneID, err *Error, now time.Time) bool {
	retry, tries := &t.Lanes[lane].Retry, err.Tries
	if err.Code == Internal {
		tries = internalTries
	} else if !err.Passing() {
		tries = 1
	}
	if tries > 0 {
		if retry.Strikes++; retry.Strikes >= tries {
			t.Succeeded(lane)
			return false
		}
	}
	wait := min(firstBackoff<<min(retry.Failures, 10), maxBackoff)
	// Threads that failed together must not come back together.
	wait = max(wait, err.RetryAfter) + wait*time.Duration(t.Key%16)/64
	t.wait(lane, err.Message, wait, now)
	if lane == StepLane && wait >= noticeableDelay && !t.at(StageRunning) {
		t.TellDelay(now)
	}
	return true
}

func (t *Thread) wait(lane LaneID, reason string, wait time.Duration, now time.Time) {
	retry := &t.Lanes[lane].Retry
	retry.Failures, retry.At, retry.Reason = retry.Failures+1, now.Add(wait), reason
}

// TellDelay tells the thread that its turn is waiting, once for each turn.
func (t *Thread) TellDelay(now time.Time) {
	if delay := t.Delay(); delay != "" && t.Run != nil && !t.Run.ToldDelay && !t.held() {
		t.Run.ToldDelay = true
		t.Notify(delay+" Your message is kept, and is waiting to run.", now)
	}
}

// GiveUp deals with an action that cannot succeed. turn is the thread's newest turn when the action began:
// a later one is not failed for it, and meets the fault itself if that still stands.
func (t *Thread) GiveUp(action Action, turn int, problem string, now time.Time) {
	switch action {
	case DoInterrupt:
		// A run may still be going, so the next turn tries again before it starts.
		t.Interrupting, t.Box.InterruptOwed = false, true
		if t.Run != nil && !t.handedOver() {
			t.Fail(problem, now)
		}
		return
	case DoDeliver, DoShowStatus:
		t.CloseOutbox(problem, now)
		return
	case DoArchive:
		// The box is still up. It is tried again after another quiet period.
		t.Box.State, t.Box.ArchiveAsked, t.Box.RefusedAt, t.LastError = BoxUp, false, now, problem
		if t.Loan != nil {
			t.Loan.Problem = problem
		}
		return
	case DoStart:
		t.Box.rest()
	default:
	}
	if t.Turn.Number == turn {
		t.Fail(problem, now)
	}
}
