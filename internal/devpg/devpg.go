// Package devpg runs a private Postgres server from the programs installed on the machine.
//
// Its folder holds the cluster (data), the password, the server's log, and two locks. The lock on the
// file "lock" belongs to the process that called Start. The lock on the folder itself is inherited by
// initdb and by every server process, so it is free exactly when none of them is left.
package devpg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sark/sark/internal/flock"
)

// ErrBusy means that another process has started the server in that folder, and has not closed it.
var ErrBusy = errors.New("another sark is using the database")

// Options adjust a server. The zero value suits data that matters.
type Options struct {
	// Disposable trades durability for speed, and allows many more connections. It is for tests.
	Disposable bool
}

// A Server listens on loopback, behind a password. If it dies before Close, it is started again on the
// same port.
type Server struct {
	dir, password string
	opts          Options
	programs      string
	account       *syscall.Credential // nil to run as ourselves
	port          int
	lock          *os.File
	stop          context.CancelFunc
	stopped       chan struct{}
}

// Start runs the server whose files are in dir, creating them the first time, and returns once it takes
// connections. It replaces a server that a killed process left behind. ctx bounds only the start.
func Start(ctx context.Context, dir string, opts Options) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the database's folder: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the database's folder: %w", err)
	}
	s := &Server{dir: dir, opts: opts, lock: lock, stopped: make(chan struct{})}
	proc, err := s.start(ctx)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	go s.supervise(life, proc)
	return s, nil
}

func (s *Server) start(ctx context.Context) (*process, error) {
	err := flock.Try(s.lock, ErrBusy)
	if err != nil {
		return nil, err
	}
	major, err := dataMajor(s.dir)
	if err != nil {
		return nil, err
	}
	if s.programs, err = findPrograms(ctx, candidates(), major); err != nil {
		return nil, err
	}
	if s.account, err = chooseAccount(s.dir); err != nil {
		return nil, err
	}
	if major == "" {
		if err := s.initialize(ctx); err != nil {
			return nil, err
		}
	}
	if s.password, err = readPassword(s.dir); err != nil {
		return nil, err
	}
	// Another program can take a free port before Postgres binds it.
	for attempt := 1; ; attempt++ {
		if s.port, err = freePort(ctx); err != nil {
			return nil, err
		}
		proc, err := s.launch(ctx)
		if err == nil || attempt == 3 || !strings.Contains(err.Error(), "could not bind") {
			return proc, err
		}
	}
}

// URL returns the address of the database "postgres", as its superuser.
func (s *Server) URL() string { return address(s.port, s.password) }

// Close shuts the server down and keeps its data.
func (s *Server) Close() error {
	s.stop()
	<-s.stopped
	return s.lock.Close()
}

// Find returns the URL of the server in dir, if it is running, whoever started it.
func Find(ctx context.Context, dir string) (string, bool) {
	password, err := readPassword(dir)
	if err != nil {
		return "", false
	}
	_, port := readPIDFile(dir)
	found := address(port, password)
	return found, port != 0 && ping(ctx, found) == nil
}

func address(port int, password string) string {
	return (&url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, password),
		Host:     net.JoinHostPort("127.0.0.1", strconv.Itoa(port)),
		Path:     "/postgres",
		RawQuery: "sslmode=disable",
	}).String()
}

func ping(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := pgconn.Connect(ctx, address)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

func freePort(ctx context.Context) (int, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("find a port for Postgres: %w", err)
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}
