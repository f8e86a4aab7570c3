package selfhost

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// The parts of a box's folder.
const (
	specFile   = "box.json"
	bootFile   = "boot.json"
	tokenFile  = "token"
	eventsFile = "events.jsonl"
	diskDir    = "disk"
	socketsDir = "sockets"
)

var validID = regexp.MustCompile(`^bx_[0-9a-f]{20}$`)

// A sandbox is the service's side of one box.
type sandbox struct {
	b *Backend
	Place
	// building is true for the sandbox in which a template is made.
	building bool

	// busy is held through each call that starts, stops, copies or instructs the box. It guards these three.
	busy   chan struct{}
	loaded bool
	spec   savedSpec
	// spare is a ready copy of the template, or "".
	spare string

	// mu is held only briefly, so that polls and the gateway never wait for a slow call.
	mu sync.Mutex
	// boot is nil while the box is archived. Changing it takes both locks.
	boot *boot
	// link is nil unless the runner is connected and has caught up.
	link    *link
	token   string
	journal journal
	// tabs counts the model calls that are under way.
	tabs int
	// changed is closed and replaced when the link or a run begins or ends.
	changed chan struct{}
}

// savedSpec is what a box keeps of its box.Spec. Its tags are a storage format.
type savedSpec struct {
	Key     string            `json:"key"`
	Env     map[string]string `json:"env"`
	Profile string            `json:"profile"`
	// Installation is the database that the box was made for.
	Installation string `json:"installation"`
}

func (b *Backend) newSandbox(id, dir string) *sandbox {
	s := &sandbox{b: b, Place: Place{ID: id, Dir: dir}, busy: make(chan struct{}, 1), changed: make(chan struct{})}
	s.journal.path = s.path(eventsFile)
	return s
}

func (s *sandbox) path(parts ...string) string { return filepath.Join(s.Dir, filepath.Join(parts...)) }

// entry returns the one sandbox value for an id, whether or not the box exists.
func (b *Backend) entry(id string) (*sandbox, error) {
	if !validID.MatchString(id) {
		return nil, box.ErrGone
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.boxes[id] == nil {
		b.boxes[id] = b.newSandbox(id, b.path("boxes", id))
	}
	return b.boxes[id], nil
}

// acquire returns an existing box with busy held.
func (b *Backend) acquire(ctx context.Context, id string) (*sandbox, error) {
	s, err := b.entry(id)
	if err != nil {
		return nil, err
	}
	if err := s.hold(ctx); err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

// with calls do on an existing box with busy held.
func (b *Backend) with(ctx context.Context, id string, do func(s *sandbox) error) error {
	s, err := b.acquire(ctx, id)
	if err != nil {
		return classify(err)
	}
	defer s.release()
	return classify(do(s))
}

func (s *sandbox) hold(ctx context.Context) error {
	select {
	case s.busy <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.b.ctx.Err(); err != nil {
		s.release()
		return err
	}
	return nil
}

func (s *sandbox) release() { <-s.busy }

// load reads the box's folder, once, and serves the box if it was left running.
func (s *sandbox) load() error {
	if s.loaded {
		return nil
	}
	content, err := os.ReadFile(s.path(specFile))
	if errors.Is(err, fs.ErrNotExist) {
		return box.ErrGone
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(content, &s.spec); err != nil {
		return err
	}
	token, _ := os.ReadFile(s.path(tokenFile))
	s.mu.Lock()
	s.token, err = string(token), s.journal.load(s.b.ctx)
	s.mu.Unlock()
	if err != nil {
		return err
	}

	switch content, err = os.ReadFile(s.path(bootFile)); {
	case errors.Is(err, fs.ErrNotExist):
		s.endRun(agent.Event{Status: box.Failed, Error: diedMessage})
	case err != nil:
		return err
	default:
		var saved savedBoot
		_ = json.Unmarshal(content, &saved) // Only a power cut spoils it, and that ends the sandbox too.
		if _, err := s.serve(saved); err != nil {
			return err
		}
	}
	s.loaded = true
	return nil
}

// signal wakes those in await. The caller holds mu.
func (s *sandbox) signal() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await waits until done, which it calls with mu held, reports true.
func (s *sandbox) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Token implements gateway.Box.
func (s *sandbox) Token() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.token
}

// Turn implements gateway.Box. After a restart it waits for the runner, which may have an end to report.
func (s *sandbox) Turn(ctx context.Context) (turn context.Context) {
	_ = s.await(ctx, func() bool {
		run := s.journal.open()
		if run != nil && s.link != nil && run.ctx.Err() == nil {
			turn = run.ctx
		}
		return run == nil || s.link != nil
	})
	return turn
}

// classify gives a code to an error that has none, as box.Backend requires.
func classify(err error) error {
	_, classified := errors.AsType[*domain.Error](err)
	switch {
	case err == nil, classified, errors.Is(err, box.ErrGone), errors.Is(err, box.ErrArchived):
		return err
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return domain.Errorf(domain.Unavailable, "The sandbox did not answer in time.").Because(err)
	case diskIsFull(err):
		return domain.Errorf(domain.Permanent, "The disk that holds the sandboxes is full.").Because(err)
	default:
		return domain.Errorf(domain.Permanent, "sark could not use the sandbox. Its log has the details.").Because(err)
	}
}
