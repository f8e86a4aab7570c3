package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/bwrap"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/internal/pgtest"
)

const patience = 2 * time.Minute

// scratch holds the built binary and each test's folders, where an ordinary user can reach them.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "sark-cli-"); err == nil {
		build := exec.Command("go", "build", "-o", filepath.Join(scratch, "sark"), ".")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	code := 1
	if err == nil && os.Chmod(scratch, 0o755) == nil {
		code = pgtest.Main(m)
	}
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

// A user runs the binary from a folder of their own, with a clean environment.
type user struct {
	t          *testing.T
	home, data string
	env        []string
	account    *syscall.Credential
}

func newUser(t *testing.T, env ...string) *user {
	home, err := os.MkdirTemp(scratch, "home ") //nolint:usetesting // Other accounts cannot enter t.TempDir.
	require.NoError(t, err)
	data := filepath.Join(home, ".local/share/sark")
	u := &user{t: t, home: home, data: data, env: append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "SARK_DATA_DIR=" + data, "LISTEN_ADDR=127.0.0.1:0",
		"DOCKER_HOST=unix:///nowhere/docker.sock", // or it would be tried where bubblewrap fails
	}, env...)}
	t.Cleanup(func() {
		for _, box := range u.activeBoxes() { // left by a test that failed
			require.NoError(t, bwrap.Engine{}.Stop(context.WithoutCancel(t.Context()), selfhost.Place{Dir: filepath.Dir(box)}))
		}
	})
	return u
}

// with returns the same user with more settings.
func (u *user) with(env ...string) *user {
	other := *u
	other.env = append(append([]string{}, u.env...), env...)
	return &other
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	out, err output
	exited   chan struct{}
}

func (u *user) start(args ...string) *process { return u.startWith("", args...) }

func (u *user) startWith(input string, args ...string) *process {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &process{t: u.t, cmd: exec.CommandContext(ctx, filepath.Join(scratch, "sark"), args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.SysProcAttr = u.home, u.env, &syscall.SysProcAttr{Credential: u.account}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = bytes.NewBufferString(input), &p.out, &p.err
	p.cmd.Cancel, p.cmd.WaitDelay = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }, patience
	require.NoError(u.t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	u.t.Cleanup(func() {
		cancel()
		<-p.exited
	})
	return p
}

// run runs a command that must exit with code.
func (u *user) run(code int, args ...string) *process {
	u.t.Helper()
	return u.start(args...).exits(code)
}

func (p *process) String() string { return fmt.Sprintf("%v\n%s%s", p.cmd.Args[1:], &p.out, &p.err) }

func (p *process) exits(code int) *process {
	p.t.Helper()
	<-p.exited
	require.Equal(p.t, code, p.cmd.ProcessState.ExitCode(), "%s", p)
	return p
}

func (p *process) signal(signal syscall.Signal) *process {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
	return p
}

// prints waits for output that matches pattern, and returns its last group.
func (p *process) prints(pattern string) string {
	p.t.Helper()
	for over := false; ; {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(p.out.String() + p.err.String()); match != nil {
			return match[len(match)-1]
		}
		require.False(p.t, over, "no %q in %s", pattern, p)
		select {
		case <-p.exited:
			over = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// held is a command for the shell agent that says it has begun, and answers once the test lets it.
func held(name string) string {
	return fmt.Sprintf("touch %[1]s.began; until [ -e %[1]s.go ]; do sleep 0.02; done; echo %[1]s >> log; echo answer-$(grep -c %[1]s log)-%[1]s", name)
}

// began waits for held(name) to run, and returns what lets it finish.
func (u *user) began(name string) (release func()) {
	u.t.Helper()
	var dir string
	require.Eventually(u.t, func() bool {
		_ = filepath.WalkDir(filepath.Join(u.data, "boxes"), func(path string, _ os.DirEntry, _ error) error {
			if filepath.Base(path) == name+".began" {
				dir = filepath.Dir(path)
			}
			return nil
		})
		return dir != ""
	}, patience, 10*time.Millisecond)
	return func() { require.NoError(u.t, os.WriteFile(filepath.Join(dir, name+".go"), nil, 0o644)) }
}

func (u *user) activeBoxes() []string {
	boxes, err := filepath.Glob(filepath.Join(u.data, "boxes/*/boot.json"))
	require.NoError(u.t, err)
	return boxes
}

func TestUsage(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	require.Regexp(t, `^sark \S+\n$`, u.run(0, "--version").out.String())
	help := u.run(0).out.String()
	manual, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	for _, command := range []string{"drive", "dev", "serve", "doctor", "openapi"} {
		require.Contains(t, help, "  "+command+" ")
		require.Contains(t, string(manual), "`sark "+command+"`")
		u.run(0, command, "--help").prints("Usage: sark " + command)
	}
	require.NotContains(t, help, "runner")
	u.run(1, "runner").prints("first process of a sandbox")
	u.run(0, "openapi").prints("openapi: 3.1")

	u.run(2, "driv").prints(`did you mean .*"drive"`)
	u.run(2, "drive").prints("give a message")
	u.run(2, "drive", "--stop").prints("needs --thread")
	u.run(2, "drive", "--url", "localhost:8787", "hi").prints("http://")
	u.run(1, "drive", " ").prints("blank")
	u.run(2, "drive", "caf\xe9").prints("not UTF-8")
	u.startWith("caf\xe9", "drive", "-").exits(1).prints("not UTF-8")
	u.startWith(string(bytes.Repeat([]byte("é"), 1<<20)), "drive", "-").exits(1).prints("16,?000")
	u.run(1, "drive", "--env-file", "missing.env", "hi").prints("missing.env")
	require.NoDirExists(t, u.data, "nothing is started for a call that cannot work")
}
