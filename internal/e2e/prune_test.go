package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

const month = 30 * 24 * 3600

// backdate makes every thread but those named look as if it was last active in 2020.
func backdate(tb testing.TB, s *apptest.Sark, except ...string) {
	tb.Helper()
	execSQL(tb, s, `UPDATE threads SET active_at = '2020-01-01Z', state = (state::jsonb || '{"activeAt":"2020-01-01T00:00:00Z"}')::json
		WHERE id <> ALL ($1)`, append(except, ""))
}

// cloneThread adds n copies of a thread that has no box, with its messages and turns.
func cloneThread(tb testing.TB, s *apptest.Sark, id string, n int) {
	tb.Helper()
	execSQL(tb, s, `WITH source AS (SELECT * FROM threads WHERE id = $1),
		made AS (INSERT INTO threads (id, state, active_at) SELECT 'copy-' || i, state, active_at FROM source, generate_series(1, $2::int) i RETURNING key),
		ended AS (INSERT INTO turns SELECT made.key, number, rev, ended_at, turn FROM made, turns WHERE thread_key = (SELECT key FROM source))
		INSERT INTO messages SELECT made.key, seq, rev, kind, turn, text, m.key, dropped, detail, created_at
		FROM made, messages m WHERE thread_key = (SELECT key FROM source)`, id, n)
}

// seedOldThreads stores n+1 old threads that never had a box, and leaves sark paused.
func seedOldThreads(tb testing.TB, s *apptest.Sark, n int) {
	tb.Helper()
	s.Do(http.MethodPost, "/api/pause", "")
	s.Say("source", "echo never")
	s.Do(http.MethodPost, "/api/threads/source/interrupt", "")
	backdate(tb, s)
	cloneThread(tb, s, "source", n)
}

// pruneAll goes through every batch, and adds them up.
func pruneAll(tb testing.TB, s *apptest.Sark, dryRun bool) (ids []string, kept, boxesLeft int64) {
	tb.Helper()
	for request := (client.Prune{OlderThanSeconds: month, DryRun: dryRun}); ; {
		response, err := s.Client.PruneWithResponse(tb.Context(), request)
		require.NoError(tb, err)
		batch := response.JSON200
		require.NotNil(tb, batch, "%s", response.Body)
		for _, thread := range batch.Threads {
			ids = append(ids, thread.ThreadId)
		}
		kept, boxesLeft, request.Cursor = kept+batch.Kept, boxesLeft+batch.BoxesLeft, batch.PageInfo.NextCursor
		if !batch.PageInfo.HasMore {
			return ids, kept, boxesLeft
		}
	}
}

func askAndArchive(s *apptest.Sark, thread, text string) (box string) {
	s.Ask(thread, text)
	s.Do(http.MethodPost, "/api/threads/"+thread+"/archive", "")
	return s.Archived(thread).BoxId
}

func TestPruneDestroysOldThreadsAndTheirDisksAndNothingElse(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	template := askAndArchive(s, "template", "echo prepared >file")
	s.Settings["TEMPLATE_BOX_ID"] = template
	s.Restart()
	askAndArchive(s, "old", "mkdir locked; touch locked/file; chmod 500 locked; echo mine >file")
	askAndArchive(s, "reused", "true")
	s.Do(http.MethodDelete, "/api/threads/reused", "")
	s.Say("busy", "until [ -e go ]; do sleep 0.02; done")
	busy := s.Running("busy").BoxId
	backdate(t, s)
	recent := askAndArchive(s, "reused", "echo newer >file")
	disks := func() (names []string) {
		entries, err := os.ReadDir(filepath.Join(s.Settings["SARK_DATA_DIR"], "boxes"))
		require.NoError(t, err)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}

	for _, dryRun := range []bool{true, false} {
		require.Len(t, disks(), 5)
		require.True(t, s.Thread("old").Exists)
		ids, kept, left := pruneAll(t, s, dryRun)
		require.Equal(t, []string{"old", "reused"}, ids)
		require.Equal(t, []int64{2, 0}, []int64{kept, left})
	}
	require.ElementsMatch(t, []string{template, busy, recent}, disks())
	require.EqualValues(t, 3, execSQL(t, s, "SELECT key FROM threads UNION SELECT thread_key FROM messages UNION SELECT thread_key FROM turns"))
	require.Equal(t, fenced("prepared"), s.Ask("old", "cat file"), "the id starts afresh")
	require.Equal(t, fenced("newer"), s.Ask("reused", "cat file"))
	touchInBox(t, s, busy, "go")
	require.Equal(t, client.TurnStatusFinished, s.Ended("busy", 1).Status)

	for _, body := range []string{``, `{}`, `{"olderThanSeconds":0}`, `{"olderThanSeconds":-1}`, `{"olderThanSeconds":99999999999}`,
		`{"olderThanSeconds":1,"dry_run":true}`, `{"olderThanSeconds":1,"cursor":"x"}`} {
		status, _ := s.Do(http.MethodPost, "/api/prune", body)
		require.Contains(t, []int{http.StatusBadRequest, http.StatusUnprocessableEntity}, status, body)
	}
}

func TestPruneSparesAThreadThatLendsItsBox(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	askAndArchive(s.Sark, "parent", "echo inherited >file; echo done")
	setPaused(t, s.Sark, true)
	s.control("parent", "fork", `{"threadId":"child"}`)
	awaitPhase(s.Sark, "child", client.ThreadPhasePaused)
	backdate(t, s.Sark)
	ids, _, _ := pruneAll(t, s.Sark, false)
	require.Empty(t, ids)
	require.Zero(t, s.boat.Count(boattest.Fork))

	setPaused(t, s.Sark, false)
	require.Equal(t, "inherited", s.Ask("child", "cat file"))
	s.Await("the parent to be pruned", func() bool {
		ids, _, _ = pruneAll(t, s.Sark, false)
		return len(ids) > 0
	})
	require.Equal(t, []string{"parent"}, ids)
	s.box("child").LoseConversations()
	require.Equal(t, "inherited", s.Ask("child", "cat file"), "a fork outlives its parent")
}

func TestPrunedBoxIsDestroyedAfterAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	box := s.boat.Box(askAndArchive(s.Sark, "old", "echo done"))
	backdate(t, s.Sark)
	lift := s.boat.Inject(boattest.Fault{Op: boattest.Delete, Status: http.StatusServiceUnavailable})
	ids, _, left := pruneAll(t, s.Sark, false)
	require.Equal(t, []string{"old"}, ids)
	require.EqualValues(t, 1, left)
	s.Stop()
	require.Equal(t, "archived", box.State())

	lift()
	s.Start()
	s.Await("the box to be forgotten", func() bool { return execSQL(t, s.Sark, "SELECT FROM pruned_boxes") == 0 })
	require.Equal(t, "deleted", box.State())
}

func TestPruneLosesNoMessageThatRacesIt(t *testing.T) {
	t.Parallel()
	const threads = 700
	s := startOnBoat(t, boattest.Options{}, nil)
	seedOldThreads(t, s.Sark, threads)
	s.Say("copy-1", "just in time")

	var senders sync.WaitGroup
	for i := 7; i <= threads; i += 7 {
		senders.Go(func() { s.Do(http.MethodPost, fmt.Sprintf("/api/threads/copy-%d/prompt", i), `{"text":"racing"}`) })
	}
	ids, _, _ := pruneAll(t, s.Sark, false)
	senders.Wait()
	require.NotContains(t, ids, "copy-1")
	for i := 7; i <= threads; i += 7 {
		require.Contains(t, s.Said(fmt.Sprint("copy-", i), client.MessageKindUser, 0), "racing")
	}
	require.EqualValues(t, 1+threads/7, execSQL(t, s.Sark, "SELECT FROM threads"))
}

func TestPruneSparesAProfilesTemplate(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	box := askAndArchive(s, "template", "true")
	s.Settings["PROFILES_FILE"] = filepath.Join(t.TempDir(), "profiles.toml")
	require.NoError(t, os.WriteFile(s.Settings["PROFILES_FILE"], fmt.Appendf(nil, "[profiles.web]\ntemplate = %q\n", box), 0o600))
	s.Restart()
	backdate(t, s)
	ids, kept, _ := pruneAll(t, s, false)
	require.Empty(t, ids)
	require.EqualValues(t, 1, kept)
}

func TestPruneSparesAThreadWithASlackEventStillToHear(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread(openChannel)
	thread.Ask(ann, "ask-1")
	w.settled(thread, 1)
	w.Do(http.MethodPost, "/api/threads/"+thread.ID()+"/archive", "")
	w.Await("all to be done", func() bool {
		return execSQL(t, w.Sark, "SELECT FROM threads WHERE due_at IS NOT NULL UNION ALL SELECT FROM slack_events WHERE payload IS NOT NULL") == 0
	})
	backdate(t, w.Sark)
	ids, _, _ := pruneAll(t, w.Sark, true)
	require.Equal(t, []string{thread.ID()}, ids)

	execSQL(t, w.Sark, "UPDATE slack_events SET payload = '{}', due_at = now() + interval '1 hour'")
	ids, _, _ = pruneAll(t, w.Sark, false)
	require.Empty(t, ids)
}

func TestNearlyFullDiskRefusesOnlyNewBoxes(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	askAndArchive(s, "old", "echo kept >file")
	s.Settings["MIN_FREE_DISK_MB"] = "1000000000"
	s.Restart()

	turn := s.Ended("new", s.Say("new", "echo at last").Turn)
	require.Equal(t, client.TurnStatusFailed, turn.Status)
	require.Contains(t, turn.Error, "disk is nearly full")
	require.Equal(t, []string{turn.Error}, s.Said("new", client.MessageKindNotice, 1))
	require.Equal(t, fenced("kept"), s.Ask("old", "cat file"))
	s.Do(http.MethodPost, "/api/threads/old/fork", `{"threadId":"fork"}`)
	require.Contains(t, s.Idle("fork").LastError, "disk is nearly full")
	report, code := runSark(t, s.Settings, "doctor")
	require.Regexp(t, `FAIL +disk +\d+ MiB are free`, report)
	require.Equal(t, 1, code)

	delete(s.Settings, "MIN_FREE_DISK_MB")
	s.Restart()
	s.Do(http.MethodPost, "/api/threads/new/rerun", "")
	s.Ended("new", 2)
	require.Equal(t, []string{fenced("at last")}, s.Said("new", client.MessageKindAgent, 2))
}
