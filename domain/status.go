package domain

import "time"

// A Status tracks the message that shows a turn's progress in Slack, and the marks on what asked for it.
// Turns are shown one after another: all but Done and Marks is about turn Done+1.
type Status struct {
	// Done is the newest turn that has had its last status.
	Done  int    `json:"done,omitempty"`
	Marks []Mark `json:"marks,omitempty"`
	// DoubtAt is as in Outbox.
	DoubtAt time.Time `json:"doubtAt,omitzero"`

	TS string `json:"ts,omitempty"`
	// Rev is the turn's Rev as the message has shown it since ShownAt. It is not edited before NextAt.
	Rev     int64     `json:"rev,omitempty"`
	ShownAt time.Time `json:"shownAt,omitzero"`
	NextAt  time.Time `json:"nextAt,omitzero"`
	// Refused is true once Slack has refused to show the turn's progress. Its end is still offered.
	Refused bool `json:"refused,omitempty"`
	// Marked is true once the ended turn's reactions are dealt with.
	Marked bool `json:"marked,omitempty"`
}

// A StatusView is what a status message shows.
type StatusView struct {
	Thread  int64
	Turn    Turn
	Efforts []string
	Now     time.Time
}

const (
	// Slack advises against editing one message more often than minEditGap.
	minEditGap = 3 * time.Second
	// editShare lets progress use 30 of the workspace's 50 edits a minute. The rest are for edits that matter more.
	editShare = 2 * time.Second
	// With nothing else to show, the elapsed time is renewed at a pace between these.
	minTick, maxTick = 10 * time.Second, time.Minute
)

// EditGap is the time between one status message's edits while so many turns share Slack's budget.
func EditGap(turns int64) time.Duration { return max(minEditGap, time.Duration(turns)*editShare) }

// Defer puts the next edit off until a time. That is looked at again within a minute, since the crowd may leave.
func (s *Status) Defer(until, now time.Time) { s.NextAt = now.Add(min(until.Sub(now), maxTick)) }

// nextStatus lets posts go first: they share a budget with a new status, and a turn's last status is its last word.
func nextStatus(t *Thread) Step {
	s, retryAt := &t.Status, t.Lanes[StatusLane].Retry.At
	switch {
	case t.Slack == nil || t.Outbox.Closed != "":
		return Step{}
	case len(t.Repairs) > 0:
		return Step{DoShowStatus, retryAt}
	case s.Done >= t.Turn.Number:
		return Step{}
	}
	if t.Unseen() != "" {
		return Step{Action: DoShowStatus} // Reactions have a budget of their own, so this waits for nothing.
	}
	over := t.Run == nil || s.Done+1 < t.Turn.Number
	if !over && s.Refused {
		return Step{}
	}
	if over || s.TS == "" {
		if t.Outbox.Pending() {
			return Step{}
		}
		return Step{DoShowStatus, retryAt}
	}
	at := later(s.NextAt, retryAt)
	if s.Rev == t.Turn.Rev {
		at = later(at, s.ShownAt.Add(min(max(s.ShownAt.Sub(t.Turn.OpenedAt)/4, minTick), maxTick)))
	}
	return Step{DoShowStatus, at}
}
