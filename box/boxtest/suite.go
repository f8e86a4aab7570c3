package boxtest

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// patience bounds every wait. Only a failing test takes this long.
const patience = time.Minute

type suite struct {
	Harness
	t   *testing.T
	ctx context.Context
	mcp *MCP
}

// until waits for done to report true.
func until(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "gave up waiting for %s", what)
	}
}

// retry repeats a call that had no effect, as sark does, and returns its first other outcome.
func retry(t testing.TB, call func() error) (err error) {
	t.Helper()
	until(t, "the backend to be available", func() bool {
		err = call()
		return domain.CodeOf(err) != domain.Unavailable
	})
	return err
}

// Await polls a run until it has ended.
func Await(t testing.TB, backend box.Backend, id string, run box.Run) (progress box.Progress) {
	t.Helper()
	until(t, "the run to end", func() bool {
		require.NoError(t, retry(t, func() (err error) {
			progress, err = backend.Poll(t.Context(), id, run)
			return err
		}))
		return progress.Status != box.Running
	})
	return progress
}

// NewPrompt returns a prompt with a fresh marker and one message.
func NewPrompt(words string) box.Prompt {
	marker := rand.Text()
	return box.Prompt{Marker: marker, Text: marker + "\n" + words, Messages: []string{words}, Cap: 10 * time.Minute}
}

func newSpec(thread string) box.Spec {
	return box.Spec{Key: rand.Text(), Env: map[string]string{"SLACK_THREAD_ID": thread}}
}

// on makes a call that takes only a box's id.
func (s *suite) on(id string, call func(context.Context, string) error) error {
	s.t.Helper()
	return retry(s.t, func() error { return call(s.ctx, id) })
}

func (s *suite) create(spec box.Spec) (id string, err error) {
	s.t.Helper()
	err = retry(s.t, func() (err error) {
		id, err = s.Backend.Create(s.ctx, spec)
		return err
	})
	return id, err
}

func (s *suite) register(id, token string) error {
	s.t.Helper()
	return retry(s.t, func() error { return s.Backend.Register(s.ctx, id, token) })
}

// ready returns a box that can be prompted.
func (s *suite) ready(spec box.Spec) string {
	s.t.Helper()
	id, err := s.create(spec)
	require.NoError(s.t, err)
	require.NoError(s.t, s.register(id, "token-"+spec.Key))
	return id
}

func (s *suite) resume(id string) {
	s.t.Helper()
	require.NoError(s.t, s.on(id, s.Backend.Resume))
	require.NoError(s.t, s.register(id, "token-resumed"))
}

func (s *suite) send(id string, prompt box.Prompt) (run box.Run, err error) {
	s.t.Helper()
	err = retry(s.t, func() (err error) {
		run, err = s.Backend.Prompt(s.ctx, id, prompt)
		return err
	})
	return run, err
}

func (s *suite) start(id string, prompt box.Prompt) box.Run {
	s.t.Helper()
	run, err := s.send(id, prompt)
	require.NoError(s.t, err)
	require.NotEmpty(s.t, run.ID)
	return run
}

func (s *suite) prompt(step Step) box.Prompt { return NewPrompt(s.Say(step)) }

// do runs a step that must finish.
func (s *suite) do(id string, step Step) box.Progress {
	s.t.Helper()
	progress := Await(s.t, s.Backend, id, s.start(id, s.prompt(step)))
	require.Equal(s.t, box.Finished, progress.Status, "%+v", progress)
	return progress
}

func (s *suite) active() []box.Listing {
	s.t.Helper()
	listings, err := s.Backend.Active(s.ctx)
	require.NoError(s.t, err)
	return listings
}
