package devstack

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/internal/config"
)

const (
	// LogName is the file in the data folder to which a brief stack logs its warnings.
	LogName     = "drive.log"
	visitsName  = "drive.lock"
	maxLogBytes = 1 << 20
	// hostWait is how long another process may take to start or stop the stack.
	hostWait = 3 * time.Minute
	// RetryPause is how long to wait before looking again, after ErrHosted.
	RetryPause = 25 * time.Millisecond
)

// A Visit is one command's use of a thread on the data folder's stack. It hosts a brief stack whenever
// nobody else does, so commands that overlap carry on when the first of them exits.
type Visit struct {
	// Brief is true if the stack, as last located, stops with a command.
	Brief bool

	cfg        config.Config
	note       func(string)
	hosted     *Stack
	log, marks *os.File
	mark       int64
}

// NewVisit marks the thread as in use until Close. note is told of each choice that hosting makes.
func NewVisit(cfg config.Config, thread string, note func(string)) (_ *Visit, err error) {
	hash := fnv.New64a()
	hash.Write([]byte(thread))
	v := &Visit{cfg: cfg, note: note, mark: int64(hash.Sum64() >> 2)}
	if v.marks, err = openInFolder(cfg.DataDir, visitsName); err != nil {
		return nil, err
	}
	if err := v.lockMark(syscall.F_SETLKW, syscall.F_RDLCK); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// lockMark locks the thread's own byte of a file that all visits share.
func (v *Visit) lockMark(command int, kind int16) error {
	return syscall.FcntlFlock(v.marks.Fd(), command, &syscall.Flock_t{Type: kind, Start: v.mark, Len: 1})
}

// Leave reports whether this was the last visit to the thread. If so, new ones wait for Close.
func (v *Visit) Leave() bool {
	return v.lockMark(syscall.F_SETLK, syscall.F_UNLCK) == nil && v.lockMark(syscall.F_SETLK, syscall.F_WRLCK) == nil
}

// Locate returns the address of the running stack, which it starts if need be.
func (v *Visit) Locate(ctx context.Context) (Address, error) {
	for deadline := time.Now().Add(hostWait); v.hosted == nil; time.Sleep(RetryPause) {
		if address, found := Find(v.cfg.DataDir); found {
			v.Brief = address.Brief
			return address, nil
		}
		err := v.host(ctx)
		if err == nil {
			break
		}
		if ctx.Err() != nil {
			return Address{}, ctx.Err()
		}
		if !errors.Is(err, ErrHosted) || time.Now().After(deadline) {
			return Address{}, err
		}
	}
	v.Brief = true
	select {
	case <-v.hosted.Stopped:
		return Address{}, errors.Join(errors.New("the service stopped"), v.hosted.Close())
	default:
		return v.hosted.Address, nil
	}
}

func (v *Visit) host(ctx context.Context) (err error) {
	if v.log == nil {
		if v.log, err = openInFolder(v.cfg.DataDir, LogName); err != nil {
			return err
		}
		if info, err := v.log.Stat(); err == nil && info.Size() > maxLogBytes {
			_ = v.log.Truncate(0) // a long log is no reason to stop
		}
	}
	cfg, notes := Adapt(v.cfg)
	logger := slog.New(slog.NewTextHandler(v.log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if v.hosted, err = Start(ctx, cfg, Options{Brief: true, Logger: logger}); errors.Is(err, selfhost.ErrLocked) {
		return fmt.Errorf("%w: if that is `sark serve`, reach it with --url, or give its settings with --env-file", err)
	} else if err != nil {
		return fmt.Errorf("cannot start sark: %w", err)
	}
	for _, note := range notes {
		v.note(note)
	}
	return nil
}

// Close stops the stack, if this visit hosts it.
func (v *Visit) Close() (err error) {
	if v.hosted != nil {
		err = v.hosted.Close()
	}
	if v.log != nil {
		err = errors.Join(err, v.log.Close())
	}
	return errors.Join(err, v.marks.Close())
}
