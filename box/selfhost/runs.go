package selfhost

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

const (
	// pollInterval is only a backstop: Watch announces all that happens.
	pollInterval = 5 * time.Second
	// maxLoggedPromptChars is how much of a prompt the event log keeps.
	maxLoggedPromptChars = 100_000
)

// Register implements box.Backend. The token stays with the gateway, and takes effect at once.
func (b *Backend) Register(ctx context.Context, id, token string) error {
	return b.with(ctx, id, func(s *sandbox) error {
		if _, err := s.connect(ctx); err != nil {
			return err
		}
		return s.setToken(token)
	})
}

func (s *sandbox) setToken(token string) error {
	if err := saveFile(s.path(tokenFile), strings.NewReader(token), 0o600, false); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
	return nil
}

// Prompt implements box.Backend. A run's id is its prompt's marker.
func (b *Backend) Prompt(ctx context.Context, id string, prompt box.Prompt) (box.Run, error) {
	s, err := b.acquire(ctx, id)
	if err != nil {
		return box.Run{}, classify(err)
	}
	defer s.release()
	profile := s.profile()
	if err := b.models[profile.Agent].CheckKey(); err != nil {
		return box.Run{}, err
	}
	if prompt.Effort != "" && !slices.Contains(b.For(profile).Efforts(ctx), prompt.Effort) {
		return box.Run{}, domain.Errorf(domain.Invalid, "This agent does not take the effort %q.", domain.Line(prompt.Effort, 40))
	}
	if err := s.makeReady(ctx); err != nil {
		return box.Run{}, classify(err)
	}
	if err := domain.CheckLease(ctx); err != nil {
		return box.Run{}, err
	}
	l, err := s.openRun(prompt)
	if err != nil {
		return box.Run{}, classify(err)
	}
	if err := l.send(agent.Command{Start: &agent.Task{
		Run: prompt.Marker, Provider: profile.Agent, Model: profile.Model, Effort: prompt.Effort,
		Conversation: prompt.Conversation, Text: prompt.Text, Messages: prompt.Messages, Cap: prompt.Cap,
		Checkout: b.checkout(profile, prompt.Author.Branch), Confined: gateway.Hosts(profile.Egress).Confined(),
	}}); err != nil {
		s.detach(l)
		return box.Run{}, domain.Errorf(domain.Unsure, "The sandbox may not have taken the prompt.").Because(err)
	}
	return box.Run{ID: prompt.Marker, Conversation: prompt.Conversation, FirstPoll: pollInterval}, nil
}

// makeReady waits for an idle runner, and restarts a sandbox that another build or agent left behind.
func (s *sandbox) makeReady(ctx context.Context) error {
	if _, err := s.connect(ctx); err != nil {
		return err
	}
	if s.openRunNow() != nil {
		return domain.Errorf(domain.Unavailable, "The sandbox is still busy with an earlier run.")
	}
	if s.boot.Build == s.buildName() {
		return nil
	}
	token := s.Token()
	if err := s.stop(ctx, box.Failed); err != nil {
		return err
	}
	if err := s.setToken(token); err != nil {
		return err
	}
	return s.start(ctx)
}

func (s *sandbox) openRunNow() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journal.open()
}

// openRun records a prompt for good, and returns the link to send it on. If it is not sent there, the
// runner's next Hello shows that.
func (s *sandbox) openRun(prompt box.Prompt) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil {
		return nil, domain.Errorf(domain.Unavailable, "The sandbox did not answer.")
	}
	event := agent.Event{Run: prompt.Marker, Type: agent.EventPrompt, At: time.Now(), Account: prompt.Account}
	if s.holdsCode() {
		event.Author = prompt.Author
	}
	event.Text, _ = domain.Cut(domain.Clean(prompt.Text), maxLoggedPromptChars)
	if prompt.Cap > 0 {
		event.Deadline = event.At.Add(prompt.Cap + time.Second) // The runner's own timer starts later, and should win.
	}
	if _, err := s.journal.write(event, true); err != nil {
		return nil, err
	}
	s.journal.latest = s.journal.latest.fold(event)
	s.journal.latest.arm(s.b.ctx)
	return s.link, nil
}

// lookUp returns a copy of a run that is up to date with the sandbox, or nil.
func (b *Backend) lookUp(ctx context.Context, id, runID string) (found *run, err error) {
	s, err := b.entry(id)
	if err != nil {
		return nil, err
	}
	unsettled := false
	latest := func() *run {
		s.mu.Lock()
		defer s.mu.Unlock()
		r := s.journal.latest
		if r == nil || r.id != runID || r.progress.Status == box.Running && s.link == nil {
			return nil
		}
		if r.progress.Status != box.Running {
			b.hints.seen(id)
			unsettled = s.tabs > 0
		}
		snapshot := *r
		snapshot.progress.Calls = slices.Clone(r.progress.Calls)
		return &snapshot
	}
	if found = latest(); found != nil && !unsettled {
		return found, nil
	}
	err = b.with(ctx, id, func(s *sandbox) (err error) {
		if _, err := s.running(ctx); err != nil {
			return err
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
		if found = latest(); found == nil {
			found, err = s.journal.find(runID)
		}
		return err
	})
	return found, err
}

// FindRun implements box.Backend.
func (b *Backend) FindRun(ctx context.Context, id, marker string) (box.Run, bool, error) {
	r, err := b.lookUp(ctx, id, marker)
	if err != nil || r == nil || r.end.Unsent {
		return box.Run{}, false, err
	}
	found := box.Run{ID: r.id, Conversation: r.progress.Conversation}
	if r.progress.Status == box.Running {
		found.FirstPoll = pollInterval
	}
	return found, true, nil
}

// Poll implements box.Backend. It works on an archived box too.
func (b *Backend) Poll(ctx context.Context, id string, run box.Run) (box.Progress, error) {
	r, err := b.lookUp(ctx, id, run.ID)
	switch {
	case err != nil:
		return box.Progress{}, err
	case r == nil:
		return box.Progress{Status: box.Failed, Error: "The sandbox has no record of the run."}, nil
	case r.end.NoConversation:
		return box.Progress{}, box.ErrNoConversation
	}
	r.progress.NextPoll = pollInterval
	return r.progress, nil
}

// Interrupt implements box.Backend. It returns once the run has ended.
func (b *Backend) Interrupt(ctx context.Context, id string) error {
	return b.with(ctx, id, func(s *sandbox) error {
		r := s.openRunNow()
		if r == nil {
			return nil
		}
		r.cancel()
		limited, cancel := context.WithTimeout(ctx, runnerLimit)
		defer cancel()
		for limited.Err() == nil && s.openRunNow() != nil {
			l, err := s.connect(ctx)
			if errors.Is(err, box.ErrArchived) {
				return nil
			} else if err != nil {
				return err
			}
			_ = l.send(agent.Command{Interrupt: r.id})
			_ = s.await(limited, func() bool { return s.journal.open() == nil || s.link != l })
		}
		if s.openRunNow() == nil {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		return s.stop(ctx, box.Interrupted)
	})
}
