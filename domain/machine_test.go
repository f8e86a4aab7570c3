package domain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/domain"
)

// actions are all that can happen to a world, in any order.
func (w *world) actions() map[string]func(*rapid.T) {
	on := func(act func(*rapid.T, *subject)) func(*rapid.T) {
		return func(t *rapid.T) {
			s := w.threads[rapid.IntRange(0, len(w.threads)-1).Draw(t, "thread")]
			act(t, s)
			w.commit(s)
		}
	}
	control := func(act func(*rapid.T, *subject)) func(*rapid.T) {
		return on(func(t *rapid.T, s *subject) {
			if !s.Deleted {
				act(t, s)
			}
		})
	}
	work := on(func(t *rapid.T, s *subject) {
		for range rapid.IntRange(1, 6).Draw(t, "steps") {
			w.work(s, domain.StepLane, "")
		}
	})
	return map[string]func(*rapid.T){
		"message": control(func(t *rapid.T, s *subject) {
			m := domain.Message{Text: "do"}
			if rapid.Bool().Draw(t, "attached") {
				m.Attachments = []domain.Attachment{{Name: "a"}}
			}
			_, _ = s.Accept(m, "", w.now)
		}),
		"control": control(func(t *rapid.T, s *subject) {
			switch rapid.SampledFrom([]string{"stop", "rerun", "archive", "fork", "stop", "rerun", "fork", "delete"}).Draw(t, "control") {
			case "stop":
				w.stop(s)
			case "rerun":
				_ = s.Rerun(0, "", domain.Person{}, w.now)
			case "archive":
				w.stop(s)
				s.AskArchive()
			case "delete":
				w.stop(s)
				s.Delete()
			case "fork":
				if s.CanFork() == nil && len(w.threads) < 4 {
					s.Lend(w.add(s.ForkState(domain.Person{}, nil, w.now)).Key)
				}
			}
		}),
		"work": work, "work more": work, "work yet more": work,
		"interrupt": on(func(t *rapid.T, s *subject) {
			w.work(s, domain.InterruptLane, rapid.SampledFrom([]domain.Code{"", "", domain.Unavailable, domain.Unsure, domain.Permanent}).Draw(t, "fault"))
		}),
		"fault": on(func(t *rapid.T, s *subject) {
			w.work(s, domain.StepLane, rapid.SampledFrom([]domain.Code{domain.Unavailable, domain.Unsure, domain.Permanent}).Draw(t, "fault"))
		}),
		"refused key": on(func(t *rapid.T, s *subject) {
			for range rapid.IntRange(1, 6).Draw(t, "steps") {
				w.work(s, domain.StepLane, domain.Permanent)
				w.work(s, domain.InterruptLane, domain.Permanent)
			}
		}),
		"start a turn": control(func(_ *rapid.T, s *subject) {
			_, _ = s.Accept(domain.Message{Text: "do"}, "", w.now)
			for range 8 {
				w.work(s, domain.StepLane, "")
			}
		}),
		"crash": on(func(_ *rapid.T, s *subject) { clear(s.pending[:]) }),
		"box": on(func(t *rapid.T, s *subject) {
			box := w.boxes[s.Box.ID]
			switch event := rapid.IntRange(0, 5).Draw(t, "event"); {
			case box == nil:
			case event == 4:
				box.archived, box.running, box.unsaved = true, false, false
			case event == 5:
				delete(w.boxes, s.Box.ID)
			case box.running:
				box.running, box.outcome = false, domain.TurnFinished
				s.Hint()
			}
		}),
		"time": func(t *rapid.T) {
			w.now = w.now.Add(rapid.SampledFrom([]time.Duration{time.Second, 10 * time.Second, time.Minute, 7 * time.Hour}).Draw(t, "wait"))
		},
		"pause": func(t *rapid.T) {
			w.paused = rapid.IntRange(0, 3).Draw(t, "paused") == 3
			for _, s := range w.threads {
				w.commit(s)
				require.False(t, s.Prunable(w.now.Add(time.Second)) && w.inUse(s), "a thread in use may be pruned")
			}
		},
		"caps": on(func(t *rapid.T, s *subject) {
			if w.full = rapid.IntRange(0, 3).Draw(t, "full") == 3; !w.full && s.Box.State == domain.BoxQueued {
				s.Admit()
			}
		}),
	}
}

// inUse reports whether destroying the thread would lose a message, a run, or the files that a fork waits for.
func (w *world) inUse(s *subject) bool {
	box := w.boxes[s.Box.ID]
	return s.Inbox.Queued > 0 || s.Turn.Number > 0 && !s.Turn.Status.Over() || box != nil && (box.running || box.unsaved) ||
		slices.ContainsFunc(w.threads, func(fork *subject) bool {
			return fork.Origin.Parent == s.Key && fork.Origin.Copying && fork.Box.ID == ""
		})
}

// heal lets everything work, until no thread has a step left.
func (w *world) heal() {
	w.full, w.paused = false, false
	for round := 0; ; round++ {
		require.Less(w.t, round, 500, "never comes to rest")
		worked, wake := false, time.Time{}
		for _, s := range w.threads {
			if s.Box.State == domain.BoxQueued {
				s.Admit()
			}
			if box := w.boxes[s.Box.ID]; box != nil && box.running {
				box.running, box.outcome = false, domain.TurnFinished
			}
			for _, lane := range []domain.LaneID{domain.StepLane, domain.InterruptLane} {
				worked = w.work(s, lane, "") || worked
				if step := w.next(s, lane); step.Action != domain.Rest && (wake.IsZero() || step.At.Before(wake)) {
					wake = step.At
				}
			}
		}
		if !worked && wake.IsZero() {
			return
		} else if !worked {
			w.now = wake
		}
	}
}

func TestEveryThreadComesToRestHavingRunEachMessageOnce(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := &world{t: t, now: time.Unix(1e9, 0), boxes: map[string]*simBox{}, byKey: map[string]string{}}
		w.add(domain.NewState(w.now))
		actions := w.actions()
		for range 3 {
			t.Repeat(actions)
		}
		w.heal()

		for _, s := range w.threads {
			require.Equal(t, domain.Idle, s.Phase())
			require.False(t, s.Box.HoldsSlot() || s.Loan != nil || s.Inbox.Queued > 0, "left over: %+v", s.State)
			answers := map[int]int{}
			for _, m := range s.messages {
				if m.Kind == domain.AgentMessage {
					answers[m.Turn]++
				}
				if turn := s.turns[m.Turn]; m.Kind == domain.UserMessage && !m.Dropped {
					require.True(t, turn.Runs(m) && turn.From < m.Seq && m.Seq <= turn.To, "message %+v is not in its turn %+v", m, turn)
				}
			}
			for n, turn := range s.turns {
				require.True(t, turn.Status.Over())
				require.True(t, turn.Status != domain.TurnFailed || turn.Error != "", "turn %d failed in silence", n)
				if turn.Status == domain.TurnFinished {
					require.Equal(t, [2]int{1, 1}, [2]int{s.prompts[n], answers[n]}, "runs and answers of turn %d", n)
				}
			}
		}
	})
}
