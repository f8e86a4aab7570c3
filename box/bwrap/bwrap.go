// Package bwrap is the selfhost.Engine that isolates sandboxes with bubblewrap. It needs no daemon and no
// image: a sandbox sees the host's /usr, read-only. It sets no limits on memory, CPU or processes.
package bwrap

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sark/sark/box/selfhost"
)

// The engine's files in a box's folder.
const (
	// logFile is the sandbox's output. It is locked before the sandbox starts, and the lock passes to
	// its processes, so it tells whether any is alive, whatever became of sark.
	logFile = "bwrap.log"
	// infoFile is where bubblewrap itself writes the runner's pid.
	infoFile = "bwrap.json"
)

const stopInterval = time.Millisecond

// An Engine is ready to use as its zero value.
type Engine struct {
	// Program is the path of the host's `claude` or `codex`. Without it, PATH is searched.
	Program string
}

var _ selfhost.Engine = Engine{}

// Owner implements selfhost.Engine.
func (Engine) Owner() (uid, gid int) { return selfhost.Unprivileged() }

// Start implements selfhost.Engine.
func (e Engine) Start(ctx context.Context, launch selfhost.Launch, ready <-chan struct{}) error {
	cmd, err := e.start(launch)
	if err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case <-ready:
		return nil
	case err := <-exited:
		output, _ := os.ReadFile(filepath.Join(launch.Dir, logFile))
		return diagnose(string(output), err, appArmorRestricts())
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e Engine) start(launch selfhost.Launch) (*exec.Cmd, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errNotInstalled.Because(err)
	}
	layout, err := e.layOut(launch)
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Dir: "/", Env: append(launch.Env, "PATH="+sandboxPath)}
	var files []*os.File
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	for _, name := range []string{logFile, infoFile} {
		// A new file, so that nothing left of an earlier start has a lock on it.
		_ = os.Remove(filepath.Join(launch.Dir, name))
		file, err := os.OpenFile(filepath.Join(launch.Dir, name), os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	if err := syscall.Flock(int(files[0].Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	for _, etc := range etcFiles {
		file, err := pipeOf(etc.content)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = files[0], files[0], files[1:]
	return cmd, spawn(cmd, layout)
}

// pipeOf returns a pipe that holds a short text.
func pipeOf(text string) (*os.File, error) {
	out, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = in.WriteString(text)
	return out, errors.Join(err, in.Close())
}

// Alive implements selfhost.Engine.
func (Engine) Alive(_ context.Context, place selfhost.Place) (bool, error) {
	log, err := os.Open(filepath.Join(place.Dir, logFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = log.Close() }()
	if err = syscall.Flock(int(log.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

// Stop implements selfhost.Engine. The kernel ends all of a PID namespace with its first process, and
// only then does bubblewrap exit and drop the lock.
func (e Engine) Stop(ctx context.Context, place selfhost.Place) error {
	for killed := false; ; time.Sleep(stopInterval) {
		// The handle is taken before the check, so that it cannot be to a process that reused the pid.
		runner := findRunner(place)
		alive, err := e.Alive(ctx, place)
		if runner != nil {
			if alive && !killed {
				if killErr := runner.Kill(); !errors.Is(killErr, os.ErrProcessDone) {
					err = killErr
				}
				killed = true
			}
			_ = runner.Release()
		}
		if !alive || err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// findRunner returns nil until bubblewrap has written the pid.
func findRunner(place selfhost.Place) *os.Process {
	var info struct {
		PID int `json:"child-pid"`
	}
	content, _ := os.ReadFile(filepath.Join(place.Dir, infoFile))
	if json.Unmarshal(content, &info) != nil || info.PID <= 1 {
		return nil
	}
	process, _ := os.FindProcess(info.PID)
	return process
}
