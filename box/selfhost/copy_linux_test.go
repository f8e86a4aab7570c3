package selfhost_test

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestForkIsOnTheDiskWhenItStarts(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.newBox()
	l.sh(parent, "head -c 1M /dev/urandom >file")
	require.NoError(t, l.Archive(l.ctx, parent))

	copied, err := os.Open(l.hostPath(l.fork(parent), "/work/file"))
	require.NoError(t, err)
	defer copied.Close()
	var pages unix.Cachestat_t
	err = unix.Cachestat(uint(copied.Fd()), &unix.CachestatRange{}, &pages, 0)
	if errors.Is(err, unix.ENOSYS) {
		t.Skip("Linux shows a file's unwritten pages from 6.5 on.")
	}
	require.NoError(t, err)
	require.Zero(t, pages.Dirty+pages.Writeback)
}
