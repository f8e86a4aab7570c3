package domain_test

import (
	"fmt"
	"slices"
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
