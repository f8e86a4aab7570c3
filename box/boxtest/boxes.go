package boxtest

import (
	"crypto/rand"
	"errors"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

func (s *suite) createIsIdempotent() {
	require.Empty(s.t, s.active())
	first, second := newSpec("one"), newSpec("two")
	id, other := s.ready(first), s.ready(second)
	require.NotEqual(s.t, id, other)

	s.Backend = s.Restart()
	again, err := s.create(first)
	require.NoError(s.t, err)
	require.Equal(s.t, id, again)
	require.ElementsMatch(s.t, []box.Listing{{ID: id, Key: first.Key}, {ID: other, Key: second.Key}}, s.active())
}

func (s *suite) archiveKeepsFiles() {
	spec := newSpec("thread-one")
	id := s.ready(spec)
	s.do(id, Step{Op: Write, Name: "fruit.txt", Text: "banana"})
	require.NoError(s.t, s.on(id, s.Backend.Archive))
	require.NoError(s.t, s.on(id, s.Backend.Archive))
	require.Empty(s.t, s.active())

	s.Backend = s.Restart()
	s.resume(id)
	require.NoError(s.t, s.on(id, s.Backend.Resume), "resuming an active box does nothing")
	require.Equal(s.t, []box.Listing{{ID: id, Key: spec.Key}}, s.active())
	require.Contains(s.t, s.do(id, Step{Op: Read, Name: "fruit.txt"}).Answer, "banana")
	require.Contains(s.t, s.do(id, Step{Op: Getenv, Name: "SLACK_THREAD_ID"}).Answer, "thread-one")
}

func (s *suite) archivedBoxRefusesWork() {
	id := s.ready(newSpec("one"))
	require.NoError(s.t, s.on(id, s.Backend.Verify))
	require.NoError(s.t, s.on(id, s.Backend.Archive))

	require.ErrorIs(s.t, s.on(id, s.Backend.Verify), box.ErrArchived)
	require.ErrorIs(s.t, s.register(id, "token"), box.ErrArchived)
	_, err := s.send(id, s.prompt(Step{Op: Post, Text: "unsent"}))
	require.ErrorIs(s.t, err, box.ErrArchived)
	if err := s.on(id, s.Backend.Interrupt); err != nil {
		require.ErrorIs(s.t, err, box.ErrArchived)
	}
	require.Empty(s.t, s.active())
}

func (s *suite) deletedBoxIsGone() {
	id := s.ready(newSpec("one"))
	run := s.start(id, s.prompt(Step{Op: Sleep}))
	require.NoError(s.t, s.on(id, s.Backend.Delete))
	require.NoError(s.t, s.on(id, s.Backend.Delete))
	require.Empty(s.t, s.active())

	require.ErrorIs(s.t, s.on(id, s.Backend.Verify), box.ErrGone)
	require.ErrorIs(s.t, s.on(id, s.Backend.Resume), box.ErrGone)
	require.ErrorIs(s.t, s.register(id, "token"), box.ErrGone)
	_, err := s.send(id, s.prompt(Step{Op: Sleep}))
	require.ErrorIs(s.t, err, box.ErrGone)
	if progress, err := s.Backend.Poll(s.ctx, id, run); !errors.Is(err, box.ErrGone) {
		require.NoError(s.t, err)
		require.Equal(s.t, box.Failed, progress.Status)
	}
	fork := newSpec("two")
	fork.From = id
	_, err = s.create(fork)
	require.ErrorIs(s.t, err, box.ErrGone)
}

func (s *suite) forkCopiesFilesAndNotEnv() {
	parent := s.ready(newSpec("thread-parent"))
	s.do(parent, Step{Op: Write, Name: "fruit.txt", Text: "banana"})
	require.NoError(s.t, s.on(parent, s.Backend.Archive))

	spec := newSpec("thread-child")
	spec.From = parent
	child := s.ready(spec)
	require.NotEqual(s.t, parent, child)
	again, err := s.create(spec)
	require.NoError(s.t, err)
	require.Equal(s.t, child, again)

	require.Contains(s.t, s.do(child, Step{Op: Read, Name: "fruit.txt"}).Answer, "banana")
	require.Contains(s.t, s.do(child, Step{Op: Getenv, Name: "SLACK_THREAD_ID"}).Answer, "thread-child")
	s.do(child, Step{Op: Post, Text: "from-the-fork"})
	require.Equal(s.t, []string{"token-" + spec.Key}, s.tokens("from-the-fork"))

	s.do(child, Step{Op: Write, Name: "fruit.txt", Text: "cherry"})
	s.resume(parent)
	require.Contains(s.t, s.do(parent, Step{Op: Read, Name: "fruit.txt"}).Answer, "banana")
}

func (s *suite) filesGoInAndOut() {
	id := s.ready(newSpec("one"))
	path, err := s.Backend.WriteFile(s.ctx, id, "1/note.txt", []byte("banana"))
	require.NoError(s.t, err)
	require.Contains(s.t, s.do(id, Step{Op: Read, Name: path}).Answer, "banana")

	s.do(id, Step{Op: Write, Name: "fruit.txt", Text: "cherry"})
	content, err := s.Backend.ReadFile(s.ctx, id, "fruit.txt", 6)
	require.NoError(s.t, err)
	require.Equal(s.t, "cherry", string(content))

	binary := make([]byte, 100_000)
	_, _ = rand.Read(binary)
	path, err = s.Backend.WriteFile(s.ctx, id, "2/it's a $file.bin", binary)
	require.NoError(s.t, err)
	content, err = s.Backend.ReadFile(s.ctx, id, path, 1<<20)
	require.NoError(s.t, err)
	require.Equal(s.t, binary, content)

	refusal := func(path string, limit int64) domain.Code {
		_, err := s.Backend.ReadFile(s.ctx, id, path, limit)
		return domain.CodeOf(err)
	}
	require.Equal(s.t, domain.TooLarge, refusal(path, int64(len(binary)-1)))
	require.Equal(s.t, domain.NotFound, refusal("missing.txt", 100))
	require.Equal(s.t, domain.Invalid, refusal(".", 1<<20), "a folder is no file")
}

func (s *suite) describesItself() {
	id := s.ready(newSpec("one"))
	var url string
	if err := retry(s.t, func() (err error) {
		url, err = s.Backend.Desktop(s.ctx, id)
		return err
	}); !errors.Is(err, errors.ErrUnsupported) {
		require.NoError(s.t, err)
		require.NotEmpty(s.t, url)
	}
	require.NotContains(s.t, s.Backend.Efforts(s.ctx), "")

	findings := s.Backend.Check(s.ctx)
	require.NotEmpty(s.t, findings)
	for _, finding := range findings {
		require.True(s.t, finding.OK, "%+v", finding)
	}
	require.Len(s.t, s.active(), 1, "a check leaves no box behind")
}
