package boxtest

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// tokens returns the token of each post that contains text.
func (s *suite) tokens(text string) (tokens []string) {
	for _, post := range s.mcp.Posts(text) {
		tokens = append(tokens, post.Token)
	}
	return tokens
}

func (s *suite) postCarriesTheNewestToken() {
	id := s.ready(newSpec("one"))
	for _, token := range []string{"first", "second"} {
		require.NoError(s.t, s.register(id, token))
		calls := s.do(id, Step{Op: Post, Text: "hello-" + token}).Calls
		require.Equal(s.t, []string{token}, s.tokens("hello-"+token))

		require.NotEmpty(s.t, calls)
		last := calls[len(calls)-1]
		require.Equal(s.t, domain.ToolPost, last.Tool)
		require.Equal(s.t, domain.Digest(s.mcp.Posts("hello-" + token)[0].Text), last.Said)
		require.False(s.t, last.Failed)
		require.NotZero(s.t, last.At)
	}
}

func (s *suite) conversationContinues() {
	id := s.ready(newSpec("one"))
	run := s.start(id, s.prompt(Step{Op: Write, Name: "fruit.txt", Text: "banana"}))
	first := Await(s.t, s.Backend, id, run)
	require.NotEmpty(s.t, first.Calls)
	require.NotEmpty(s.t, first.Conversation)

	prompt := s.prompt(Step{Op: Read, Name: "fruit.txt"})
	prompt.Conversation = first.Conversation
	second := Await(s.t, s.Backend, id, s.start(id, prompt))
	require.Equal(s.t, box.Finished, second.Status)
	require.Equal(s.t, first.Conversation, second.Conversation)

	again := Await(s.t, s.Backend, id, run)
	require.Equal(s.t, first.Answer, again.Answer, "an ended run is final")
	require.Len(s.t, again.Calls, len(first.Calls))
}

func (s *suite) failureIsReported() {
	id := s.ready(newSpec("one"))
	progress := Await(s.t, s.Backend, id, s.start(id, s.prompt(Step{Op: Fail})))
	require.Equal(s.t, box.Failed, progress.Status)
	require.NotEmpty(s.t, progress.Error)

	unknown := box.Run{ID: "00000000-0000-4000-8000-000000000000"}
	require.Equal(s.t, box.Failed, Await(s.t, s.Backend, id, unknown).Status)
	s.do(id, Step{Op: Post, Text: "still-here"})
}

func (s *suite) interruptEndsTheRun() {
	id := s.ready(newSpec("one"))
	require.NoError(s.t, s.on(id, s.Backend.Interrupt), "with no run, it does nothing")

	run := s.start(id, s.prompt(Step{Op: Sleep}))
	progress, err := s.Backend.Poll(s.ctx, id, run)
	require.NoError(s.t, err)
	require.Equal(s.t, box.Running, progress.Status)

	require.NoError(s.t, s.on(id, s.Backend.Interrupt))
	require.Equal(s.t, box.Interrupted, Await(s.t, s.Backend, id, run).Status)
	s.do(id, Step{Op: Post, Text: "still-here"})
}

func (s *suite) archiveEndsTheRun() {
	id := s.ready(newSpec("one"))
	run := s.start(id, s.prompt(Step{Op: Sleep}))
	require.NoError(s.t, s.on(id, s.Backend.Archive))
	s.resume(id)
	require.Contains(s.t, []box.Status{box.Failed, box.Interrupted}, Await(s.t, s.Backend, id, run).Status)
	s.do(id, Step{Op: Post, Text: "still-here"})
}

func (s *suite) runOutlivesTheBackend() {
	id := s.ready(newSpec("one"))
	prompt := s.prompt(Step{Op: Sleep})
	run := s.start(id, prompt)

	s.Backend = s.Restart()
	found, ok, err := s.Backend.FindRun(s.ctx, id, prompt.Marker)
	require.NoError(s.t, err)
	require.True(s.t, ok)
	require.Equal(s.t, run.ID, found.ID)
	progress, err := s.Backend.Poll(s.ctx, id, found)
	require.NoError(s.t, err)
	require.Equal(s.t, box.Running, progress.Status)

	require.NoError(s.t, s.on(id, s.Backend.Interrupt))
	require.Equal(s.t, box.Interrupted, Await(s.t, s.Backend, id, found).Status)
	s.do(id, Step{Op: Post, Text: "still-here"})
	require.Len(s.t, s.tokens("still-here"), 1)
}

func (s *suite) refusedPromptIsNotSent() {
	id := s.ready(newSpec("one"))
	refusal := errors.New("the lease ran out")
	prompt := s.prompt(Step{Op: Post, Text: "unsent"})
	_, err := s.Backend.Prompt(domain.WithLease(s.ctx, func() error { return refusal }), id, prompt)
	require.ErrorIs(s.t, err, refusal)

	_, found, err := s.Backend.FindRun(s.ctx, id, prompt.Marker)
	require.NoError(s.t, err)
	require.False(s.t, found)
	require.Empty(s.t, s.tokens("unsent"))
}

// endWatcher waits on one run, and polls it only when it is told to.
type endWatcher struct {
	backend box.Backend
	id      string
	run     box.Run
	ended   atomic.Bool
}

func (w *endWatcher) Runs(ctx context.Context) ([]box.Watched, bool, error) {
	if w.ended.Load() {
		<-ctx.Done()
		return nil, false, ctx.Err()
	}
	return []box.Watched{{Box: w.id, Run: w.run.ID}}, true, nil
}

func (w *endWatcher) Hint(ctx context.Context, ids ...string) {
	if !slices.Contains(ids, w.id) {
		return
	}
	if progress, err := w.backend.Poll(ctx, w.id, w.run); err == nil && progress.Status != box.Running {
		w.ended.Store(true)
	}
}

func (s *suite) watch(id string, run box.Run) *endWatcher {
	w := &endWatcher{backend: s.Backend, id: id, run: run}
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.backend.Watch(s.ctx, w)
	}()
	s.t.Cleanup(func() { <-done })
	return w
}

func (s *suite) watchAnnouncesTheEnd() {
	id := s.ready(newSpec("one"))
	w := s.watch(id, s.start(id, s.prompt(Step{Op: Sleep})))
	require.NoError(s.t, s.on(id, s.Backend.Interrupt))
	until(s.t, "a hint", w.ended.Load)
}

func (s *suite) watchAnnouncesAnEarlierEnd() {
	id := s.ready(newSpec("one"))
	run := s.start(id, s.prompt(Step{Op: Post, Text: "done"}))
	Await(s.t, s.Backend, id, run)
	s.Backend = s.Restart()
	until(s.t, "a hint", s.watch(id, run).ended.Load)
}

func (s *suite) eventsArePagedAndFiltered() {
	id := s.ready(newSpec("one"))
	var runs []string
	for range 2 {
		run := s.start(id, s.prompt(Step{Op: Getenv, Name: "SLACK_THREAD_ID"}))
		Await(s.t, s.Backend, id, run)
		runs = append(runs, run.ID)
	}
	require.NoError(s.t, s.on(id, s.Backend.Archive))

	for _, kind := range []string{"prompt", "response"} {
		var seen []string
		for query, more := (box.EventQuery{Types: []string{kind}}), true; more; {
			page, err := s.Backend.Events(s.ctx, id, query)
			require.NoError(s.t, err)
			for _, event := range page.Events {
				require.Equal(s.t, kind, event.Type)
				require.NotEmpty(s.t, event.ID)
				require.NotZero(s.t, event.At)
				seen = append(seen, event.Run)
			}
			query.Cursor, more = page.NextCursor, page.HasMore
		}
		require.Equal(s.t, runs, slices.Compact(seen))
	}
}
