package domain

import (
	"crypto/rand"
	"time"
)

// A BoxState is what sark knows, or intends, of a thread's box.
type BoxState string

// The states of a box. A thread that never had one, or lost it, has the state "".
const (
	// BoxQueued waits for room under the caps on active boxes.
	BoxQueued BoxState = "queued"
	// BoxStarting is the recorded intent to create or resume.
	BoxStarting BoxState = "starting"
	// BoxUp has been started. It may still be booting.
	BoxUp BoxState = "running"
	// BoxArchiving is the recorded intent to archive.
	BoxArchiving BoxState = "archiving"
	BoxArchived  BoxState = "archived"
)

// A Box is a thread's sandbox.
type Box struct {
	State BoxState `json:"state,omitempty"`
	ID    string   `json:"id,omitempty"`
	// Key makes the box's creation idempotent, and From is the box that it copies.
	Key  string `json:"key,omitempty"`
	From string `json:"from,omitempty"`
	// Owner is the user whom the box counts against, or "".
	Owner    string    `json:"owner,omitempty"`
	QueuedAt time.Time `json:"queuedAt,omitzero"`

	Token        Registration `json:"token,omitzero"`
	Conversation string       `json:"conversation,omitempty"`
	// Used is true once the box has files that someone would miss.
	Used bool `json:"used,omitempty"`
	// ArchiveAsked has the box archived as soon as no run is in it.
	ArchiveAsked bool `json:"archiveAsked,omitempty"`
	// InterruptOwed is true after the backend refused an interrupt, while a run may be going.
	InterruptOwed bool `json:"interruptOwed,omitempty"`
	// RefusedAt is when the backend last refused to archive it.
	RefusedAt time.Time `json:"refusedAt,omitzero"`
	// Setbacks counts the times that this turn found its box stopped or gone.
	Setbacks int `json:"setbacks,omitempty"`
}

// A Registration describes the token that a box was last given.
type Registration struct {
	Epoch     int64     `json:"epoch"`
	Registrar string    `json:"registrar"`
	IssuedAt  time.Time `json:"issuedAt"`
}

// HoldsSlot reports whether the box counts against the caps on active boxes.
func (b *Box) HoldsSlot() bool {
	return b.State == BoxStarting || b.State == BoxUp || b.State == BoxArchiving
}

// Condition is the state of the box itself, which a place in the line for a slot does not change.
func (b *Box) Condition() BoxState {
	resting := *b
	if b.State == BoxQueued {
		resting.rest()
	}
	return resting.State
}

func (t *Thread) needsBox() bool { return t.Run != nil || t.Origin.Copying }

// Registered reports whether the box has a token that will outlast a turn.
func (t *Thread) Registered(p Policy, now time.Time) bool {
	token := t.Box.Token
	return t.Box.State == BoxUp && token.Epoch == t.Epoch && token.Registrar == p.Registrar && now.Sub(token.IssuedAt) < TokenLife/2
}

// BoxIdle reports whether the box could be archived now without disturbing anything.
func (t *Thread) BoxIdle() bool { return t.Box.State == BoxUp && !t.needsBox() }

// Claimant is the user whom a box that starts now would count against.
func (t *Thread) Claimant() string {
	if t.Run != nil {
		return t.Turn.Requester.ID
	}
	return t.Origin.By.ID
}

// Queue puts the thread in line for a slot.
func (t *Thread) Queue(now time.Time) {
	t.Box.State, t.Box.QueuedAt, t.Box.Owner = BoxQueued, now, t.Claimant()
}

// Dequeue takes the thread out of that line.
func (t *Thread) Dequeue() {
	t.Box.QueuedAt = time.Time{}
	t.Box.rest()
}

// rest puts a box that is not running into the state that says whether it exists.
func (b *Box) rest() {
	b.State, b.Token, b.ArchiveAsked, b.InterruptOwed = BoxArchived, Registration{}, false, false
	if b.ID == "" {
		b.State, b.Key = "", ""
	}
}

// Admit records the intent to start the box, for a thread that has been given a slot.
func (t *Thread) Admit() {
	b := &t.Box
	b.State, b.Owner, b.QueuedAt = BoxStarting, t.Claimant(), time.Time{}
	if b.ID == "" {
		b.Key, t.Epoch = rand.Text(), newEpoch()
	}
}

// BoxStarted notes that the box was created or resumed.
func (t *Thread) BoxStarted(id string) {
	t.Box.State, t.Box.ID, t.Box.Token = BoxUp, id, Registration{}
	t.Origin.Copying = t.Origin.Copying && !t.Box.ArchiveAsked
}

// BoxRegistered notes the token that the box was given.
func (t *Thread) BoxRegistered(token Registration) {
	if t.Box.State == BoxUp {
		t.Box.Token = token
		t.Origin.Copying = false
	}
}

// AskArchive has the box archived without waiting for the quiet period. It reports whether one is active.
func (t *Thread) AskArchive() bool {
	t.stopCopying()
	t.Box.ArchiveAsked = t.Box.State == BoxStarting || t.Box.State == BoxUp
	return t.Box.HoldsSlot()
}

// Evict archives an idle box to make room for another, unless that has only just been refused.
func (t *Thread) Evict(now time.Time) {
	if t.BoxIdle() && now.Sub(t.Box.RefusedAt) > time.Minute {
		t.AskArchive()
	}
}

// BeginArchive records the intent to archive. Messages that arrive now wait for a resume.
func (t *Thread) BeginArchive() { t.Box.State = BoxArchiving }

// BoxStopped notes that the box is archived, by us or behind our back.
func (t *Thread) BoxStopped(now time.Time) {
	if t.handedOver() {
		t.Ended(Outcome{Status: TurnFailed, Error: "The sandbox stopped while the agent was working. Its files are kept: re-run the turn to carry on."}, now)
	}
	if t.Box.State != BoxArchiving {
		t.setback(now)
	}
	t.Box.rest()
}

// BoxLost notes that the box and its files no longer exist. The next turn gets a new one.
func (t *Thread) BoxLost(now time.Time) {
	const (
		gone = "This thread's sandbox no longer exists, and its files are gone."
		next = " The next turn starts in a new one."
	)
	switch {
	case t.handedOver():
		t.Run.StopAt = time.Time{} // Whoever stopped the run still needs to hear this.
		t.Ended(Outcome{Status: TurnFailed, Error: gone + next}, now)
	case t.Origin.Copying && t.Box.ID != "":
		// The copy was lost before anyone used it, and the parent is still waiting: copy again.
		t.Box = Box{From: t.Box.From, Conversation: t.Box.Conversation, Setbacks: t.Box.Setbacks, Used: true}
		t.setback(now)
		return
	case t.Origin.Copying:
		t.Notify(noFilesToFork, now)
	case t.Box.Used && t.Run != nil:
		t.Notify(gone+" The agent carries on in a new one, with the thread's history.", now)
	case t.Box.Used && !t.Deleted:
		t.Notify(gone+next, now)
	}
	t.Box, t.Epoch = Box{Setbacks: t.Box.Setbacks}, newEpoch()
	t.Origin.Copying = false
	if t.at(StageReady) {
		t.prepare()
	}
	t.setback(now)
}

// setback slows a thread whose boxes keep failing, since each start can cost money. The first is free.
func (t *Thread) setback(now time.Time) {
	if !t.needsBox() {
		return
	}
	t.Box.Setbacks++
	if n := t.Box.Setbacks; n > 1 {
		t.wait(StepLane, "The sandbox service could not keep a sandbox running.", min(time.Second<<min(n-2, 8), maxSetbackWait), now)
		t.TellDelay(now)
	}
}

const maxSetbackWait = 2 * time.Minute
