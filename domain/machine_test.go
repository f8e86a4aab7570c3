package domain_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/domain"
)

var policy = domain.Policy{IdleStop: 15 * time.Minute, RunCap: time.Hour, Registrar: "r", ToolCallsPerMinute: 120}

// A world runs threads against boxes in memory, with every call split from the recording of its result,
// so that anything can happen in between. internal/e2e does the like through the real service.
type world struct {
	t       *rapid.T
	now     time.Time
	threads []*subject
	boxes   map[string]*simBox
	byKey   map[string]string
	full    bool
	paused  bool
}

type subject struct {
	*domain.Thread
	messages map[int64]domain.Message
	turns    map[int]domain.Turn
	// prompts counts the runs of each turn.
	prompts map[int]int
	// pending has the results that each lane's job has yet to record.
	pending [domain.LaneCount]func()
	tried   string
}

type simBox struct {
	archived bool
	unsaved  bool
	epoch    int64
	markers  []string
	running  bool
	outcome  domain.TurnStatus
}

func (w *world) add(state domain.State) *subject {
	s := &subject{
		Thread:   &domain.Thread{Key: int64(len(w.threads) + 1), State: state},
		messages: map[int64]domain.Message{}, turns: map[int]domain.Turn{}, prompts: map[int]int{},
	}
	w.threads = append(w.threads, s)
	return s
}

func (w *world) next(s *subject, lane domain.LaneID) domain.Step {
	return domain.Next(s.Thread, lane, policy, w.now)
}

// commit ends a transaction as the jobs package does.
func (w *world) commit(s *subject) {
	s.Paused = w.paused
	for i := 0; ; i++ {
		step := w.next(s, domain.StepLane)
		require.Less(w.t, i, 16, "does not settle: %s", step.Action)
		if !step.Due(w.now) {
			break
		}
		if w.paused {
			require.NotContains(w.t, []domain.Action{domain.DoClaimSlot, domain.DoBeginSend, domain.DoGiveUpSlot}, step.Action, "while paused")
		}
		if step.Action == domain.DoClaimSlot && w.full {
			s.Queue(w.now)
		} else if step.Action == domain.DoClaimSlot {
			s.Admit()
		} else if !s.Apply(step.Action, policy, w.now) {
			break
		}
	}
	s.ShowProgress()
	for _, m := range slices.Concat(s.Changes.Added, s.Changes.Revised) {
		s.messages[m.Seq] = m
	}
	for _, turn := range s.Changes.Turns {
		require.False(w.t, s.turns[turn.Number].EndedAt.After(time.Time{}), "turn %d changed after its end", turn.Number)
		require.True(w.t, turn.Number == 1 || s.turns[turn.Number-1].Status.Over(), "two turns are unfinished")
		s.turns[turn.Number] = turn
	}
	s.Changes = domain.Changes{}
}

func (w *world) stop(s *subject) {
	drained := s.Inbox.Drained
	if s.Stop(0, w.now) {
		for _, m := range s.messages {
			if m.Kind == domain.UserMessage && m.Seq > drained {
				s.Drop(m)
			}
		}
	}
}

// work records the lane's pending result, or makes its next call with this fault. It reports whether it did either.
func (w *world) work(s *subject, lane domain.LaneID, fault domain.Code) bool {
	if record := s.pending[lane]; record != nil {
		s.pending[lane] = nil
		record()
		w.commit(s)
		return true
	}
	w.commit(s)
	step, turn := w.next(s, lane), s.Turn.Number
	if !step.Due(w.now) {
		return false
	}
	marker, firstTry := "", false
	if step.Action == domain.DoSend {
		marker, firstTry = s.Run.Marker, s.tried != s.Run.Marker
	}
	record := func() {}
	if fault == "" || fault == domain.Unsure {
		record = w.call(s, step.Action)
	}
	if marker != "" {
		s.tried = marker
	}
	s.pending[lane] = func() {
		if fault == "" {
			s.Succeeded(lane)
			record()
			return
		}
		if firstTry && fault != domain.Unsure && s.Sending(marker) {
			s.Unsent(w.now)
		}
		if !s.Backoff(lane, domain.Errorf(fault, "Fault."), w.now) {
			s.GiveUp(step.Action, turn, "Fault.", w.now)
		}
	}
	return true
}

func (w *world) call(s *subject, action domain.Action) func() {
	box, lost, stopped := w.boxes[s.Box.ID], func() { s.BoxLost(w.now) }, func() { s.BoxStopped(w.now) }
	switch {
	case action == domain.DoInterrupt:
		if box != nil && box.running {
			box.running, box.outcome = false, domain.TurnInterrupted
		}
		return s.Interrupted
	case action == domain.DoLend:
		return w.lend(s)
	case action == domain.DoStart && s.Box.ID == "":
		return w.create(s)
	case action == domain.DoSend:
		return w.send(s, box)
	case box == nil:
		return lost
	case action == domain.DoStart:
		box.archived = false
		id := s.Box.ID
		return func() { s.BoxStarted(id) }
	case action == domain.DoArchive:
		box.archived, box.running, box.unsaved = true, false, false
		return stopped
	case box.archived:
		return stopped
	case action == domain.DoRegister:
		token := domain.Registration{Epoch: s.Epoch, Registrar: policy.Registrar, IssuedAt: w.now}
		box.epoch = s.Epoch
		return func() { s.BoxRegistered(token) }
	case action == domain.DoFetch:
		turn := s.Turn.Number
		return func() { s.Fetched(turn) }
	}
	require.Equal(w.t, domain.DoPoll, action)
	marker, hints, seen := s.Run.Marker, s.Run.Hints, *box
	return func() {
		if !s.Following(marker) {
			return
		}
		if s.Run.HintsSeen = hints; seen.running {
			s.StillRunning(time.Minute, w.now)
		} else {
			s.Ended(domain.Outcome{Status: seen.outcome, Answer: "answer"}, w.now)
		}
	}
}

func (w *world) create(s *subject) func() {
	id, made := w.byKey[s.Box.Key]
	if !made {
		if from := s.Box.From; from != "" && w.boxes[from] == nil {
			return func() { s.BoxLost(w.now) }
		} else if from != "" {
			require.False(w.t, w.boxes[from].unsaved, "forked a box that has unsaved work")
			require.NotEqual(w.t, w.threads[s.Origin.Parent-1].Epoch, w.boxes[from].epoch, "forked a disk with a valid token")
		}
		id = fmt.Sprint("box", len(w.byKey))
		w.byKey[s.Box.Key], w.boxes[id] = id, &simBox{}
	}
	return func() { s.BoxStarted(id) }
}

func (w *world) lend(s *subject) func() {
	forks := slices.Clone(s.Loan.Forks)
	var done []int64
	for _, key := range forks {
		if !w.threads[key-1].Borrow(s.Thread, w.now) {
			done = append(done, key)
		}
		w.commit(w.threads[key-1])
	}
	return func() {
		s.LoanChecked(forks, w.now)
		for _, key := range done {
			s.Release(key)
		}
	}
}

func (w *world) send(s *subject, box *simBox) func() {
	marker := s.Run.Marker
	started, unsent := func() { s.Started(marker, "c", time.Second, w.now) }, func() { s.Unsent(w.now) }
	switch first := s.tried != marker; {
	case !first && box == nil:
		return func() { s.BoxLost(w.now) }
	case !first && slices.Contains(box.markers, marker):
		return started
	case !first || !s.Run.StopAt.IsZero():
		return unsent
	case box == nil:
		return func() { unsent(); s.BoxLost(w.now) }
	case box.archived:
		return func() { unsent(); s.BoxStopped(w.now) }
	}
	require.False(w.t, box.running, "two runs in one box")
	require.Equal(w.t, s.Epoch, box.epoch, "a run began with a retired token")
	box.running, box.unsaved, box.markers = true, true, append(box.markers, marker)
	s.prompts[s.Turn.Number]++
	require.Equal(w.t, 1, s.prompts[s.Turn.Number], "a turn ran twice")
	return started
}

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
