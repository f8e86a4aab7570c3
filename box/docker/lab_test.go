//go:build integration

package docker_test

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
	"github.com/sark/sark/box/docker"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/internal/dockertest"
)

func TestMain(m *testing.M) {
	agent.MainIfRunner()
	os.Exit(m.Run())
}

// A lab is an installation with real containers, by default of the default image and with the shell agent.
type lab struct {
	*selfhost.Backend
	t      testing.TB
	ctx    context.Context
	config selfhost.Config
	docker docker.Config
	mcp    *boxtest.MCP
}

func newLab(t testing.TB, changes ...func(*lab)) *lab {
	l := &lab{t: t, ctx: t.Context(), mcp: boxtest.NewMCP()}
	l.docker = docker.Config{Host: dockertest.Host(), Image: dockertest.Image, MemoryMB: 2048, CPUs: 1000, Processes: 512}
	l.config = selfhost.Config{
		// With what would split a `docker run --volume` or `--mount`.
		DataDir: filepath.Join(t.TempDir(), "my: data, here"), MCP: l.mcp, Provider: agent.Shell,
		Network: gateway.Network{
			Resolve: func(context.Context, string) ([]netip.Addr, error) { return nil, errors.ErrUnsupported },
			Dial:    func(context.Context, netip.AddrPort) (net.Conn, error) { return nil, errors.ErrUnsupported },
		},
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	for _, change := range changes {
		change(l)
	}
	l.open()
	t.Cleanup(func() {
		entries, err := os.ReadDir(filepath.Join(l.config.DataDir, "boxes"))
		require.NoError(t, err)
		for _, entry := range entries {
			require.NoError(t, l.Delete(context.Background(), entry.Name()))
		}
		require.NoError(t, l.Close())
	})
	return l
}

func (l *lab) open() {
	var err error
	l.config.Engine, err = docker.New(l.docker)
	require.NoError(l.t, err)
	l.Backend, err = selfhost.New(l.config)
	require.NoError(l.t, err)
}

func (l *lab) restart() box.Backend {
	require.NoError(l.t, l.Close())
	l.open()
	return l.Backend
}

func (l *lab) newBox() string {
	l.t.Helper()
	id, err := l.Create(l.ctx, box.Spec{Key: rand.Text()})
	require.NoError(l.t, err)
	l.wake(id)
	return id
}

func (l *lab) wake(id string) {
	l.t.Helper()
	require.NoError(l.t, l.Resume(l.ctx, id))
	require.NoError(l.t, l.Register(l.ctx, id, "token-"+id))
}

func (l *lab) send(id string, prompt box.Prompt) box.Run {
	l.t.Helper()
	run, err := l.Prompt(l.ctx, id, prompt)
	require.NoError(l.t, err)
	return run
}

func (l *lab) finish(id string, prompt box.Prompt) box.Progress {
	l.t.Helper()
	progress := boxtest.Await(l.t, l.Backend, id, l.send(id, prompt))
	require.Equal(l.t, box.Finished, progress.Status, "%s\n%s", progress.Error, progress.Answer)
	return progress
}

// sh returns the output of a command that must succeed.
func (l *lab) sh(id, command string) string {
	l.t.Helper()
	return strings.TrimSuffix(strings.TrimPrefix(l.finish(id, boxtest.NewPrompt(command)).Answer, "```\n"), "\n```")
}

func (l *lab) container(id string) string {
	l.t.Helper()
	containers := dockertest.Containers(l.t, id)
	require.Len(l.t, containers, 1)
	return containers[0]
}

func (l *lab) until(done func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(l.t, time.Now().Before(deadline), "gave up waiting")
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	boxtest.Run(t, func(t *testing.T, mcp http.Handler) boxtest.Harness {
		l := newLab(t, func(l *lab) { l.config.MCP = mcp })
		return boxtest.Harness{Backend: l.Backend, Restart: l.restart, Say: boxtest.InShell}
	})
}

func BenchmarkTurn(b *testing.B) {
	b.Run("FollowUp", func(b *testing.B) {
		l := newLab(b)
		id := l.newBox()
		for b.Loop() {
			l.sh(id, "true")
		}
	})
	b.Run("NewBox", func(b *testing.B) {
		l := newLab(b)
		for b.Loop() {
			l.sh(l.newBox(), "true")
		}
	})
}
