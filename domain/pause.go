package domain

import "time"

const pausedDelay = "sark is paused by its operator."

// held reports whether the thread has work that a pause keeps from starting.
func (t *Thread) held() bool { return t.Paused && t.needsBox() && !t.handedOver() }

// nextWhileHeld has no deadline. It only keeps a long pause from paying for a box that nobody can use.
func nextWhileHeld(t *Thread, p Policy) Step {
	if t.Box.State == BoxUp {
		return Step{DoBeginArchive, t.ActiveAt.Add(p.IdleStop)}
	}
	return Step{}
}

// TellPause tells the thread why its turn does not start.
func (t *Thread) TellPause(now time.Time) {
	t.Run.ToldPause = true
	t.Notify(pausedDelay+" Your message is kept, and will run when sark is resumed.", now)
}
