package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/cli"
	"github.com/sark/sark/internal/devstack"
)

// asSark makes this test binary the sark program.
const asSark = "RUN_AS_SARK"

func init() {
	if os.Getenv(asSark) != "" {
		os.Exit(cli.Main(os.Args[1:]))
	}
}

// sarkCommand has these settings and no others.
func sarkCommand(t *testing.T, settings apptest.Settings, args ...string) *exec.Cmd {
	t.Helper()
	program, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{asSark + "=1", "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	for name, value := range settings {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func runSark(t *testing.T, settings apptest.Settings, args ...string) (output string, code int) {
	t.Helper()
	cmd := sarkCommand(t, settings, args...)
	raw, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, err)
	return string(raw), cmd.ProcessState.ExitCode()
}

// besideSark runs commands that must succeed, with a replica's own settings.
func besideSark(t *testing.T, s *apptest.Sark) func(args ...string) string {
	t.Helper()
	settings := maps.Clone(s.Settings)
	settings["LISTEN_ADDR"] = strings.TrimPrefix(s.URL, "http://")
	return func(args ...string) string {
		t.Helper()
		output, code := runSark(t, settings, args...)
		require.Zero(t, code, output)
		return output
	}
}

func TestThreadsCommandShowsUsersTextAsText(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	sark := besideSark(t, s)
	const id = "odd/\x1b[2J\n\u009b\u202e"
	s.Ask(id, `printf '\033]0;title\a\rhello'`)
	s.Post("plain", client.Prompt{Text: "true", User: "U1", UserName: "Ann\x1b[31m"})
	s.Ended("plain", 1)

	list := sark("threads")
	require.Regexp(t, `^ACTIVE .*\n.* idle +running +1 +finished +plain\n.* odd/\\x1b\[2J\\n\\u009b\\u202e\n$`, list)
	shown := sark("threads", "show", id, "--steps")
	require.Contains(t, shown, `    \x1b]0;title\a\rhello`)
	require.Contains(t, shown, "step shell")
	listed := sark("threads", "--json", "--prefix", "odd", "--transport", "memory", "--phase", "idle")
	whole := sark("threads", "show", id, "--json")
	require.False(t, strings.ContainsAny(list+shown+listed+whole+sark("threads", "show", "plain"), "\x1b\a\r\u009b\u202e"))

	var threads []client.Thread
	require.NoError(t, json.Unmarshal([]byte(listed), &threads))
	require.Equal(t, []client.Thread{s.Thread(id)}, threads)
	var parts struct{ Turns, Messages []any }
	require.NoError(t, json.Unmarshal([]byte(whole), &parts))
	require.Equal(t, []int{1, 2}, []int{len(parts.Turns), len(parts.Messages)})
	require.Equal(t, "[]\n", sark("threads", "--json", "--transport", "slack"))

	remote := apptest.Settings{"SARK_DATA_DIR": t.TempDir(), "API_TOKEN": apptest.APIToken}
	output, code := runSark(t, remote, "threads", "show", "missing", "--url", s.URL)
	require.Contains(t, output, `no thread "missing"`)
	require.Equal(t, 1, code)
	delete(remote, "API_TOKEN")
	output, code = runSark(t, remote, "pause")
	require.Contains(t, output, "API_TOKEN")
	require.Equal(t, 1, code)
}

func TestPauseAndPruneCommands(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	sark := besideSark(t, s)
	seedOldThreads(t, s, 449)
	s.Say("waiting", "echo at last")
	require.Contains(t, sark("pause"), "0 turns running, 1 waiting")
	require.Regexp(t, `paused .* waiting\n.*sark is paused`, sark("threads", "--phase", "paused"))
	require.Equal(t, 450, strings.Count(sark("threads", "--limit", "0"), "interrupted"))
	require.Equal(t, 249, strings.Count(sark("threads", "--limit", "250"), "interrupted"))
	require.Contains(t, sark("resume"), "Resumed.")
	require.Equal(t, client.TurnStatusFinished, s.Ended("waiting", 1).Status)

	for _, age := range []string{"", "30", "6m", "0d", "-1d", "1.5d", "99999d"} {
		output, code := runSark(t, s.Settings, "prune", "--url", s.URL, "--older-than="+age)
		require.Equal(t, 2, code, output)
	}
	require.Contains(t, sark("prune", "--older-than", "30d", "--dry-run"), "copy-449\nWould destroy 450 threads and 0 sandboxes.")
	require.Contains(t, sark("prune", "--older-than", "5000w"), "Destroyed 0 threads")
	require.Contains(t, sark("prune", "--older-than", "30d"), "Destroyed 450 threads")
	require.EqualValues(t, 1, execSQL(t, s, "SELECT FROM threads"))
}

func TestCommandsFindDevWhetherOrNotItRuns(t *testing.T) {
	t.Parallel()
	// The private Postgres may run as another user, who must be able to reach its folder.
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	settings := apptest.Settings{"SARK_DATA_DIR": dir, "LISTEN_ADDR": "127.0.0.1:0"}
	dev := sarkCommand(t, settings, "dev")
	require.NoError(t, dev.Start())
	require.Eventually(t, func() bool { _, found := devstack.Find(dir); return found }, apptest.Patience, 5*time.Millisecond)
	output, _ := runSark(t, settings, "pause")
	require.Equal(t, "Paused: no turn starts until `sark resume`. 0 turns running, 0 waiting.\n", output)
	require.NoError(t, dev.Process.Signal(syscall.SIGTERM))
	require.NoError(t, dev.Wait())

	output, code := runSark(t, settings, "threads")
	require.Regexp(t, `(?s)No sark is running.*sark is paused`, output)
	require.Zero(t, code, output)
}
