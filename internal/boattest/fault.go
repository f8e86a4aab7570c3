package boattest

import (
	"slices"
	"time"
)

// A Fault changes what happens to some calls. A call meets the oldest fault that matches it, and no other.
type Fault struct {
	Op Op
	// Only, if set, picks the calls. It and the hooks may use the server.
	Only func(Call) bool
	// Times is how many calls it meets. With 0 it stays until it is removed.
	Times int

	// Before runs ahead of the call's effect, and After between that and the reply. They may block.
	Before, After func(Call)
	// Hang delays the call. One whose client gives up meanwhile has no effect.
	Hang time.Duration
	// Drop cuts the connection before the effect.
	Drop bool
	// Status refuses the call with Code. With no Code, the reply has no envelope.
	Status     int
	Code       string
	RetryAfter time.Duration
	// LoseReply lets the call take effect, and then cuts the connection or, if it is set, answers Status.
	LoseReply bool
}

// Inject adds a fault, and returns a function that removes it.
func (s *Server) Inject(f Fault) (remove func()) {
	s.locked(func() { s.faults = append(slices.Clip(s.faults), &f) })
	return func() { s.locked(func() { s.remove(&f) }) }
}

// remove copies the list, which faultFor reads without the lock.
func (s *Server) remove(f *Fault) {
	s.faults = slices.DeleteFunc(slices.Clone(s.faults), func(other *Fault) bool { return other == f })
}

func (s *Server) faultFor(c Call) (met Fault) {
	for _, f := range read(s, func() []*Fault { return s.faults }) {
		if f.Op != Any && f.Op != c.Op || f.Only != nil && !f.Only(c) {
			continue
		}
		if read(s, func() bool {
			if !slices.Contains(s.faults, f) {
				return false
			}
			if f.Times--; f.Times == 0 {
				s.remove(f)
			}
			met = *f
			return true
		}) {
			break
		}
	}
	return met
}

func (f Fault) refusal() reply {
	if f.Status == 0 {
		return reply{}
	}
	return refuse(f.Status, f.Code).wait(f.RetryAfter)
}
