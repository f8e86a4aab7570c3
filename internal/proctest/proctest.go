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

// A Process is one `sark serve`. Its Sark drives it through the API, and has no App.
type Process struct {
	*apptest.Sark
	// Log is the path of its output, over all of its starts.
	Log string

	tb          testing.TB
	binary, dir string
	cmd         *exec.Cmd
}

// Start runs the binary until the test ends. The settings must have DATABASE_URL. Use it with the Boat
// double: a self-hosted sandbox of the real binary would have the host's network.
func Start(tb testing.TB, binary string, settings apptest.Settings) *Process {
	tb.Helper()
	dir := tb.TempDir()
	all := apptest.Settings{
		"LISTEN_ADDR": Address(tb), "SARK_DATA_DIR": filepath.Join(dir, "data"),
		"API_TOKEN": apptest.APIToken, "MCP_TOKEN_SECRET": apptest.TokenSecret,
	}
	maps.Copy(all, settings)
	p := &Process{Sark: apptest.Attach(tb, "http://"+all["LISTEN_ADDR"], all), Log: filepath.Join(dir, "log"), tb: tb, binary: binary, dir: dir}
	tb.Cleanup(func() {
		if p.Kill(); tb.Failed() {
			log, _ := os.ReadFile(p.Log)
			tb.Logf("the log of %s ends:\n%s", p.URL, log[max(len(log)-4000, 0):])
		}
	})
	p.Start()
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
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(p.tb, err)
	defer log.Close()
	p.cmd = p.Command("serve")
	p.cmd.Stdout, p.cmd.Stderr = log, log
	require.NoError(p.tb, p.cmd.Start())
	p.Await("sark to be healthy", p.healthy)
}

func (p *Process) healthy() bool {
	response, err := p.Client.GetHealth(context.Background())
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
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait() // Its error only says that it was killed.
	}
}

// Stop sends SIGTERM, and requires a clean exit.
func (p *Process) Stop() {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	require.NoError(p.tb, p.cmd.Wait())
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
