package domain

import (
	"context"
	"slices"
	"time"
)

// This file deals with a replica that was taken for dead, and is not. Its lease stops it from beginning
// anything more. What it had begun may land late, and is then undone.

type leaseKey struct{}

// WithLease ties the work under ctx to a lease. check returns an error once another replica may have that work.
func WithLease(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, leaseKey{}, check)
}

// CheckLease must be called after any waiting, and just before something is changed. If it returns an
// error, the change must not be made.
func CheckLease(ctx context.Context) error {
	if check, ok := ctx.Value(leaseKey{}).(func() error); ok {
		return check()
	}
	return nil
}

// SentLate deals with a prompt that a job sent after it had been taken over. If that made a second run,
// the box is interrupted as soon as no turn would suffer. runID is "" if the backend's reply was lost.
func (t *Thread) SentLate(marker, runID, conversation string, now time.Time) {
	switch {
	case t.Sending(marker) && runID != "":
		t.Started(runID, conversation, 0, now)
	case t.Turn.RunID == runID && runID != "":
		// The successor found this very run.
	case t.handedOver():
		t.Run.Stray = true
	default:
		t.Interrupting = true
	}
}

// ResumedLate archives a box again that may have been resumed after the thread had finished with it.
func (t *Thread) ResumedLate(id string) {
	if t.Box.ID == id && t.Box.State == BoxArchived {
		t.BeginArchive()
	}
}

// A Repair is a Slack message that a late send left wrong.
type Repair struct {
	TS string `json:"ts,omitempty"`
	// Turn is the one whose status the message must show again. Without it, the message is a second copy.
	Turn int `json:"turn,omitempty"`
	// Doubted stands in for TS where Slack's reply was lost, so that there may be no such message.
	Doubted *Doubted `json:"doubted,omitempty"`
}

// Doubted is a message's part that may have been posted once more, between Since and At.
type Doubted struct {
	Seq   int64     `json:"seq"`
	Part  int       `json:"part,omitempty"`
	Since time.Time `json:"since"`
	At    time.Time `json:"at"`
}

// Repaired notes that the first of the repairs is done.
func (t *Thread) Repaired() { t.Repairs = slices.Clone(t.Repairs[1:]) }
