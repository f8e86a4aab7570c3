package e2e

import (
	"bufio"
	"fmt"
	"net"
	"strings"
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
	s.Ask("other", "echo hello >file")
	slow, other := agentOf(t, s.Sark, "slow"), agentOf(t, s.Sark, "other")

	var (
		hanging  atomic.Bool
		finished atomic.Int64
		callers  sync.WaitGroup
	)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer time.AfterFunc(apptest.Patience, release).Stop()
	slowBox := s.Thread("slow").BoxId
	for _, op := range []boattest.Op{boattest.Command, boattest.Read} {
		s.boat.Inject(boattest.Fault{Op: op, Before: func(c boattest.Call) {
			if c.Box.ID == slowBox {
				hanging.Store(true)
				<-held
			}
		}})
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
	other.mustCall(domain.ToolUpload, args{"filename": "file", "path": "file"})
	early := finished.Load()
	release()
	callers.Wait()
	require.Zero(t, early, "the other thread waited for the uploads")
	require.EqualValues(t, uploads, finished.Load())
}

func TestAThreadWithUnfinishedRequestsKeepsOnlyItselfWaiting(t *testing.T) {
	t.Parallel()
	const share, requests = 8, 80
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("slow", "echo hello")
	s.Ask("other", "echo hello")
	slow, other := agentOf(t, s.Sark, "slow"), agentOf(t, s.Sark, "other")

	// sark asks for a body when it begins to read it, and none of these has one to give.
	var asked atomic.Int64
	conns := make([]net.Conn, requests)
	for i := range conns {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.URL, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: sark\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: 1000000\r\n\r\n", slow.token)
		require.NoError(t, err)
		conns[i] = conn
		go func() {
			if line, _ := bufio.NewReader(conn).ReadString('\n'); strings.Contains(line, "100 Continue") {
				asked.Add(1)
			}
		}()
	}
	s.Await("sark to read some bodies", func() bool { return asked.Load() >= share })
	for range 20 {
		other.mustCall(domain.ToolPost, args{"text": "still here"})
	}
	require.EqualValues(t, share, asked.Load())

	for _, conn := range conns {
		require.NoError(t, conn.Close())
	}
	slow.mustCall(domain.ToolPost, args{"text": "back again"})
}
