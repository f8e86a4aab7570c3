package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

func setPaused(t *testing.T, s *apptest.Sark, paused bool) {
	t.Helper()
	status, reply := s.Do(http.MethodPost, map[bool]string{true: "/api/pause", false: "/api/resume"}[paused], "")
	require.Equal(t, http.StatusOK, status, reply)
	require.Contains(t, reply, fmt.Sprintf(`"paused":%t`, paused))
}

func awaitPhase(s *apptest.Sark, thread string, phase client.ThreadPhase) {
	s.AwaitThread(thread, string(phase), func(t client.Thread) bool { return t.Phase == phase })
}

// execSQL puts the database into a state that would take a month, or a crash, to reach.
func execSQL(tb testing.TB, s *apptest.Sark, sql string, args ...any) (rows int64) {
	tb.Helper()
	conn, err := pgx.Connect(tb.Context(), s.Settings["DATABASE_URL"])
	require.NoError(tb, err)
	defer conn.Close(tb.Context())
	tag, err := conn.Exec(tb.Context(), sql, args...)
	require.NoError(tb, err)
	return tag.RowsAffected()
}

func TestPauseHoldsNewTurnsOnEveryReplicaAndAcrossRestarts(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	other := s.Replica()
	s.Ask("warm", "echo first")
	s.Ask("cold", "echo kept >file; echo first")
	s.control("cold", "archive", "")
	s.Archived("cold")
	s.Say("busy", "hold")
	s.Running("busy")
	creates, prompts := s.boat.Count(boattest.Create), s.boat.Count(boattest.Prompt)

	setPaused(t, s.Sark, true)
	setPaused(t, s.Sark, true)
	other.Say("new", "echo one")
	other.Say("new", "echo two")
	other.Say("warm", "echo second")
	other.Say("cold", "cat file")
	other.Say("busy", "echo next")
	other.Say("stopped", "echo never")
	s.release <- struct{}{}
	require.Equal(t, []string{"released"}, s.answers("busy", 1))

	other.Stop()
	s.Restart()
	for _, id := range []string{"new", "warm", "cold", "busy", "stopped"} {
		thread := s.Thread(id)
		require.Equal(t, client.ThreadPhasePaused, thread.Phase, id)
		require.Contains(t, thread.Delay, "paused")
		require.Len(t, s.Said(id, client.MessageKindNotice, 0), 1, "it is told once")
		require.Contains(t, s.notices(id), "paused")
	}
	s.control("stopped", "interrupt", "")
	require.Equal(t, client.TurnStatusInterrupted, s.Ended("stopped", 1).Status)
	require.Equal(t, []int{creates, 0, prompts}, []int{s.boat.Count(boattest.Create), s.boat.Count(boattest.Resume), s.boat.Count(boattest.Prompt)})

	setPaused(t, s.Sark, false)
	_, listed := s.Do(http.MethodGet, "/api/threads?phase=paused", "")
	require.Contains(t, listed, `"threads":[]`, "all are going when resume returns")
	require.Equal(t, []string{"one two"}, s.answers("new", 1))
	require.Equal(t, []string{"first", "second"}, s.answers("warm", 2))
	require.Equal(t, []string{"first", "kept"}, s.answers("cold", 2))
	require.Equal(t, []string{"released", "next"}, s.answers("busy", 2))
	require.Empty(t, s.Said("stopped", client.MessageKindAgent, 0))
}

func TestPauseEmptiesTheLineForSlots(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"MAX_ACTIVE_BOXES": "1"})
	s.Say("first", "hold")
	s.Running("first")
	s.Say("second", "echo mine")
	s.awaitNotice("second", "Waiting for a free sandbox")

	setPaused(t, s.Sark, true)
	require.Equal(t, client.ThreadPhasePaused, s.Thread("second").Phase)
	require.Contains(t, s.notices("second"), "paused")
	require.Zero(t, execSQL(t, s.Sark, "SELECT FROM threads WHERE id = 'second' AND due_at IS NOT NULL"), "no timer is left to give up on it")
	s.control("first", "archive", "")
	s.Archived("first")
	require.Empty(t, s.Thread("second").BoxState)

	setPaused(t, s.Sark, false)
	require.Equal(t, []string{"mine"}, s.answers("second", 1))
}

func TestLongPauseArchivesAWaitingThreadsBox(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"IDLE_STOP_SECONDS": "1"})
	s.Say("t", "hold")
	s.Running("t")
	setPaused(t, s.Sark, true)
	s.Say("t", "echo after")
	s.release <- struct{}{}
	require.Equal(t, client.ThreadPhasePaused, s.Archived("t").Phase)

	// A replica that died just after clearing the flag would leave this.
	execSQL(t, s.Sark, "UPDATE installation SET paused = false")
	require.Equal(t, []string{"released", "after"}, s.answers("t", 2))
}

func TestPauseShowsInSlack(t *testing.T) {
	w := newSlackWorld(t)
	setPaused(t, w.Sark, true)
	thread := w.slack.Thread(openChannel)
	thread.Ask(ann, "ask-1")
	w.shown(thread, "will run when sark is resumed")
	w.shown(thread, "Waiting")
	require.Empty(t, w.boat.Boxes())
	setPaused(t, w.Sark, false)
	w.shown(thread, "answer-1")
}
