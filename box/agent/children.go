package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// termGrace is how long an interrupted agent has to save its session.
	termGrace = 500 * time.Millisecond
	killLimit = 5 * time.Second
)

// children are all the sandbox's other processes. The runner inherits the orphans among them, so it
// does all the waiting in one place, and cannot use exec.Cmd.Wait.
type children struct {
	mu      sync.Mutex
	waiting map[int]chan syscall.WaitStatus
}

func adoptChildren() *children {
	c := &children{waiting: map[int]chan syscall.WaitStatus{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			for c.reapOne() {
			}
		}
	}()
	return c
}

func (c *children) reapOne() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var status syscall.WaitStatus
	pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
	if exit, ok := c.waiting[pid]; ok {
		delete(c.waiting, pid)
		exit <- status
	}
	return pid > 0
}

// killAll ends every other process, wherever in the tree it has hidden.
func (c *children) killAll() {
	for start := time.Now(); syscall.Kill(-1, syscall.SIGKILL) == nil && time.Since(start) < killLimit; {
		time.Sleep(time.Millisecond)
	}
}

// A process is a program to run in the work folder.
type process struct {
	args, env []string
	stdin     string
	// Without stderr, both streams go to stdout.
	stdout, stderr io.Writer
}

// run returns p's exit code, as a shell would give it, once all that p wrote has been passed on.
func (c *children) run(ctx context.Context, p process) (int, error) {
	path, err := exec.LookPath(p.args[0])
	if err != nil {
		return 0, failf("The sandbox has no program named %s.", p.args[0])
	}
	stdin, feed, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _ = errors.Join(stdin.Close(), feed.Close()) }()
	go func() {
		_, _ = io.WriteString(feed, p.stdin)
		_ = feed.Close()
	}()

	stdout, finish, err := capture(p.stdout)
	if err != nil {
		return 0, err
	}
	defer finish()
	stderr := stdout
	if p.stderr != nil {
		if stderr, finish, err = capture(p.stderr); err != nil {
			return 0, err
		}
		defer finish()
	}

	exit, err := c.start(path, p.args, &syscall.ProcAttr{
		Dir:   WorkDir,
		Env:   append(p.env, os.Environ()...),
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, failf("The sandbox could not start %s: %v.", p.args[0], err)
	}
	select {
	case status := <-exit:
		if status.Signaled() {
			return 128 + int(status.Signal()), nil
		}
		return status.ExitStatus(), nil
	case <-ctx.Done():
		_ = syscall.Kill(-1, syscall.SIGTERM)
		select {
		case <-exit:
		case <-time.After(termGrace):
		}
		return 0, ctx.Err()
	}
}

func (c *children) start(path string, args []string, attr *syscall.ProcAttr) (<-chan syscall.WaitStatus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pid, err := syscall.ForkExec(path, args, attr)
	if err != nil {
		return nil, err
	}
	c.waiting[pid] = make(chan syscall.WaitStatus, 1)
	return c.waiting[pid], nil
}

// capture returns a pipe that feeds w. finish passes on what the pipe holds, and does not wait for a
// background process to close it. That process may write on, unheard.
func capture(w io.Writer) (in *os.File, finish func(), err error) {
	out, in, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	raw, err := out.SyscallConn()
	if err != nil {
		return nil, nil, err
	}
	var reader sync.WaitGroup
	reader.Go(func() { _, _ = io.Copy(w, out) })
	return in, func() {
		_ = in.Close()
		_ = out.SetReadDeadline(time.Now())
		reader.Wait()
		_ = out.SetReadDeadline(time.Time{})
		var held int
		_ = raw.Control(func(fd uintptr) { held, _ = unix.IoctlGetInt(int(fd), unreadBytes) })
		_, _ = io.CopyN(w, out, int64(held))
		go func() {
			_, _ = io.Copy(io.Discard, out)
			_ = out.Close()
		}()
	}, nil
}
