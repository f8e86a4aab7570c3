package selfhost_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/bwrap"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/box/selfhost"
)

func TestMain(m *testing.M) {
	agent.MainIfRunner()
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		serveUntilKilled(os.Args[2])
	}
	if len(os.Args) == 3 && os.Args[1] == "build" {
		buildUntilKilled(os.Args[2])
	}
	os.Exit(m.Run())
}

// A lab is an installation with real bubblewrap sandboxes, and by default the shell agent.
type lab struct {
	*selfhost.Backend
	t      testing.TB
	ctx    context.Context
	config selfhost.Config
	mcp    *boxtest.MCP
}

func newLab(t testing.TB, changes ...func(*selfhost.Config)) *lab {
	l := &lab{t: t, ctx: t.Context(), mcp: boxtest.NewMCP()}
	l.config = selfhost.Config{
		// Private, with spaces, and too long for a socket's address.
		DataDir:  filepath.Join(t.TempDir(), "my data", strings.Repeat("long", 30)),
		Engine:   bwrap.Engine{},
		MCP:      l.mcp,
		Provider: agent.Shell,
		Network: gateway.Network{
			Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
				t.Errorf("a sandbox looked up %s", host)
				return nil, errors.ErrUnsupported
			},
			Dial: func(_ context.Context, addr netip.AddrPort) (net.Conn, error) {
				t.Errorf("a sandbox was let through to %s", addr)
				return nil, errors.ErrUnsupported
			},
		},
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	for _, change := range changes {
		change(&l.config)
	}
	l.open()
	t.Cleanup(func() {
		l.restart()
		entries, err := os.ReadDir(filepath.Join(l.config.DataDir, "boxes"))
		require.NoError(t, err)
		for _, entry := range entries {
			require.NoError(t, l.Delete(context.Background(), entry.Name()))
		}
		require.NoError(t, l.Close())
	})
	return l
}

func withMCP(mcp http.Handler) func(*selfhost.Config) {
	return func(c *selfhost.Config) { c.MCP = mcp }
}

func (l *lab) open() {
	var err error
	l.Backend, err = selfhost.New(l.config)
	require.NoError(l.t, err)
}

func (l *lab) restart() box.Backend {
	require.NoError(l.t, l.Close())
	l.open()
	return l.Backend
}

// fork returns a registered box, whose token is "token-" and its id.
func (l *lab) fork(from string) string {
	l.t.Helper()
	id, err := l.Create(l.ctx, box.Spec{Key: rand.Text(), From: from})
	require.NoError(l.t, err)
	require.NoError(l.t, l.Register(l.ctx, id, "token-"+id))
	return id
}

func (l *lab) newBox() string { return l.fork("") }

func (l *lab) cycle(id string) {
	l.t.Helper()
	require.NoError(l.t, l.Archive(l.ctx, id))
	require.NoError(l.t, l.Resume(l.ctx, id))
	require.NoError(l.t, l.Register(l.ctx, id, "token-"+id))
}

func (l *lab) send(id string, prompt box.Prompt) box.Run {
	l.t.Helper()
	run, err := l.Prompt(l.ctx, id, prompt)
	require.NoError(l.t, err)
	return run
}

func (l *lab) start(id, words string) box.Run { return l.send(id, boxtest.NewPrompt(words)) }

func (l *lab) await(id string, run box.Run) box.Progress {
	l.t.Helper()
	return boxtest.Await(l.t, l.Backend, id, run)
}

func (l *lab) try(id, words string) box.Progress { return l.await(id, l.start(id, words)) }

// sh returns the output of a command that must succeed.
func (l *lab) sh(id, command string) string {
	l.t.Helper()
	progress := l.try(id, command)
	require.Equal(l.t, box.Finished, progress.Status, "%s\n%s", progress.Error, progress.Answer)
	return strings.TrimSuffix(strings.TrimPrefix(progress.Answer, "```\n"), "\n```")
}

// hostPath is where the host has a path of the box's.
func (l *lab) hostPath(id, path string) string {
	return filepath.Join(l.config.DataDir, "boxes", id, "disk", path)
}

func (l *lab) touch(id, path string) {
	l.t.Helper()
	require.NoError(l.t, os.WriteFile(l.hostPath(id, path), nil, 0o644))
}

func (l *lab) read(id, path string) string {
	l.t.Helper()
	content, err := l.ReadFile(l.ctx, id, path, 32<<20)
	require.NoError(l.t, err)
	return string(content)
}

func (l *lab) until(done func() bool) {
	l.t.Helper()
	require.Eventually(l.t, done, time.Minute, 2*time.Millisecond)
}

func (l *lab) untilExists(id, path string) {
	l.t.Helper()
	l.until(func() bool { _, err := os.Lstat(l.hostPath(id, path)); return err == nil })
}

func TestConformance(t *testing.T) {
	t.Parallel()
	boxtest.Run(t, func(t *testing.T, mcp http.Handler) boxtest.Harness {
		l := newLab(t, withMCP(mcp))
		return boxtest.Harness{Backend: l.Backend, Restart: l.restart, Say: boxtest.InShell}
	})
}
