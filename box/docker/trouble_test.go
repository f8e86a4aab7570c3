//go:build integration

package docker_test

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/dockertest"
)

// refuses checks that no box starts, that threads and the doctor get the remedy, and that nothing is left.
func (l *lab) refuses(remedy string) {
	l.t.Helper()
	_, err := l.Create(l.ctx, box.Spec{Key: rand.Text()})
	require.Equal(l.t, domain.Permanent, domain.CodeOf(err), "%v", err)
	require.Contains(l.t, domain.Classify(err).Message, remedy, "%v", err)
	require.Contains(l.t, l.Check(l.ctx)[0].Remedy, remedy)
	left, err := os.ReadDir(filepath.Join(l.config.DataDir, "boxes"))
	require.NoError(l.t, err)
	require.Empty(l.t, left)
}

func TestWrongSettingsNameTheirRemedy(t *testing.T) {
	t.Parallel()
	for remedy, change := range map[string]func(*lab){
		"docker build -f sandbox.Dockerfile -t sark-absent:1 .": func(l *lab) { l.docker.Image = "sark-absent:1" },
		"BOX_IMAGE is not an image's name":                      func(l *lab) { l.docker.Image = "My Image" },
		"unset BOX_RUNTIME":                                     func(l *lab) { l.docker.Runtime = "absent" },
		"install and start Docker":                              func(l *lab) { l.docker.Host = "unix://" + shortDir(t) + "/absent.sock" },
	} {
		newLab(t, change).refuses(remedy)
	}
}

// shortDir leaves room for a socket's name in its address.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "sark-") //nolint:usetesting // t.TempDir can be too long.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// Root may open any socket, so TestAsAnOrdinaryUser runs this again.
func TestClosedSocket(t *testing.T) {
	t.Parallel()
	path, remedy := shortDir(t)+"/closed.sock", "docker group"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	listener.SetUnlinkOnClose(false)
	require.NoError(t, listener.Close())
	require.NoError(t, os.Chmod(path, 0))
	if os.Geteuid() == 0 {
		remedy = "install and start Docker"
	}
	newLab(t, func(l *lab) { l.docker.Host = "unix://" + path }).refuses(remedy)
}

func TestEngineThatGoesAwayIsWaitedFor(t *testing.T) {
	t.Parallel()
	path := shortDir(t) + "/relay.sock"
	relay := func() (stop func()) {
		listener, err := net.Listen("unix", path)
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		conns := make(chan net.Conn, 1000)
		go func() {
			defer close(conns)
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				conns <- conn
				if engine, err := net.Dial("unix", strings.TrimPrefix(dockertest.Host(), "unix://")); err == nil {
					go gateway.Splice(conn, engine)
				}
			}
		}()
		return func() {
			_ = listener.Close()
			for conn := range conns {
				_ = conn.Close()
			}
		}
	}
	stop := relay()
	l := newLab(t, func(l *lab) { l.docker.Host = "unix://" + path })
	id, spec := l.newBox(), box.Spec{Key: rand.Text()}
	stop()
	require.Equal(t, "up", l.sh(id, "echo up"), "a turn needs no engine")
	require.Equal(t, domain.Unavailable, domain.CodeOf(l.Archive(l.ctx, id)))
	_, err := l.Create(l.ctx, spec)
	require.Equal(t, domain.Unavailable, domain.CodeOf(err), "%v", err)

	relay()
	require.NoError(t, l.Archive(l.ctx, id))
	require.Empty(t, dockertest.Containers(t, id))
	id, err = l.Create(l.ctx, spec)
	require.NoError(t, err)
	l.container(id)
	require.NoError(t, l.Delete(l.ctx, id))
	l.docker.Host = dockertest.Host() // The relay closes before the lab does.
	l.restart()
}

func TestVanishedContainerIsReplaced(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	l.sh(id, "echo kept >file")
	for _, whileAway := range []bool{false, true} {
		run := l.send(id, boxtest.NewPrompt("sleep 600"))
		if whileAway {
			require.NoError(t, l.Close())
		}
		dockertest.Run(t, "kill", l.container(id))
		if whileAway {
			l.open()
		}
		progress := boxtest.Await(t, l.Backend, id, run)
		require.Equal(t, box.Failed, progress.Status)
		require.Equal(t, "The sandbox stopped during the run.", progress.Error)
		active, err := l.Active(l.ctx)
		require.NoError(t, err)
		require.Empty(t, active)
		l.wake(id)
		require.Equal(t, "kept", l.sh(id, "cat file"))
	}
}

func TestCopyOfTheDataFolderLeavesTheOriginalAlone(t *testing.T) {
	t.Parallel()
	original := newLab(t)
	id := original.newBox()
	original.sh(id, "echo original >file")
	first := original.container(id)

	restored := newLab(t, func(l *lab) {
		dockertest.Output(t, exec.Command("cp", "-a", original.config.DataDir, l.config.DataDir))
	})
	restored.wake(id)
	require.Equal(t, "original", restored.sh(id, "cat file; echo restored >file"))
	require.NoError(t, restored.Archive(restored.ctx, id))
	require.Equal(t, first, original.container(id))
	require.Equal(t, "original", original.sh(id, "cat file"))
}

func TestSandboxEndsWithItsFolder(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	require.NoError(t, l.Close())
	require.NoError(t, os.RemoveAll(filepath.Join(l.config.DataDir, "boxes", id)))
	l.until(func() bool { return len(dockertest.Containers(t, id)) == 0 })
}

func TestAnyImageWillDo(t *testing.T) {
	t.Parallel()
	image := dockertest.Derive(t, "RUN rm /usr/local/bin/claude", "ENV FLAVOUR=mine", `ENTRYPOINT ["false"]`, `CMD ["never"]`,
		"USER root", "WORKDIR /srv", "VOLUME /srv", "HEALTHCHECK --interval=1s CMD touch /work/checked")
	l := newLab(t, func(l *lab) { l.docker.Image, l.docker.Runtime = image, "runc" })
	id := l.newBox()
	require.Equal(t, "mine agent /work", l.sh(id, "echo $FLAVOUR $(whoami) $PWD"))
	require.Equal(t, "runc <nil>", dockertest.Run(t, "inspect", "-f", `{{.HostConfig.Runtime}} {{index .State "Health" | printf "%v"}}`, l.container(id)))

	l.config.Provider, l.config.AnthropicKey = agent.ClaudeCode, "dummy-model-key"
	findings := l.restart().Check(l.ctx)
	require.Equal(t, "image", findings[2].Subject)
	require.Contains(t, findings[2].Remedy, "an image that has claude")
}

// With the race detector this binary is linked dynamically, as `go install` leaves sark.
func TestRunnerNeedsNothingOfTheImage(t *testing.T) {
	t.Parallel()
	image := dockertest.Derive(t, "FROM scratch", "COPY Dockerfile /")
	l := newLab(t, func(l *lab) { l.docker.Image = image })
	id := l.newBox()
	progress := boxtest.Await(t, l.Backend, id, l.send(id, boxtest.NewPrompt("true")))
	require.Equal(t, "The sandbox has no program named sh.", progress.Error)
	require.Contains(t, l.Check(l.ctx)[2].Remedy, "an image that has sh")
}
