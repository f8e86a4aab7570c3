package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

func TestSlackPostsArriveInOrderAndOnce(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Set(func(o *slacktest.Options) { o.ReadLag, o.ShareLag = 300*time.Millisecond, 300*time.Millisecond })
	faults := []slacktest.Fault{
		{Status: http.StatusTooManyRequests}, {Status: http.StatusInternalServerError}, {LoseReply: true}, {Code: "internal_error", TakeEffect: true},
	}
	var want []string
	for i, fault := range faults {
		want = append(want, fmt.Sprint("post-", i))
		fault.Method, fault.Times, fault.Only = "chat.postMessage", 1, callWith(want[i])
		w.slack.Inject(fault)
	}
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("Re-run"), Times: 1, LoseReply: true})
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("Watch"), Times: 1, LoseReply: true})
	w.slack.Inject(slacktest.Fault{Method: slacktest.Upload, Times: 1, Status: http.StatusBadGateway})
	w.slack.Inject(slacktest.Fault{Method: "files.completeUploadExternal", Times: 1, LoseReply: true})
	w.script("ask-a", func(run *boattest.Run) {
		for _, text := range want {
			_ = run.Post(text)
		}
		for _, name := range []string{"first", "second"} {
			_, _ = run.Call("slack_upload_file", map[string]any{"filename": name, "content": name})
		}
		_ = run.Post("answer-a")
	})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.once(thread, "ask-a")
	var got []string
	for _, post := range slackPosts(thread) {
		if got = append(got, post.Shown()); len(post.Files) > 0 {
			got[len(got)-1] = string(post.Files[0].Content)
		}
	}
	require.Equal(t, []string{"post-0", "post-1", "post-2", "post-3", "first", "second", "answer-a"}, got)
	require.Len(t, thread.Showing(""), len(got)+1, "there is one status")
}

func TestSlackDeliveryOutlivesARestart(t *testing.T) {
	w := newSlackWorld(t)
	liftReads := w.slack.Inject(slacktest.Fault{Method: "conversations.replies", Status: http.StatusBadGateway})
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("answer-a"), Times: 1, LoseReply: true})
	w.script("ask-a", func(run *boattest.Run) { _, _ = run.Post("answer-a"), run.Post("and more") })
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.shown(thread, "answer-a")
	w.Ended(thread.ID(), 1)
	w.Stop()
	require.Empty(t, thread.Showing("and more"))
	liftReads()
	w.Start()
	w.once(thread, "ask-a")
	require.Len(t, thread.Showing("and more"), 1)
}

// The first job stands for one on a replica that froze with its post on the way.
func TestSlackLateCopyOfAPostIsDeleted(t *testing.T) {
	w := newSlackWorld(t)
	lift := w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("answer-a"), Times: 1, Hang: true})
	thread := w.slack.Thread("C1")
	w.script("ask-a", func(run *boattest.Run) { _ = run.Post("answer-a") })
	thread.Ask(ann, "ask-a")
	w.Await("the post to hang", func() bool {
		calls := w.slack.Calls("chat.postMessage")
		return len(calls) > 0 && (calls[0].Has("answer-a") || calls[len(calls)-1].Has("answer-a"))
	})
	_, err := w.App.Service.Store.Pool().Exec(t.Context(), "DELETE FROM river_job WHERE kind = 'deliver'")
	require.NoError(t, err)
	w.shown(thread, "answer-a")
	lift()
	w.Await("the copy to go", func() bool { return len(w.slack.Calls("chat.delete")) == 1 && len(thread.Showing("answer-a")) == 1 })
}

func TestSlackAnswerWaitsForNoCosmeticAndNoOtherChannel(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Inject(slacktest.Fault{Method: "chat.update", Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
	w.slack.Inject(slacktest.Fault{Method: "reactions.add", Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("C0SLOW"), Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("Watch"), Hang: true})
	slow, thread := w.slack.Thread("C0SLOW"), w.slack.Thread("C1")
	slow.Ask(ann, "ask-slow")
	w.run("ask-slow")
	w.script("ask-a", func(run *boattest.Run) {
		ts := postForTS(run, "draft")
		until(run, func() bool { return len(thread.Showing("draft")) > 0 })
		_, _ = run.Call("slack_update_message", map[string]any{"ts": ts, "text": "edited"})
		until(run, func() bool { return len(w.slack.Calls("chat.update")) > 0 })
		_ = run.Post("answer-a")
	})
	thread.Ask(ann, "ask-a")
	w.shown(thread, "answer-a")
	require.Empty(t, slow.Showing("answer"))
}

func TestSlackClosedChannelEndsTheTurn(t *testing.T) {
	w := newSlackWorld(t)
	thread, refused := w.slack.Thread("C1"), make(chan error, 1)
	w.script("ask-a", func(run *boattest.Run) {
		until(run, func() bool { return len(thread.Showing("Watch")) > 0 })
		w.slack.CloseChannel("C1", "is_archived")
		_ = run.Post("held back")
		<-run.Done()
		_, err := run.Box.MCP().Call("slack_post_message", map[string]any{"text": "too late"})
		refused <- err
	})
	thread.Ask(ann, "ask-a")
	require.ErrorContains(t, <-refused, "archived")
	require.Equal(t, client.TurnStatusInterrupted, w.Ended(thread.ID(), 1).Status)
	require.Contains(t, w.Thread(thread.ID()).LastError, "archived")
	state, err := w.App.Service.Thread(t.Context(), thread.ID())
	require.NoError(t, err)
	require.Zero(t, state.Lanes[domain.DeliverLane].Job, "delivery is still being retried")

	w.slack.CloseChannel("C1", "")
	thread.Ask(ann, "ask-b")
	w.once(thread, "ask-b")
	require.Len(t, thread.Showing("held back"), 1)
	require.Empty(t, w.Thread(thread.ID()).LastError)
}

func TestSlackRateLimitCostsEachReplicaOneCall(t *testing.T) {
	w := newSlackWorld(t, socketMode)
	w.Replica()
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("answer"), Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
	for i := range 6 {
		thread := w.slack.Thread("C1")
		thread.Ask(ann, fmt.Sprint("ask-", i))
		w.Await("the answer to be put off", func() bool {
			state, err := w.App.Service.Thread(t.Context(), thread.ID())
			return err == nil && time.Until(state.Lanes[domain.DeliverLane].Retry.At) > 50*time.Minute
		})
	}
	refused := slices.DeleteFunc(w.slack.Calls(), func(c slacktest.Call) bool { return !c.Has("answer") })
	require.LessOrEqual(t, len(refused), 2)
}

func TestSlackReplicasShareEventsInOrderWithinRealLimits(t *testing.T) {
	w := newSlackWorld(t, socketMode)
	w.Replica()
	w.slack.Set(func(o *slacktest.Options) { o.RateLimits, o.RoundTrip = true, 10*time.Millisecond })
	threads, asks := make([]*slacktest.Thread, 4), make([][]string, 4)
	for n := range 4 {
		for i := range threads {
			if n == 0 {
				threads[i] = w.slack.Thread(fmt.Sprint("C", i))
			}
			asks[i] = append(asks[i], fmt.Sprintf("ask-%dx%d", i, n))
			threads[i].Ask(ann, asks[i][n])
		}
	}
	for i, thread := range threads {
		w.once(thread, asks[i]...)
		require.Equal(t, asks[i], w.Said(thread.ID(), client.MessageKindUser, 0))
		for n, post := range slackPosts(thread) {
			require.Equal(t, fmt.Sprintf("answer-%dx%d", i, n), post.Shown())
		}
	}
}
