package devpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sark/sark/internal/flock"
)

const (
	logName = "log"
	// patience bounds each wait for Postgres, which may be replaying its log on a slow disk.
	patience = 2 * time.Minute
)

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // set before exited is closed
}

// stop asks for a fast shutdown, which disconnects clients and writes a checkpoint.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGINT) // it may have exited
	select {
	case <-p.exited:
	case <-time.After(patience):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// spawn starts one of Postgres's programs with the locked folder as its descriptor 3.
func (s *Server) spawn(folder *os.File, program string, args ...string) (*process, error) {
	log, err := os.OpenFile(filepath.Join(s.dir, logName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(s.programs, program), args...) //nolint:noctx // process.stop ends it
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{folder}
	// In a group of its own, Ctrl-C does not stop it before sark has finished with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.account}
	stopWithParent(cmd.SysProcAttr)

	proc, started := &process{cmd: cmd, exited: make(chan struct{})}, make(chan error)
	go func() {
		// To Linux, the parent is the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			proc.err = cmd.Wait()
			close(proc.exited)
		}
	}()
	if err := <-started; err != nil {
		if s.account != nil {
			return nil, fmt.Errorf("run %s as user %d, since it refuses root: %w", program, s.account.Uid, err)
		}
		return nil, fmt.Errorf("run %s: %w", program, err)
	}
	return proc, nil
}

// childPath returns the path by which a spawned program reaches name. Going through its descriptor,
// another account needs no way through the folders above, such as /root.
func (s *Server) childPath(name string) string {
	if s.account != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return filepath.Join(s.dir, name)
}

// claimFolder returns the folder, locked, once it has ended whatever an earlier start left running.
func (s *Server) claimFolder(ctx context.Context) (*os.File, error) {
	folder, err := os.Open(s.dir)
	if err != nil {
		return nil, err
	}
	signalled := 0
	err = await(ctx, func() (bool, error) {
		if err := flock.Try(folder, ErrBusy); !errors.Is(err, ErrBusy) {
			return true, err
		}
		if pid, _ := readPIDFile(s.dir); pid > 0 && pid != signalled {
			signalled = pid
			_ = syscall.Kill(pid, syscall.SIGINT) // it may have died and left only children
		}
		return false, nil
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("stop the Postgres left running in %s: %w", s.dir, err), folder.Close())
	}
	return folder, nil
}

// launch starts the server on s.port and waits until it takes connections.
func (s *Server) launch(ctx context.Context) (*process, error) {
	folder, err := s.claimFolder(ctx)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if _, running := Find(ctx, s.dir); running {
		return nil, fmt.Errorf("a Postgres that sark did not start is running on %s: stop it", filepath.Join(s.dir, dataName))
	}
	// Postgres would take the file for live if its process id now belonged to a zombie or a stranger.
	if err := os.Remove(pidFile(s.dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	args := []string{
		"-D", s.childPath(dataName), "--port=" + strconv.Itoa(s.port), "--listen_addresses=127.0.0.1",
		"--unix_socket_directories=", "--jit=off", "--log_checkpoints=off", "--log_min_error_statement=panic",
	}
	if s.opts.Disposable {
		args = append(args, "--fsync=off", "--full_page_writes=off", "--max_connections=1000")
	}
	proc, err := s.spawn(folder, "postgres", args...)
	if err != nil {
		return nil, err
	}
	var refusal error
	err = await(ctx, func() (bool, error) {
		select {
		case <-proc.exited:
			return true, s.failure("postgres", proc.err)
		default:
		}
		refusal = ping(ctx, s.URL())
		if refusal != nil && strings.Contains(refusal.Error(), "SQLSTATE 28P01") {
			return true, fmt.Errorf("the database refuses the password in %s", filepath.Join(s.dir, passwordName))
		}
		return refusal == nil, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = s.failure("postgres", errors.Join(err, refusal))
	}
	if err != nil {
		proc.stop()
		return nil, err
	}
	return proc, nil
}

func (s *Server) supervise(ctx context.Context, proc *process) {
	defer close(s.stopped)
	for {
		select {
		case <-ctx.Done():
			proc.stop()
			return
		case <-proc.exited:
		}
		for err := proc.err; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(500 * time.Millisecond):
			}
			slog.WarnContext(ctx, "Postgres stopped; starting it again", "error", err)
			if proc, err = s.launch(ctx); err == nil {
				break
			}
		}
	}
}

// failure explains err with the end of the program's log.
func (s *Server) failure(program string, err error) error {
	log, _ := os.ReadFile(filepath.Join(s.dir, logName))
	tail := strings.TrimSpace(string(log[max(0, len(log)-2000):]))
	return fmt.Errorf("%s failed in %s: %w\n%s", program, s.dir, err, tail)
}

func pidFile(dir string) string { return filepath.Join(dir, dataName, "postmaster.pid") }

// readPIDFile returns the server's process id and port, or zeros.
func readPIDFile(dir string) (pid, port int) {
	content, _ := os.ReadFile(pidFile(dir))
	if lines := strings.Split(string(content), "\n"); len(lines) > 3 {
		pid, _ = strconv.Atoi(lines[0])
		port, _ = strconv.Atoi(lines[3])
	}
	return pid, port
}

func await(ctx context.Context, check func() (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if done, err := check(); done {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}
