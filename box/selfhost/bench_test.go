package selfhost_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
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
		run := l.start(id, "echo hello")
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

func BenchmarkFollowUp(b *testing.B) {
	l := newLab(b)
	id, turn := l.newBox(), l.turner()
	for b.Loop() {
		turn(id)
	}
}

func BenchmarkFirstTurn(b *testing.B) {
	for _, files := range []int{0, 20_000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			l := newLab(b)
			template, turn := l.newBox(), l.turner()
			require.NoError(b, l.Archive(l.ctx, template))
			for i := range files {
				dir := l.hostPath(template, fmt.Sprintf("/work/%d/%d", i/1000, i/20))
				require.NoError(b, os.MkdirAll(dir, 0o755))
				require.NoError(b, os.WriteFile(fmt.Sprint(dir, "/", i), make([]byte, 5000), 0o644))
			}
			for b.Loop() {
				turn(l.fork(template))
			}
		})
	}
}
