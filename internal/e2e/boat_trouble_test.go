package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

func TestBoatStartLimitDelaysAThreadAndKeepsItsQueue(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	lift := s.boat.Inject(boattest.Fault{Op: boattest.Create, Status: http.StatusTooManyRequests, Code: "rate_limited", RetryAfter: 2 * time.Second})
	turn := s.Say("a", "echo one").Turn
	s.awaitNotice("a", "limit on sandbox starts")
	s.Say("a", "echo two")
	require.Equal(t, client.ThreadPhaseWaitingBox, s.Thread("a").Phase)
	lift()
	require.Equal(t, []string{"one two"}, s.answers("a", turn))
	require.Len(t, s.Said("a", client.MessageKindNotice, 0), 1)
}

func TestBoatOutageLosesNeitherTheRunNorTheQueue(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{Offline: true}, nil)
	s.Say("a", "hold")
	s.Running("a")
	end := s.boat.Inject(boattest.Fault{Status: http.StatusInternalServerError})
	s.release <- struct{}{}
	queued, fresh := s.Say("a", "echo queued").Turn, s.Say("b", "echo fresh").Turn
	s.awaitNotice("b", "Boat is having trouble")
	end()
	require.Equal(t, []string{"released", "queued"}, s.answers("a", queued))
	require.Equal(t, []string{"fresh"}, s.answers("b", fresh))
	require.NotContains(t, s.notices("b"), "upstream detail")
}

func TestBoatFaultsOfTheAccountFailAtOnceAndSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	for _, c := range []struct {
		op           boattest.Op
		status       int
		code, remedy string
	}{
		{boattest.Create, http.StatusPaymentRequired, "billing_required", "settle its billing"},
		{boattest.Create, http.StatusTooManyRequests, "trial_compute_limit_reached", "paid plan"},
		{boattest.Create, http.StatusUnauthorized, "unauthorized", "BOX_API_KEY"},
		{boattest.Write, http.StatusForbidden, "api_key_expired", "BOX_API_KEY"},
		{boattest.Prompt, http.StatusConflict, "provider_not_configured", "ANTHROPIC_API_KEY"},
	} {
		// A retry would succeed, so a failed turn shows that there was none.
		s.boat.Inject(boattest.Fault{Op: c.op, Times: 1, Status: c.status, Code: c.code})
		turn := s.Ended(c.code, s.Say(c.code, "echo kept").Turn)
		require.Equal(t, client.TurnStatusFailed, turn.Status)
		require.Contains(t, s.notices(c.code), c.remedy)

		s.control(c.code, "rerun", "{}")
		require.Equal(t, []string{"kept"}, s.answers(c.code, turn.Number+1))
	}
	require.Len(t, s.boat.Boxes(), 5)
}

// boatFates are what Boat may do to a box behind sark's back.
var boatFates = map[string]struct {
	befall     func(*boattest.Box)
	keepsFiles bool
}{
	"archived":  {(*boattest.Box).Archive, true},
	"broken":    {(*boattest.Box).Break, true},
	"cancelled": {(*boattest.Box).Cancel, false},
	"deleted":   {(*boattest.Box).Delete, false},
	"expired":   {(*boattest.Box).Expire, false},
}

func TestBoatBoxThatWentDownIsResumedOrReplaced(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	for when, meet := range map[string]func(thread string, befall func()){
		"idle": func(_ string, befall func()) { befall() },
		"stopped": func(thread string, befall func()) {
			s.control(thread, "archive", "")
			s.Archived(thread)
			befall()
		},
		"working": func(thread string, befall func()) {
			turn := s.Say(thread, "hold").Turn
			s.Running(thread)
			befall()
			require.Equal(t, client.TurnStatusFailed, s.Ended(thread, turn).Status, thread)
		},
	} {
		for name, fate := range boatFates {
			thread := when + "-" + name
			s.Ask(thread, "echo banana >fruit; echo ok")
			old := s.box(thread)
			oldToken := old.MCP()
			meet(thread, func() { fate.befall(old) })

			answer := s.Ask(thread, "cat fruit 2>/dev/null || echo none")
			if fate.keepsFiles {
				require.Equal(t, "banana", answer, thread)
				require.NotContains(t, s.notices(thread), "gone", thread)
				continue
			}
			require.Equal(t, "none", answer, thread)
			require.Contains(t, s.notices(thread), "files are gone", thread)
			require.Contains(t, s.box(thread).Runs()[0].Prompt, "echo banana", "the new agent is told the history")
			_, err := oldToken.Call("slack_get_thread", map[string]any{})
			require.ErrorContains(t, err, "401", thread)
		}
	}
}

func TestBoatBoxCancelledWhileBootingIsReplacedQuietly(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.boat.Inject(boattest.Fault{Op: boattest.Create, Times: 1, LoseReply: true, After: func(boattest.Call) { s.boat.Boxes()[0].Cancel() }})
	require.Equal(t, "ok", s.Ask("a", "echo ok"))
	require.Len(t, s.boat.Boxes(), 2)
	require.Empty(t, s.notices("a"))
}

func TestBoatTTLArchivesABoxThatTheNextMessageResumes(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"BOX_TTL_SECONDS": "2"})
	s.Ask("a", "echo banana >fruit; echo ok")
	s.Await("the TTL", func() bool { return s.box("a").State() == "archived" })
	require.Equal(t, "banana", s.Ask("a", "cat fruit"))
}

func TestBoatLostConversationStartsAgainWithTheHistory(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("a", "echo earlier")
	s.box("a").LoseConversations()
	require.Equal(t, "later", s.Ask("a", "echo later"))
	require.Contains(t, s.boat.Runs()[1].Prompt, "echo earlier")
}

func TestBoatBoxThatWillNotResumeFailsTheTurnAndKeepsItsFiles(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"MAX_ACTIVE_BOXES": "1"})
	s.Ask("a", "echo banana >fruit; echo ok")
	s.control("a", "archive", "")
	s.Archived("a")
	lift := s.boat.Inject(boattest.Fault{Op: boattest.Resume, Status: http.StatusConflict, Code: "resume_failed", RetryAfter: time.Second})
	turn := s.Ended("a", s.Say("a", "cat fruit").Turn)
	require.Equal(t, client.TurnStatusFailed, turn.Status)
	require.Contains(t, turn.Error, "start a new thread to go on without its files")
	require.Equal(t, 8, s.boat.Count(boattest.Resume))
	require.Equal(t, "ok", s.Ask("b", "echo ok"), "its slot is free")

	lift()
	s.control("a", "rerun", "{}")
	require.Equal(t, []string{"ok", "banana"}, s.answers("a", turn.Number+1))
}

func TestBoatForkThatKeepsFailingSaysSoAndReleasesItsParent(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("parent", "echo banana >fruit; echo ok")
	s.boat.Inject(boattest.Fault{Op: boattest.Fork, Status: http.StatusConflict, Code: "fork_failed", RetryAfter: time.Second})
	s.control("parent", "fork", `{"threadId": "child"}`)
	require.Equal(t, "banana", s.Ask("parent", "cat fruit"))
	require.Contains(t, s.notices("child"), "keeps failing to copy")
	require.Contains(t, s.notices("child"), "none of the original thread's files")
}

func TestBoatBoxThatCannotBeSavedGoesOnWorking(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("a", "echo banana >fruit; echo ok")
	s.box("a").FailSaves()
	s.control("a", "archive", "")
	require.Equal(t, "banana", s.Ask("a", "cat fruit"))
	require.Len(t, s.boat.Boxes(), 1)
}

func TestBoatRunThatOutlivedARefusedKeyIsStoppedBeforeTheNextTurn(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	turn := s.Say("a", "hold").Turn
	s.Running("a")
	lift := s.boat.Inject(boattest.Fault{Status: http.StatusForbidden, Code: "api_key_expired"})
	require.Contains(t, s.Ended("a", turn).Error, "BOX_API_KEY")
	require.Contains(t, s.Ended("a", s.Say("a", "echo refused").Turn).Error, "BOX_API_KEY")

	lift()
	require.Contains(t, s.Ask("a", "echo next"), "next")
	require.Len(t, s.boat.Runs(), 2)
}
