package selfhost

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// A journal is a box's event log, and the state of its latest run.
type journal struct {
	path   string
	size   int64
	latest *run
}

// A run is the sum of its events.
type run struct {
	id         string
	seq, bytes int
	deadline   time.Time
	account    domain.Account
	author     domain.Author
	progress   box.Progress
	end        agent.Event
	// ctx bounds the run's use of the model. It ends at the deadline, at an interrupt or with the run.
	ctx    context.Context
	cancel context.CancelFunc
}

// fold returns the run as it stands after event. A prompt begins a new one.
func (r *run) fold(event agent.Event) *run {
	if event.Type == agent.EventPrompt {
		r = &run{id: event.Run, deadline: event.Deadline, account: event.Account, author: event.Author, progress: box.Progress{Status: box.Running}, cancel: func() {}}
	}
	if r == nil || r.id != event.Run {
		return r
	}
	r.seq = max(r.seq, event.Seq)
	switch p := &r.progress; event.Type {
	case agent.EventReceipt:
		p.Receipt = p.Receipt.With(*event.Receipt)
		if link := event.Receipt.PullRequest; link != "" && !slices.Contains(p.PullRequests, link) {
			p.PullRequests = append(p.PullRequests, link)
		}
	case agent.EventConversation:
		p.Conversation = event.Conversation
	case agent.EventToolCall:
		p.Calls = append(p.Calls, *event.Call)
	case agent.EventToolFailed:
		if event.CallNumber >= 1 && event.CallNumber <= len(p.Calls) {
			p.Calls[event.CallNumber-1].Failed = true
		}
	case agent.EventEnd:
		p.Status, p.Answer, p.Error = event.Status, event.Text, event.Error
		r.end = event
		r.cancel()
	}
	return r
}

// admits reports whether an event from the sandbox is new, well formed and within the run's bounds.
func (r *run) admits(event agent.Event) bool {
	if event.Run != r.id || event.Seq <= r.seq || event.Receipt != nil {
		return false
	}
	fits := event.Seq < agent.MaxRunEvents && r.bytes < agent.MaxRunBytes
	switch event.Type {
	case agent.EventEnd:
		return !event.Unsent && slices.Contains([]box.Status{box.Finished, box.Failed, box.Interrupted}, event.Status)
	case agent.EventToolCall:
		return fits && event.Call != nil
	case agent.EventConversation, agent.EventToolFailed, agent.EventResponse:
		return fits
	}
	return false
}

// ending makes an end that the service decides on into the run's next event.
func (r *run) ending(end agent.Event) agent.Event {
	end.Run, end.Seq, end.Type, end.At = r.id, r.seq+1, agent.EventEnd, time.Now()
	return end
}

// arm starts the run's use of the model.
func (r *run) arm(ctx context.Context) {
	if r.deadline.IsZero() {
		r.ctx, r.cancel = context.WithCancel(ctx)
	} else {
		r.ctx, r.cancel = context.WithDeadline(ctx, r.deadline)
	}
}

// open returns the latest run if it has not ended.
func (j *journal) open() *run {
	if j.latest != nil && j.latest.progress.Status == box.Running {
		return j.latest
	}
	return nil
}

func (j *journal) load(ctx context.Context) error {
	j.latest, j.size = nil, 0
	err := scanEvents(j.path, 0, func(event agent.Event, end int64) bool {
		j.latest, j.size = j.latest.fold(event), end
		return true
	})
	if run := j.open(); run != nil {
		run.arm(ctx)
	}
	return err
}

// write adds an event after the last whole one, over any that a crash or a full disk cut short.
func (j *journal) write(event agent.Event, durable bool) (int, error) {
	line, err := json.Marshal(event)
	if err != nil {
		return 0, err
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return len(line), err
	}
	n, err := file.WriteAt(append(line, '\n'), j.size)
	if err == nil && durable {
		err = file.Sync()
	}
	if err == nil {
		j.size += int64(n)
	}
	return len(line), errors.Join(err, file.Close())
}

// find returns an earlier run, or nil.
func (j *journal) find(id string) (found *run, err error) {
	err = scanEvents(j.path, 0, func(event agent.Event, _ int64) bool {
		if event.Run == id {
			found = found.fold(event)
		}
		return true
	})
	return found, err
}

// scanEvents gives each event from an offset on, with the offset of its end, until each returns false.
func scanEvents(path string, offset int64, each func(event agent.Event, end int64) bool) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		offset += int64(len(line))
		var event agent.Event
		if json.Unmarshal(line, &event) == nil && !each(event, offset) {
			return nil
		}
	}
}

// record adds an event to the open run, and announces it. The caller holds mu.
func (s *sandbox) record(event agent.Event) {
	size, err := s.journal.write(event, false)
	if err != nil {
		s.b.config.Logger.Error("could not save a run's event", "box", s.ID, "error", err)
	}
	s.journal.latest.fold(event).bytes += size
	switch event.Type {
	case agent.EventEnd:
		s.signal()
		s.b.hints.add(s.ID, true)
	case agent.EventToolCall:
		s.b.hints.add(s.ID, false)
	}
}

// endRun ends the open run, if there is one.
func (s *sandbox) endRun(end agent.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if run := s.journal.open(); run != nil {
		s.record(run.ending(end))
	}
}
