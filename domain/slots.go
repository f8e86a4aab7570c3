package domain

import (
	"slices"
	"time"
)

// Caps limit the boxes that are active at once.
type Caps struct {
	Total, PerUser int
}

// A Holder is a thread whose box counts against the caps.
type Holder struct {
	Key   int64
	Owner string
	// BoxKey is the Key of its box.
	BoxKey string
	// IdleSince is zero for a box that is in use. Leaving is true for one that is being archived.
	IdleSince time.Time
	Leaving   bool
}

// A Waiter is a thread in line for a slot.
type Waiter struct {
	Key   int64
	Owner string
}

// A SlotPlan says, by key, which waiters start, which holders are archived to make room, and which
// waiters nothing can be done for yet.
type SlotPlan struct {
	Admit, Evict, Blocked []int64
}

// PlanSlots serves waiters oldest first. At a cap it archives the longest-idle box under that cap. A
// waiter who is held by their own cap holds up nobody else.
func PlanSlots(holders []Holder, waiters []Waiter, caps Caps) SlotPlan {
	var plan SlotPlan
	total, byUser := len(holders), map[string]int{}
	var spare []Holder
	for _, h := range holders {
		byUser[h.Owner]++
		if h.Leaving || !h.IdleSince.IsZero() {
			spare = append(spare, h)
		}
	}
	// Boxes that are leaving anyway come first, as their IdleSince is zero.
	slices.SortStableFunc(spare, func(a, b Holder) int { return a.IdleSince.Compare(b.IdleSince) })

	for _, w := range waiters {
		userFull := w.Owner != "" && byUser[w.Owner] >= caps.PerUser
		if !userFull && total < caps.Total {
			plan.Admit = append(plan.Admit, w.Key)
			total++
			byUser[w.Owner]++
			continue
		}
		i := slices.IndexFunc(spare, func(h Holder) bool { return !userFull || h.Owner == w.Owner })
		if i < 0 {
			plan.Blocked = append(plan.Blocked, w.Key)
			continue
		}
		if !spare[i].Leaving {
			plan.Evict = append(plan.Evict, spare[i].Key)
		}
		if !userFull {
			byUser[w.Owner]++ // The slot is as good as theirs.
		}
		spare = slices.Delete(spare, i, i+1)
	}
	return plan
}
