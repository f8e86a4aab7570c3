package selfhost_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/boxtest"
)

// hinted is a Watcher for one box at a time.
type hinted chan struct{}

func (hinted) Runs(context.Context) ([]box.Watched, bool, error) { return nil, true, nil }

func (h hinted) Hint(context.Context, ...string) {
	select {
	case h <- struct{}{}:
	default:
	}
}

// turner returns a function that takes a turn, and polls only when it is told to.
func (l *lab) turner() func(id string) {
	hints := make(hinted, 1)
	go l.Watch(l.ctx, hints)
	return func(id string) {
		prompt := boxtest.NewPrompt("echo hello")
		prompt.Author.Branch = "sark/" + id
		run := l.send(id, prompt)
		for range hints {
			progress, err := l.Poll(l.ctx, id, run)
			require.NoError(l.t, err)
			if progress.Status != box.Running {
				require.Equal(l.t, box.Finished, progress.Status)
				return
			}
		}
	}
}

// largeBox returns an archived box with 20,000 files of 5 KB in 1,000 folders.
func (l *lab) largeBox() string {
	id := l.newBox()
	require.NoError(l.t, l.Archive(l.ctx, id))
	for i := range 20_000 {
		dir := l.hostPath(id, fmt.Sprintf("/work/%d/%d", i/1000, i/20))
		require.NoError(l.t, os.MkdirAll(dir, 0o755))
		require.NoError(l.t, os.WriteFile(fmt.Sprint(dir, "/", i), make([]byte, 5000), 0o644))
	}
	return id
}

func BenchmarkLargeFork(b *testing.B) {
	l := newLab(b)
	parent, turn := l.largeBox(), l.turner()
	for b.Loop() {
		turn(l.fork(parent))
	}
}

func BenchmarkLargeTemplate(b *testing.B) {
	l := newLab(b)
	l.config.Template = l.largeBox()
	l.restart()
	turn := l.turner()
	l.newBox()
	for b.Loop() {
		b.StopTimer()
		l.until(l.hasSpare)
		require.NoError(b, l.Archive(l.ctx, l.config.Template)) // Waits for the copy to be finished.
		b.StartTimer()
		turn(l.newBox())
	}
}
