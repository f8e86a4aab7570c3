package domain

import (
	"slices"
	"strings"
)

// A Mark tracks sark's emoji on a Slack message that asked for something.
type Mark struct {
	TS string `json:"ts"`
	// Event is the id of the event that brought the message, which tells the order of arrival.
	Event int64 `json:"event,omitempty"`
	// Turn is the one that runs the message or, if Dropped, the one whose stop cleared it from the queue.
	Turn    int  `json:"turn"`
	Dropped bool `json:"dropped,omitempty"`
	// Seen is true while the message has SeenMark. Left is the outcome that an ended turn put on it.
	Seen bool   `json:"seen,omitempty"`
	Left string `json:"left,omitempty"`
}

// SeenMark is on a message from when it is accepted until its turn ends.
const SeenMark = "eyes"

// Outcome is the emoji that the message is left with when its turn ends like this.
func (m Mark) Outcome(s TurnStatus) string {
	switch {
	case m.Dropped || s == TurnInterrupted:
		return "black_square_for_stop"
	case s == TurnFinished:
		return "white_check_mark"
	default:
		return "x"
	}
}

// Changes lists the emoji to change so that the message has only its outcome: that goes on, and the rest come off.
func (m Mark) Changes(outcome string) (emoji []string) {
	if m.Left != outcome {
		if emoji = append(emoji, outcome); m.Left != "" {
			emoji = append(emoji, m.Left)
		}
	}
	if m.Seen {
		emoji = append(emoji, SeenMark)
	}
	return emoji
}

// Mark returns the record for the message at ts, making one if need be.
func (s *Status) Mark(ts string) *Mark {
	i := slices.IndexFunc(s.Marks, func(m Mark) bool { return m.TS == ts })
	if i < 0 {
		i, s.Marks = len(s.Marks), append(s.Marks, Mark{TS: ts})
	}
	return &s.Marks[i]
}

// Unseen returns a message that is queued or being run, and lacks SeenMark. It is "" if there is none.
func (t *Thread) Unseen() (ts string) {
	for _, m := range t.Status.Marks {
		if !m.Seen && !m.Dropped && t.Run != nil && m.Turn >= t.Turn.Number {
			return m.TS
		}
	}
	return ""
}

// AskedBefore reports whether all that the thread is working on was written in Slack before ts.
func (t *Thread) AskedBefore(ts string) (before bool) {
	for _, m := range t.Status.Marks {
		if m.Turn >= t.Turn.Number && !m.Dropped {
			if before = m.TS < ts; !before {
				return false
			}
		}
	}
	return before && t.Turn.Source == t.Turn.Number
}

// AskedAfter returns the first turn with a message that was written after a control, or 0. Where the
// control's ts is in whole seconds, the order of arrival decides within its second.
func (s *Status) AskedAfter(ts string, event int64) (turn int) {
	for _, m := range s.Marks {
		sooner := m.TS <= ts || strings.HasPrefix(m.TS, ts+".") && m.Event < event
		if ts != "" && !sooner && !m.Dropped && (turn == 0 || m.Turn < turn) {
			turn = m.Turn
		}
	}
	return turn
}

// dropMarks has the messages that a stop clears from the queue marked along with the stopped turn's.
func (s *Status) dropMarks(stopped int) {
	for i := range s.Marks {
		if m := &s.Marks[i]; m.Turn > stopped {
			m.Turn, m.Dropped = stopped, true
		}
	}
}

// passMarks hands a turn's messages to its re-run.
func (s *Status) passMarks(from, to int) {
	for i := range s.Marks {
		if m := &s.Marks[i]; m.Turn == from && !m.Dropped {
			m.Turn = to
		}
	}
}

// Finish notes that a turn has had its last status. Its marks are kept, since it may be re-run.
func (s *Status) Finish(turn int) {
	*s = Status{Done: turn, Marks: slices.DeleteFunc(s.Marks, func(m Mark) bool { return m.Turn < turn })}
}
