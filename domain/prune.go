package domain

import "time"

// Prunable reports whether the thread and its box can be destroyed without disturbing anything: nobody has
// used it since the cutoff, its box is neither active nor promised to a fork, and no lane has work left.
func (t *Thread) Prunable(cutoff time.Time) bool {
	if !t.ActiveAt.Before(cutoff) || t.needsBox() || t.Box.HoldsSlot() || t.Loan != nil {
		return false
	}
	for lane := range LaneCount {
		if Next(t, lane, Policy{}, cutoff).Action != Rest {
			return false
		}
	}
	return true
}
