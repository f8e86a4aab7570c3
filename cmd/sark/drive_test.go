package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestQuickstart(t *testing.T) {
	t.Parallel()
	for _, who := range []string{"as we are", "as an ordinary user"} {
		t.Run(who, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "DATABASE_URL=postgres://127.0.0.1:1/another_program")
			if who == "as an ordinary user" && os.Geteuid() == 0 {
				const nobody = 65534
				u = u.with("SARK_DATA_DIR=")
				u.account = &syscall.Credential{Uid: nobody, Gid: nobody}
				require.NoError(t, os.Chown(u.home, nobody, nobody))
			}
			require.NoError(t, os.WriteFile(filepath.Join(u.home, ".env"), []byte("BOX_PROVIDER=codex"), 0o644))
			const thread = "../a thread/é?#%2F"

			u.run(0, "drive", "--thread", thread, "echo banana > hello.txt").prints("shell agent")
			require.Empty(t, u.activeBoxes())
			second := u.startWith("\uFEFFcat hello.txt\r\nprintf '\\033]52;c;eA==\\a'\r\n", "drive", "--thread", thread, "-").exits(0)
			require.Equal(t, "```\nbanana\n\\x1b]52;c;eA==\\a\n```\n", second.out.String())
			failed := u.run(1, "drive", "--thread", thread, "exit", "3")
			require.Equal(t, 1, strings.Count(failed.err.String(), "status 3"), "%s", failed)
			u.run(0, "drive", "--thread", thread, "--stop").prints("no active sandbox")
			u.run(1, "drive", "--thread", "unknown", "--stop").prints("no such thread")

			for _, name := range []string{"dev.env", "dev.json", "postgres/password"} {
				info, err := os.Stat(filepath.Join(u.data, name))
				require.NoError(t, err)
				require.Equal(t, os.FileMode(0o600), info.Mode())
			}
			require.NoFileExists(t, filepath.Join(u.data, "postgres/data/postmaster.pid"))
		})
	}
}

func TestDrivesShareAStackAndOutliveItsHost(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	u := newUser(t, "LISTEN_ADDR="+busy.Addr().String())

	host := u.start("drive", "--thread", "a", held("first"))
	releaseHost := u.began("first")
	guest := u.start("drive", "--thread", "b", held("second"))
	releaseGuest := u.began("second")
	queued := u.start("drive", "--thread", "a", held("third"))
	require.Eventually(t, func() bool { return queuedAt(u, "a") == 1 }, patience, pause)

	releaseHost()
	host.exits(0).prints("answer-1-first")
	releaseGuest()
	guest.exits(0).prints("answer-1-second")
	u.began("third")()
	require.Equal(t, "```\nanswer-1-third\n```\n", queued.exits(0).out.String())
	require.Empty(t, u.activeBoxes())
}

func TestDrivesThatStartTogether(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var drives []*process
	for _, thread := range []string{"a", "a", "b", "c"} {
		drives = append(drives, u.start("drive", "--thread", thread, "echo $((6*7))"))
	}
	for _, drive := range drives {
		require.Contains(t, drive.exits(0).out.String(), "42")
	}
	require.Empty(t, u.activeBoxes())
}

func TestCtrlCStopsTheTurnAndArchives(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	drive := u.start("drive", "--thread", "a", held("stopped"))
	u.began("stopped")
	drive.signal(syscall.SIGINT).exits(130).prints("Archived")
	require.Empty(t, u.activeBoxes())
	require.Equal(t, "```\nstopped.began\n```\n", u.run(0, "drive", "--thread", "a", "ls").out.String())
}

func TestDriveBesideDev(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	dev := u.start("dev")
	url := dev.prints(`running at (http://127.0.0.1:\d+)`)
	u.run(1, "dev").prints("already running .* at " + url)

	thread := u.run(0, "drive", "echo kept > file").prints(`--thread (\S+)`)
	require.Len(t, u.activeBoxes(), 1, "dev archives it when it is idle")
	u.run(0, "doctor").prints(`ok +database +Postgres \d+`)
	u.run(0, "drive", "--url", strings.Replace(url, "127.0.0.1", "localhost", 1)+"/", "--thread", thread, "cat file").prints("kept")
	box := u.run(0, "drive", "--thread", thread, "--stop").prints(`Archived (\w+)`)
	require.Empty(t, u.activeBoxes())
	u.with("TEMPLATE_BOX_ID="+box).run(0, "doctor").prints("ok +template +" + box)

	// Something else takes the port of a dev that was killed.
	dev.signal(syscall.SIGKILL).exits(-1)
	heard := make(chan string, 10)
	listener, err := net.Listen("tcp", strings.TrimPrefix(url, "http://"))
	require.NoError(t, err)
	stranger := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard <- r.Header.Get("Authorization")
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})}}
	stranger.Start()
	defer stranger.Close()
	u.run(1, "drive", "--url", url, "ls").prints("needs that server's API_TOKEN")
	u.run(0, "drive", "--thread", thread, "cat file").prints("kept")
	require.Empty(t, heard)
	u.with("API_TOKEN=given").run(1, "drive", "--url", url, "ls").prints("redirects")
	require.Equal(t, "Bearer given", <-heard)
	require.Empty(t, heard)
}
