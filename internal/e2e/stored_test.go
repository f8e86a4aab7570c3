package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/devpg"
	"github.com/sark/sark/internal/pgtest"
	"github.com/sark/sark/internal/slacktest"
)

var saveAs = flag.String("save-stored", "", "save what this version stores in testdata/stored, under this name")

// The files of one stored installation. Those of a released version never change.
const (
	storedDatabase = "database.sql"
	storedData     = "data.tar.gz"
	storedReplies  = "replies.json"
)

func TestWhatEveryVersionStoredOpensWhole(t *testing.T) {
	t.Parallel()
	folders, err := filepath.Glob("testdata/stored/*")
	require.NoError(t, err)
	if *saveAs != "" {
		folders = []string{filepath.Join("testdata/stored", *saveAs)}
		saveInstallation(t, folders[0])
	}
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			checkInstallation(t, folder)
		})
	}
}

// saveInstallation uses a new installation, and saves it with a message waiting and what its API said.
func saveInstallation(t *testing.T, folder string) {
	slack := slacktest.New(t)
	slack.AddUser(slacktest.User{ID: ann, Name: "Ann"})
	s := apptest.Start(t, apptest.Settings{
		"SLACK_API_URL": slack.APIURL(), "SLACK_BOT_TOKEN": slacktest.BotToken, "SLACK_SIGNING_SECRET": slacktest.SigningSecret, "ALLOWED_USERS": ann,
	})
	slack.DeliverTo(s.URL)
	inSlack := slack.Thread("C1")
	inSlack.Ask(ann, "echo one from Slack")
	s.Await("the last status", func() bool { return len(inSlack.Showing("Re-run")) > 0 })
	s.Idle(inSlack.ID())

	s.Ask("kept", `printf 'echo bänana' >run; chmod +x run; ln -s run link; echo home >~/note`)
	agent := agentOf(t, s, "kept")
	agent.mustCall("slack_upload_file", args{"filename": "run.sh", "path": "/work/run", "title": "A script", "initial_comment": "Here."})
	agent.mustCall("slack_update_message", args{"ts": agent.mustCall("slack_post_message", args{"text": "draft"}), "text": "final"})
	agent.mustCall("slack_add_reaction", args{"name": "tada"})
	agent.mustCall("slack_post_message", args{"text": "Which?", "choices": []string{"echo left", "echo right"}})
	s.Ended("kept", s.Say("kept", "exit 3").Turn)
	s.Do(http.MethodPost, "/api/threads/kept/fork", `{"threadId":"fork"}`)
	s.Ask("fork", "echo forked >only-here")

	threads := []string{inSlack.ID(), "kept", "fork"}
	for _, id := range threads {
		s.Idle(id)
		s.Do(http.MethodPost, "/api/threads/"+id+"/archive", "")
		s.Archived(id)
	}
	setPaused(t, s, true)
	s.Say("kept", "./link; cat ~/note; ls")

	replies := map[string]any{}
	for _, id := range threads {
		for _, page := range []string{"/turns", "/messages?kind=user,context,agent,notice,step"} {
			replies["/api/threads/"+id+page] = getJSON(t, s, "/api/threads/"+id+page)
		}
	}
	s.Stop()
	text, err := json.MarshalIndent(replies, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(folder, 0o750), "a stored version is never rewritten")
	require.NoError(t, os.WriteFile(filepath.Join(folder, storedReplies), text, 0o600))
	runProgram(t, postgresProgram(t, "pg_dump"), "--no-owner", "--file", filepath.Join(folder, storedDatabase), s.Settings["DATABASE_URL"])
	runProgram(t, "tar", "-czf", filepath.Join(folder, storedData), "--numeric-owner", "--exclude=./scratch", "--exclude=./runners",
		"-C", s.Settings["SARK_DATA_DIR"], ".")
}

func checkInstallation(t *testing.T, folder string) {
	database, data := pgtest.URL(t), t.TempDir()
	runProgram(t, postgresProgram(t, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", filepath.Join(folder, storedDatabase), database)
	runProgram(t, "tar", "-xzf", filepath.Join(folder, storedData), "--numeric-owner", "-C", data)
	s := apptest.Start(t, apptest.Settings{"DATABASE_URL": database, "SARK_DATA_DIR": data})

	text, err := os.ReadFile(filepath.Join(folder, storedReplies))
	require.NoError(t, err)
	var replies map[string]any
	require.NoError(t, json.Unmarshal(text, &replies))
	require.NotEmpty(t, replies)
	for path, then := range replies {
		requireHolds(t, path, then, getJSON(t, s, path))
	}
	var uploads []string
	for _, m := range s.Messages("kept") {
		if status, content := s.Do(http.MethodGet, fmt.Sprint("/api/threads/kept/files/", m.Seq), ""); status == http.StatusOK {
			uploads = append(uploads, content)
		}
	}
	require.Equal(t, []string{"echo bänana"}, uploads)

	setPaused(t, s, false)
	require.Equal(t, client.TurnStatusFinished, s.Ended("kept", 3).Status)
	require.Equal(t, []string{"```\nbänana\nhome\nlink\nrun\n```"}, s.Said("kept", client.MessageKindAgent, 3))
	require.Contains(t, s.Ask("fork", "./link; cat only-here"), "bänana\nforked")
}

// requireHolds compares two JSON values, of which the later may have more fields.
func requireHolds(t *testing.T, path string, then, now any) {
	t.Helper()
	require.IsType(t, then, now, path)
	switch then := then.(type) {
	case map[string]any:
		for name, value := range then {
			requireHolds(t, path+"."+name, value, now.(map[string]any)[name])
		}
	case []any:
		require.Len(t, now, len(then), path)
		for i, value := range then {
			requireHolds(t, fmt.Sprint(path, ".", i), value, now.([]any)[i])
		}
	default:
		require.Equal(t, then, now, path)
	}
}

func getJSON(t *testing.T, s *apptest.Sark, path string) (value any) {
	t.Helper()
	status, reply := s.Do(http.MethodGet, path, "")
	require.Equal(t, http.StatusOK, status, reply)
	require.NoError(t, json.Unmarshal([]byte(reply), &value))
	return value
}

func postgresProgram(t *testing.T, name string) string {
	t.Helper()
	folder, err := devpg.Programs(t.Context(), t.TempDir())
	require.NoError(t, err)
	server, err := filepath.EvalSymlinks(filepath.Join(folder, "postgres"))
	require.NoError(t, err)
	return filepath.Join(filepath.Dir(server), name)
}

func runProgram(t *testing.T, program string, arguments ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, arguments...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
