// Package proctest runs the built binary as a process of its own, on a Postgres with fsync on. It is for
// benchmarks, which measure that process, and for fault tests, which signal it.
package proctest

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/devpg"
)

// Build compiles sark as it is released, and returns the binary's path.
func Build(tb testing.TB) string {
	tb.Helper()
	binary := filepath.Join(tb.TempDir(), "sark")
	build := exec.CommandContext(tb.Context(), "go", "build", "-o", binary, "github.com/sark/sark/cmd/sark")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(tb, err, "%s", output)
	return binary
}

// Postgres starts a durable server that lasts as long as the test, and returns its URL and its folder.
// If the server is killed, it starts again on the same port.
func Postgres(tb testing.TB) (url, dir string) {
	tb.Helper()
	dir = filepath.Join(tb.TempDir(), "postgres")
	server, err := devpg.Start(tb.Context(), dir, devpg.Options{})
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, server.Close()) })
	return server.URL(), dir
}

// CrashPostgres is kill -9 for the server that Postgres started in dir. It returns when the next one answers.
func CrashPostgres(tb testing.TB, dir string) {
	tb.Helper()
	postmaster := func() (pid int) {
		content, _ := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
		_, _ = fmt.Sscan(string(content), &pid)
		return pid
	}
	crashed := postmaster()
	require.Positive(tb, crashed)
	require.NoError(tb, syscall.Kill(crashed, syscall.SIGKILL))
	require.Eventually(tb, func() bool {
		if postmaster() == crashed {
			return false
		}
		_, running := devpg.Find(tb.Context(), dir)
		return running
	}, 2*apptest.Patience, 50*time.Millisecond, "Postgres did not come back")
}

// A Process is one `sark serve`. Its Sark drives it through the API, and has no App.
type Process struct {
	*apptest.Sark
	// Log is the path of its output, over all of its starts. The test flag -artifacts keeps it.
	Log string

	tb          testing.TB
	binary, dir string
	cmd         *exec.Cmd
	exited      chan struct{}
}

// Start runs the binary until the test ends. The settings must have DATABASE_URL. Use it with the Boat
// double: a self-hosted sandbox of the real binary would have the host's network.
func Start(tb testing.TB, binary string, settings apptest.Settings) *Process {
	tb.Helper()
	p := New(tb, binary, settings)
	p.Start()
	return p
}

// New is Start for a process that the caller will start.
func New(tb testing.TB, binary string, settings apptest.Settings) *Process {
	tb.Helper()
	dir := tb.TempDir()
	all := apptest.Settings{
		"LISTEN_ADDR": Address(tb), "SARK_DATA_DIR": filepath.Join(dir, "data"),
		"API_TOKEN": apptest.APIToken, "MCP_TOKEN_SECRET": apptest.TokenSecret,
	}
	maps.Copy(all, settings)
	p := &Process{Sark: apptest.Attach(tb, "http://"+all["LISTEN_ADDR"], all), tb: tb, binary: binary, dir: dir}
	p.Log = filepath.Join(tb.ArtifactDir(), "sark-"+filepath.Base(dir)+".log")
	tb.Cleanup(func() {
		if p.Kill(); tb.Failed() {
			log, _ := os.ReadFile(p.Log)
			tb.Logf("the log of %s ends:\n%s", p.URL, log[max(len(log)-4000, 0):])
		}
	})
	return p
}

// Command returns another of the binary's commands, with this process's settings.
func (p *Process) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), p.binary, args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir}
	for name, value := range p.Settings {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Start runs a process that has ended again, at the same address, and waits until it is healthy.
func (p *Process) Start() {
	p.tb.Helper()
	require.NoError(p.tb, p.Launch())
	p.Await("sark to be healthy", func() bool { return p.Healthy(p.tb.Context()) })
}

// Launch is Start without the wait.
func (p *Process) Launch() error {
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := p.Command("serve"), make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState says how it ended.
	}()
	return nil
}

// Exited is closed when the process that was last started has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Healthy reports whether the process says that it is.
func (p *Process) Healthy(ctx context.Context) bool {
	response, err := p.Client.GetHealth(ctx)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// PID is the id of the process now running.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal that does not end it, such as SIGSTOP or SIGCONT.
func (p *Process) Signal(signal syscall.Signal) {
	p.tb.Helper()
	require.NoError(p.tb, p.cmd.Process.Signal(signal))
}

// Kill is kill -9. It does nothing to a process that has ended.
func (p *Process) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Stop sends SIGTERM, and requires a clean exit.
func (p *Process) Stop() {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	<-p.exited
	require.True(p.tb, p.cmd.ProcessState.Success(), "sark ended with %s", p.cmd.ProcessState)
}

// Restart is Stop and Start.
func (p *Process) Restart() {
	p.tb.Helper()
	p.Stop()
	p.Start()
}

var portsTried atomic.Int64

// Address returns a free loopback address. Its port is below the ephemeral range, so that no outgoing
// connection takes it while its process is down.
func Address(tb testing.TB) string {
	tb.Helper()
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 10000+(os.Getpid()*97+int(portsTried.Add(1)))%10000)
		if listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", address); err == nil {
			require.NoError(tb, listener.Close())
			return address
		}
	}
	tb.Fatal("no port is free")
	return ""
}
