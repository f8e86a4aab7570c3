package e2e

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

func TestUploadsThatHangKeepNoOtherCallWaiting(t *testing.T) {
	t.Parallel()
	const uploads = 80 // More than are served at once.
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"MCP_CALLS_PER_MINUTE": "1000"})
	s.Ask("slow", "echo hello >file")
	s.Ask("other", "echo hello")
	slow, other := agentOf(t, s.Sark, "slow"), agentOf(t, s.Sark, "other")

	var (
		hanging  atomic.Bool
		finished atomic.Int64
		callers  sync.WaitGroup
	)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer time.AfterFunc(apptest.Patience, release).Stop()
	for _, op := range []boattest.Op{boattest.Command, boattest.Read} {
		s.boat.Inject(boattest.Fault{Op: op, Before: func(boattest.Call) { hanging.Store(true); <-held }})
	}
	for range uploads {
		callers.Go(func() {
			slow.mustCall(domain.ToolUpload, args{"filename": "file", "path": "file"})
			finished.Add(1)
		})
	}
	s.Await("an upload to hang", hanging.Load)
	for range 20 {
		other.mustCall(domain.ToolPost, args{"text": "still here"})
	}
	early := finished.Load()
	release()
	callers.Wait()
	require.Zero(t, early, "the posts waited for the uploads")
	require.EqualValues(t, uploads, finished.Load())
}
