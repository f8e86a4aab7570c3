package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
)

// fenced is what the shell agent posts for a command's output.
func fenced(output string) string { return "```\n" + output + "\n```" }

func TestThreadKeepsItsFilesAndSharesNone(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	require.False(t, s.Thread("a").Exists)

	require.Equal(t, fenced("a"), s.Ask("a", "echo banana > hello.txt; echo $SLACK_THREAD_ID"))
	require.Equal(t, fenced("banana"), s.Ask("a", "cat hello.txt"))
	require.Equal(t, fenced("none"), s.Ask("b", "cat hello.txt 2>/dev/null || echo none"))

	a := s.Idle("a")
	require.True(t, a.Exists && a.McpRegistered)
	require.Equal(t, "running", a.BoxState)
	require.EqualValues(t, 4, a.MessageCount)
	require.NotEqual(t, a.BoxId, s.Thread("b").BoxId)
	require.Equal(t, []string{"cat hello.txt"}, s.Said("a", client.MessageKindStep, 2))
}

func TestQueueHoldsTwentyAndDrainsIntoOneTurn(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Say("t", "until [ -e go ]; do sleep 0.02; done")
	box := s.Running("t").BoxId

	var posts sync.WaitGroup
	statuses := make([]int, 30)
	for i := range statuses {
		posts.Go(func() {
			statuses[i], _ = s.Do("POST", "/api/threads/t/prompt", fmt.Sprintf(`{"text":"echo %d"}`, i))
		})
	}
	posts.Wait()
	var want []string
	for i, status := range statuses {
		if status != http.StatusTooManyRequests {
			require.Equal(t, http.StatusAccepted, status)
			want = append(want, fenced(fmt.Sprint(i)))
		}
	}
	require.Len(t, want, 20)
	require.EqualValues(t, 20, s.Thread("t").Queued)

	touchInBox(t, s, box, "go")
	require.Equal(t, client.TurnStatusFinished, s.Ended("t", 2).Status)
	require.ElementsMatch(t, want, s.Said("t", client.MessageKindAgent, 2))
	require.EqualValues(t, 2, s.Idle("t").Turn.Number)
}

func TestInterruptEndsTheRunAndClearsTheQueue(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Say("t", "setsid sleep 1001 & touch started; sleep 1002")
	awaitInBox(t, s, s.Running("t").BoxId, "started")
	s.Say("t", "touch queued")

	_, reply := s.Do("POST", "/api/threads/t/interrupt?turn=2", "")
	require.Contains(t, reply, `"ok":false`)
	_, reply = s.Do("POST", "/api/threads/t/interrupt", "")
	require.Contains(t, reply, `"ok":true`)
	require.Equal(t, client.TurnStatusInterrupted, s.Ended("t", 1).Status)
	require.Empty(t, s.Idle("t").LastError)

	require.Equal(t, fenced("started\n0"), s.Ask("t", "ls; cat /proc/[0-9]*/comm | grep -c sleep || true"))
	for _, m := range s.Messages("t") {
		require.Equal(t, m.Text == "touch queued", m.Dropped, m.Text)
	}
}

func TestIdleBoxIsArchivedAndResumes(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Settings{"IDLE_STOP_SECONDS": "1"})
	s.Ask("t", "echo kept > file")
	archived := s.Archived("t")
	require.False(t, archived.McpRegistered)
	require.Equal(t, fenced("kept"), s.Ask("t", "cat file"))
	require.Equal(t, archived.BoxId, s.Thread("t").BoxId)
}

func TestRunPastTheCapIsStoppedAndTheQueueGoesOn(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Settings{"PROMPT_HARD_CAP_SECONDS": "2"})
	s.Say("t", "sleep 1000")
	s.Running("t")
	next := s.Say("t", "echo next")
	turn := s.Ended("t", 1)
	require.Equal(t, client.TurnStatusInterrupted, turn.Status)
	require.Contains(t, turn.Error, "time limit")
	require.Equal(t, []string{turn.Error}, s.Said("t", client.MessageKindNotice, 1))
	s.Ended("t", next.Turn)
	require.Equal(t, []string{fenced("next")}, s.Said("t", client.MessageKindAgent, 0))
}

func TestFailedTurnIsVisibleAndCanBeRerun(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	turn := s.Ended("t", s.Say("t", "[ -e tried ] || { touch tried; exit 3; }; echo better").Turn)
	require.Equal(t, client.TurnStatusFailed, turn.Status)
	require.Contains(t, s.Idle("t").LastError, "status 3")

	status, reply := s.Do("POST", "/api/threads/t/rerun", `{"turn":1}`)
	require.Equal(t, http.StatusAccepted, status, reply)
	turn = s.Ended("t", 2)
	require.EqualValues(t, 1, turn.RerunOf)
	require.Equal(t, []string{fenced("better")}, s.Said("t", client.MessageKindAgent, 2))
	require.Empty(t, s.Idle("t").LastError)
	status, _ = s.Do("POST", "/api/threads/t/rerun", `{"turn":1}`)
	require.Equal(t, http.StatusConflict, status)
}

func TestForkWaitsForTheTurnAndThenDiverges(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Say("parent", "until [ -e go ]; do sleep 0.02; done; echo late > file")
	box := s.Running("parent").BoxId
	for range 2 {
		status, reply := s.Do("POST", "/api/threads/parent/fork", `{"threadId":"child"}`)
		require.Equal(t, http.StatusAccepted, status, reply)
	}
	inChild, inParent := s.Say("child", "echo $SLACK_THREAD_ID >> file; cat file"), s.Say("parent", "echo $SLACK_THREAD_ID >> file; cat file")
	touchInBox(t, s, box, "go")

	s.Ended("child", inChild.Turn)
	s.Ended("parent", inParent.Turn)
	require.Equal(t, []string{fenced("late\nchild")}, s.Said("child", client.MessageKindAgent, 0))
	require.Equal(t, []string{fenced("late\nparent")}, s.Said("parent", client.MessageKindAgent, inParent.Turn))
	require.Equal(t, "parent", s.Thread("child").ForkedFrom)

	status, _ := s.Do("POST", "/api/threads/child/fork", `{"threadId":"parent"}`)
	require.Equal(t, http.StatusConflict, status)
	status, _ = s.Do("POST", "/api/threads/nobody/fork", "")
	require.Equal(t, http.StatusNotFound, status)
}

func TestDeletedThreadStartsAfreshAndItsBoxServesAsATemplate(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Ask("t", "echo tooling > file")
	box := s.Thread("t").BoxId
	_, reply := s.Do("DELETE", "/api/threads/t", "")
	require.Contains(t, reply, box)
	require.False(t, s.Thread("t").Exists)
	require.Empty(t, s.Messages("t"))
	s.Await("the box to be archived", func() bool {
		active, err := s.App.Service.Backend().Active(t.Context())
		return err == nil && len(active) == 0
	})
	require.Equal(t, "_No output._", s.Ask("t", "ls"))

	s.Settings["TEMPLATE_BOX_ID"] = box
	s.Restart()
	require.Equal(t, fenced("tooling"), s.Ask("new", "cat file"))
}

func TestRunOutlivesTheService(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Say("t", "until [ -e go ]; do sleep 0.02; done; echo once >> log; touch done; cat log")
	box := s.Running("t").BoxId
	s.Say("t", "cat log")
	s.Stop()
	touchInBox(t, s, box, "go")
	awaitInBox(t, s, box, "done")
	s.Start()
	s.Ended("t", 2)
	require.Equal(t, []string{fenced("once"), fenced("once")}, s.Said("t", client.MessageKindAgent, 0))
}

func TestOddOutputDoesNotStopTheAnswer(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	require.Equal(t, fenced("a\uFFFDb\uFFFDc"), s.Ask("t", `printf 'a\0b\xffc'`))
	require.Contains(t, s.Ask("t", "seq 2000000"), "2000000")
	answer := s.Ask("t", "echo "+apptest.TokenSecret)
	require.Equal(t, fenced("[redacted]"), answer)
	_, events := s.Do("GET", "/api/threads/t/events?type=response", "")
	require.Contains(t, events, "[redacted]")
	require.NotContains(t, events+strings.Join(s.Said("t", client.MessageKindStep, 0), ""), apptest.TokenSecret)
}

func TestServiceRefusesToLeaveItsDisks(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Ask("t", "true")
	s.Stop()
	home := s.Settings["SARK_DATA_DIR"]
	s.Settings["SARK_DATA_DIR"] = t.TempDir()
	require.ErrorContains(t, s.TryStart(), "another data folder")
	s.Settings["SARK_DATA_DIR"] = home
	s.Start()
}
