package domain

import (
	"slices"
	"time"
)

// An Origin ties a fork to its parent.
type Origin struct {
	// Parent is the parent's Key, and ParentID its ID.
	Parent   int64  `json:"parent"`
	ParentID string `json:"parentId"`
	// Seq is how much of the parent's transcript is also this thread's past.
	Seq int64  `json:"seq,omitempty"`
	By  Person `json:"by,omitzero"`
	// Copying is true until the fork has a registered box of its own, or has given up.
	Copying bool `json:"copying,omitempty"`
}

// A Loan holds a parent still while its forks copy its box. The parent finishes its turn, retires its
// tokens, is archived, and starts nothing until each fork has let go.
type Loan struct {
	Forks []int64 `json:"forks"`
	// After is the turn that may finish first.
	After int `json:"after,omitempty"`
	// Sealed is true once no token on the parent's disk is valid.
	Sealed bool `json:"sealed,omitempty"`
	// Problem says why the box cannot be lent.
	Problem string    `json:"problem,omitempty"`
	CheckAt time.Time `json:"checkAt,omitzero"`
}

const (
	noFilesToFork = "The original thread's files no longer exist, so this fork starts without them."
	forkNotMade   = "This fork has none of the original thread's files. Fork that thread again to get them."
	// loanCheck is how often a parent looks for forks that let go without saying so.
	loanCheck = 2 * time.Second
)

// CanFork refuses a thread that has no files, and will have none.
func (t *Thread) CanFork() error {
	if t.Box.ID == "" && !t.needsBox() && t.Box.State != BoxStarting {
		return Errorf(Conflict, "This thread has no sandbox to fork.")
	}
	return nil
}

// ForkState is the state of a new fork of t.
func (t *Thread) ForkState(by Person, place *Place, now time.Time) State {
	state := NewState(now)
	state.Slack, state.Origin = place, Origin{Parent: t.Key, ParentID: t.ID, By: by, Copying: true}
	state.Profile = t.Profile
	if place != nil {
		state.Talk = Talk{Since: place.ThreadTS, Opener: by.ID}
	}
	return state
}

// Lend promises t's files to a fork.
func (t *Thread) Lend(fork int64) {
	if t.Loan == nil {
		t.Loan = &Loan{After: t.Turn.Number}
	}
	t.Loan.Forks, t.Loan.CheckAt = append(t.Loan.Forks, fork), time.Time{}
}

// lending reports whether the loan now comes before everything else.
func (t *Thread) lending() bool {
	return t.Loan != nil && !t.Origin.Copying && (t.Run == nil || t.Turn.Number > t.Loan.After)
}

// Seal retires the thread's tokens, since its disk is about to be copied.
func (t *Thread) Seal() {
	t.Epoch, t.Loan.Sealed = newEpoch(), true
}

// Borrow gives a waiting fork what it needs of its archived parent. It reports whether the fork still
// needs the parent to hold still.
func (t *Thread) Borrow(parent *Thread, now time.Time) bool {
	if !t.Origin.Copying || t.Box.From != "" {
		return t.Origin.Copying
	}
	t.Origin.Seq = parent.Seq
	switch {
	case parent.Loan.Problem != "":
		t.Fail("The original thread's sandbox could not be copied. "+parent.Loan.Problem, now)
	case parent.Box.ID == "":
		t.Notify(noFilesToFork, now)
		t.stopCopying()
	default:
		t.Box.From, t.Box.Conversation, t.Box.Used = parent.Box.ID, parent.Box.Conversation, true
	}
	return t.Origin.Copying
}

// LoanChecked sets when to look at the forks again, unless one has joined since those were looked at.
func (t *Thread) LoanChecked(forks []int64, now time.Time) {
	if t.Loan != nil && slices.Contains(forks, t.Loan.Forks[len(t.Loan.Forks)-1]) {
		t.Loan.CheckAt = now.Add(loanCheck)
	}
}

// Release notes that a fork no longer needs t to hold still.
func (t *Thread) Release(fork int64) {
	if t.Loan == nil {
		return
	}
	if t.Loan.Forks = slices.DeleteFunc(t.Loan.Forks, func(key int64) bool { return key == fork }); len(t.Loan.Forks) == 0 {
		t.Loan = nil
	}
}

// stopCopying gives up on the parent's files, unless the copy is made or under way.
func (t *Thread) stopCopying() {
	if t.Origin.Copying && t.Box.State == BoxStarting {
		return // The parent must hold still until the create is settled.
	}
	if t.Origin.Copying && t.Box.ID == "" {
		t.Box.From, t.Box.Conversation, t.Box.Used = "", "", false
	}
	t.Origin.Copying = false
}
