//go:build integration

package integration

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
)

func TestFromPromptToArchiveAndBack(t *testing.T) {
	f := startFleet(t, apptest.Settings{"IDLE_STOP_SECONDS": "1"})
	require.Equal(t, "t", f.a.Ask("t", "echo banana >fruit; printenv SLACK_THREAD_ID"))
	box := f.b.Archived("t").BoxId
	require.Equal(t, "archived", f.boat.Box(box).State())

	require.Equal(t, "banana", f.b.Ask("t", "cat fruit"))
	require.Equal(t, box, f.a.Thread("t").BoxId)
	runs := f.boat.Runs()
	require.Len(t, runs, 2)
	require.Equal(t, runs[0].Conversation, runs[1].Conversation)

	accepted(t)(f.b.Client.DeleteThreadWithResponse(t.Context(), "t"))
	require.False(t, f.a.Thread("t").Exists)
	require.Equal(t, "none", f.a.Ask("t", "cat fruit 2>&- || echo none"))
	f.a.Await("the old box to be archived", func() bool { return f.boat.Box(box).State() == "archived" })
}

func TestMessageSentToBothReplicasIsAnsweredOnce(t *testing.T) {
	f := startFleet(t, nil)
	const threads = 12
	var sending sync.WaitGroup
	receipts, failures := make([]*client.PromptResponse, 2*threads), make([]error, 2*threads)
	for i := range receipts {
		sending.Go(func() {
			receipts[i], failures[i] = []*apptest.Sark{f.a, f.b}[i%2].Client.PromptWithResponse(t.Context(), fmt.Sprint("t", i/2),
				&client.PromptParams{IdempotencyKey: "once"}, client.Prompt{Text: "printenv SLACK_THREAD_ID"})
		})
	}
	sending.Wait()
	for i, receipt := range receipts {
		require.NoError(t, failures[i])
		require.NotNil(t, receipt.JSON202, "%s", receipt.Body)
	}
	for i := range threads {
		thread := fmt.Sprint("t", i)
		require.NotEqual(t, receipts[2*i].JSON202.Duplicate, receipts[2*i+1].JSON202.Duplicate)
		require.Equal(t, []string{thread}, answers(t, f.b, thread, 1))
	}
	require.Len(t, f.boat.Boxes(), threads)
	require.Len(t, f.boat.Runs(), threads)
}

func TestQueueInterruptAndRerunAcrossReplicas(t *testing.T) {
	f := startFleet(t, nil)
	f.a.Say("t", "hold")
	f.b.Running("t")
	f.b.Say("t", "echo dropped")
	accepted(t)(f.b.Client.InterruptWithResponse(t.Context(), "t", nil))
	require.Equal(t, client.TurnStatusInterrupted, f.a.Ended("t", 1).Status)
	f.a.Idle("t")

	accepted(t)(f.a.Client.RerunWithResponse(t.Context(), "t", client.RerunJSONRequestBody{}))
	f.b.Running("t")
	f.a.Say("t", "echo one")
	queued := f.b.Say("t", "echo two")
	close(f.release)
	require.Equal(t, []string{"released", "one", "two"}, answers(t, f.a, "t", queued.Turn))
	require.Len(t, f.boat.Runs(), 3)
	require.Zero(t, f.boat.Overlaps())
}

func TestForkDiverges(t *testing.T) {
	f := startFleet(t, nil)
	require.Equal(t, "shared", f.a.Ask("parent", "echo shared | tee file"))
	accepted(t)(f.b.Client.ForkWithResponse(t.Context(), "parent", client.ForkJSONRequestBody{ThreadId: "child"}))
	require.Equal(t, "shared\nchild", f.a.Ask("child", "echo $SLACK_THREAD_ID >>file; cat file"))
	require.Equal(t, "shared", f.b.Ask("parent", "cat file"))
}

func TestRunOutlivesTheReplicaThatStartedIt(t *testing.T) {
	f := startFleet(t, nil)
	f.b.Stop()
	f.a.Say("t", "hold")
	f.a.Running("t")
	f.b.Start()
	f.a.Stop()
	close(f.release)
	require.Equal(t, []string{"released"}, answers(t, f.b, "t", 1), "its post had nowhere to go, so its answer is recovered")
	require.Len(t, f.boat.Runs(), 1)
}

func TestDatabaseCrashLosesNothing(t *testing.T) {
	f := startFleet(t, nil)
	f.a.Say("t", "hold")
	f.a.Running("t")
	queued := f.b.Say("t", "echo queued")

	// When one of its processes is killed, Postgres drops every connection and recovers from its log.
	code, _, err := f.postgres.Exec(t.Context(), []string{"psql", "--username=sark", "--command=COPY (SELECT) TO PROGRAM 'kill -9 $PPID'"})
	require.NoError(t, err)
	require.Equal(t, 2, code, "psql loses its connection")
	close(f.release)

	f.a.Await("the queued turn to end", func() bool {
		turns, err := f.a.Client.ListTurnsWithResponse(t.Context(), "t", &client.ListTurnsParams{After: queued.Turn - 1})
		return err == nil && turns.JSON200 != nil && len(turns.JSON200.Turns) > 0 && turns.JSON200.Turns[0].EndedAt != 0
	})
	require.Equal(t, []string{"released", "queued"}, answers(t, f.a, "t", queued.Turn))
	require.Len(t, f.boat.Runs(), 2)
}
