// Package pgtest gives each test an empty database, on one Postgres server for each test binary.
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
package pgtest

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/devpg"
)

// sweep removes the folder $1 once its input closes, which happens even if the tests panic or are killed.
const sweep = `read -r _
pidfile="$1/pg/data/postmaster.pid"
[ -e "$pidfile" ] && kill -QUIT "$(head -n 1 "$pidfile")"
for _ in 1 2 3 4 5 6 7 8 9 10; do [ -e "$pidfile" ] || { rm -rf "$1" && exit; }; sleep 1; done
rm -rf "$1"`

var (
	server    *devpg.Server
	sweeper   *exec.Cmd
	leash     io.Closer
	databases atomic.Int64
	started   = sync.OnceValue(start)
)

// Main runs the tests, then stops and removes the server if any of them used it. It returns the exit code.
func Main(m *testing.M) int {
	code := m.Run()
	if server != nil {
		_ = server.Close() // its files are about to go
	}
	if sweeper != nil {
		_ = leash.Close()
		_ = sweeper.Wait()
	}
	return code
}

// URL returns the address of a new, empty UTF-8 database, which is dropped when the test ends. The role
// is a superuser, and the address has a query string, so more parameters follow "&".
func URL(tb testing.TB) string {
	tb.Helper()
	require.NoError(tb, started())
	name := fmt.Sprintf("test_%d", databases.Add(1))
	require.NoError(tb, execute("CREATE DATABASE "+name+" TEMPLATE template0"))
	tb.Cleanup(func() { require.NoError(tb, execute("DROP DATABASE "+name+" WITH (FORCE)")) })
	return strings.Replace(server.URL(), "/postgres?", "/"+name+"?", 1)
}

func start() error {
	dir, err := os.MkdirTemp("", "sark-pgtest-")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(context.Background(), "sh", "-c", sweep, "sh", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of Ctrl-C's reach
	if leash, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	sweeper = cmd
	server, err = devpg.Start(context.Background(), filepath.Join(dir, "pg"), devpg.Options{Disposable: true})
	return err
}

func execute(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
