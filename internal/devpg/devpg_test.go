package devpg

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func query(t *testing.T, s *Server, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestDataOutlivesEveryKindOfStop(t *testing.T) {
	t.Parallel()
	// Longer than a socket's path may be, under a folder that only we can enter.
	dir := filepath.Join(t.TempDir(), `it's a "folder" $HOME é`, strings.Repeat("long", 40))
	require.NoError(t, os.MkdirAll(filepath.Join(dir, draftName), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, draftName, "PG_VERSION"), []byte("15"), 0o600), "as an interrupted initdb leaves")
	start := func() *Server {
		s, err := Start(t.Context(), dir, Options{})
		require.NoError(t, err)
		return s
	}

	s := start()
	require.Equal(t, "on", query(t, s, "CREATE TABLE kept AS SELECT 'banana' AS word; SHOW fsync"))
	_, err := Start(t.Context(), dir, Options{})
	require.ErrorIs(t, err, ErrBusy)
	found, ok := Find(t.Context(), dir)
	require.True(t, ok)
	require.Equal(t, s.URL(), found)
	stranger, err := url.Parse(found)
	require.NoError(t, err)
	stranger.User = url.UserPassword(superuser, "guess")
	require.ErrorContains(t, ping(t.Context(), stranger.String()), "28P01")

	// Postgres is killed under a running sark.
	killed, _ := readPIDFile(dir)
	require.NoError(t, syscall.Kill(killed, syscall.SIGKILL))
	require.Eventually(t, func() bool {
		pid, _ := readPIDFile(dir)
		return pid != killed && ping(t.Context(), s.URL()) == nil
	}, patience, 20*time.Millisecond)
	require.Equal(t, "banana", query(t, s, "TABLE kept"))
	require.NoError(t, s.Close())
	_, ok = Find(t.Context(), dir)
	require.False(t, ok)

	// A server is left with no owner.
	orphan, err := s.launch(t.Context())
	require.NoError(t, err)
	s = start()
	<-orphan.exited
	require.Equal(t, "banana", query(t, s, "TABLE kept"))
	require.NoError(t, s.Close())

	// After a power cut, the old process id belongs to something else.
	bystander := exec.Command("sleep", "600")
	bystander.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	require.NoError(t, bystander.Start())
	require.NoError(t, os.WriteFile(pidFile(dir), fmt.Appendf(nil, "%d\n%s\n1\n0\n", bystander.Process.Pid, dir), 0o644))
	s = start()
	require.Equal(t, "banana", query(t, s, "TABLE kept"))
	require.NoError(t, s.Close())
	require.NoError(t, bystander.Process.Kill())
	require.EqualError(t, bystander.Wait(), "signal: killed")
}

func TestDataThatCannotBeOpenedIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"PG_VERSION": "apt install postgresql-99", "notes": "no PG_VERSION"} {
		dir := t.TempDir()
		path := filepath.Join(dir, dataName, name)
		require.NoError(t, os.Mkdir(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("99\n"), 0o600))
		_, err := Start(t.Context(), dir, Options{})
		require.ErrorContains(t, err, want)
		require.FileExists(t, path)
	}
}

func TestFindPrograms(t *testing.T) {
	// Not parallel: a fork elsewhere, while a script is open for writing, would keep it from running.
	var dirs []string
	for _, version := range []string{"14.2", "17beta1", "15.18 (Debian 15.18-0+deb12u1)"} {
		dir := t.TempDir()
		for _, program := range []string{"initdb", "postgres"} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'"), 0o700))
		}
		dirs = append(dirs, dir)
	}
	for major, want := range map[string]string{"": dirs[1], "15": dirs[2]} {
		got, err := findPrograms(t.Context(), dirs, major)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err := findPrograms(t.Context(), dirs[:1], "")
	require.ErrorContains(t, err, "apt install postgresql")
}
