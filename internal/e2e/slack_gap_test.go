package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/slacktest"
	"github.com/sark/sark/store"
)

// liveThread makes a thread that Ann opened and that was last active some time ago, with no box.
func (w *slackWorld) liveThread(channel string, ago time.Duration) *slacktest.Thread {
	thread := w.slack.Thread(channel)
	root := thread.Write(slacktest.Message{User: ann, Text: "a subject"})
	state := domain.NewState(time.Now().Add(-ago))
	state.Slack = &domain.Place{Team: slacktest.Team, Channel: channel, ThreadTS: root.TS}
	state.Talk = domain.Talk{Since: root.TS, Opener: ann}
	require.NoError(w.tb, w.App.Service.Store.InTx(w.tb.Context(), func(ctx context.Context, tx *store.Tx) error {
		t, err := tx.Create(ctx, thread.ID(), state)
		if err != nil {
			return err
		}
		return tx.Save(ctx, t)
	}))
	return thread
}

func (w *slackWorld) countEvents(where string) (n int) {
	require.NoError(w.tb, w.App.Service.Store.Pool().QueryRow(w.tb.Context(), "SELECT count(*) FROM slack_events WHERE "+where).Scan(&n))
	return n
}

func (w *slackWorld) changeEvents(set string) {
	_, err := w.App.Service.Store.Pool().Exec(w.tb.Context(), "UPDATE slack_events SET "+set)
	require.NoError(w.tb, err)
}

func TestSlackCatchesUpAfterALongStop(t *testing.T) {
	w := newSlackWorld(t)
	thread, friday := w.slack.Thread("D1"), w.liveThread("C1", 80*time.Hour)
	thread.Ask(ann, "ask-a")
	w.once(thread, "ask-a")
	forgotten := w.slack.Thread(openChannel)
	forgotten.Write(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-answered"})
	forgotten.Write(slacktest.Message{User: slacktest.BotUser, Text: "an answer from before a restore"})
	w.drained()
	w.changeEvents("received_at = received_at - interval '3 days'")
	w.Stop()

	dm, fresh, calledOff := w.slack.Thread("D1"), w.slack.Thread(openChannel), w.slack.Thread(openChannel)
	thread.Write(slacktest.Message{User: ann, Text: "ask-missed"})
	friday.Write(slacktest.Message{User: ann, Text: "ask-friday"})
	dm.Write(slacktest.Message{User: ann, Text: "ask-dm"})
	fresh.Write(slacktest.Message{User: eve, Text: slacktest.Mention + " ask-new"})
	fresh.Write(slacktest.Message{User: eve, Text: "ask-more"})
	w.slack.Thread(openChannel).Write(slacktest.Message{User: eve, Text: "ask-nobody"})
	w.hold("ask-off")
	calledOff.Write(slacktest.Message{User: eve, Text: slacktest.Mention + " ask-off"})
	calledOff.Write(slacktest.Message{User: eve, Text: "cancel"})
	w.Start()
	w.once(thread, "ask-a", "ask-missed")
	w.once(friday, "ask-friday")
	w.once(dm, "ask-dm")
	w.once(fresh, "ask-new", "ask-more")
	w.drained()
	w.Idle(calledOff.ID())
	require.False(t, w.Thread(forgotten.ID()).Exists)
	require.Empty(t, w.runs("ask-nobody"))

	w.Restart()
	w.Await("old events to be deleted", func() bool { return w.countEvents("received_at < now() - interval '1 day'") == 0 })
}

func TestSlackFirstStartAnswersNothingFromBeforeIt(t *testing.T) {
	w := newSlackWorld(t)
	w.Await("the start to be noted", func() bool { return w.countEvents("payload IS NULL") > 0 })
	w.drained()
	require.Empty(t, w.slack.Calls("conversations.history"))
}

func TestSlackCatchesUpOnEveryLiveThreadOnce(t *testing.T) {
	w := newSlackWorld(t, socketMode)
	gaps := func(n int) {
		w.Await("a gap to be dealt with", func() bool { return w.countEvents("key LIKE 'gap %' AND payload IS NULL") >= n })
	}
	gaps(1)
	oldest, dead := w.liveThread("C1", 23*time.Hour), w.liveThread("C1", 25*time.Hour)
	for range 210 {
		w.liveThread("C1", time.Hour)
	}
	oldest.Write(slacktest.Message{User: ann, Text: "ask-missed"})
	dead.Write(slacktest.Message{User: ann, Text: "ask-dead"})
	for n := 2; n <= 3; n++ {
		w.Await("a socket", func() bool { return w.slack.Sockets() > 0 })
		w.slack.DropSockets()
		gaps(n)
	}
	require.Equal(t, 1, w.countEvents("key LIKE 'missed C1 "+oldest.TS+"%' AND due_at > now() + interval '3 minutes'"), "reads are paced, and do not pile up")
	census, err := w.App.Service.Store.Census(t.Context())
	require.NoError(t, err)
	require.Zero(t, census.SlackWait, "paced reads are no backlog to be alarmed by")
	w.changeEvents("due_at = received_at")
	w.once(oldest, "ask-missed")
	w.drained()
	require.Empty(t, w.Said(dead.ID(), client.MessageKindUser, 0))
}

func TestSlackRepliesThatOvertakeTheFirstMentionAreNotLost(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Set(func(o *slacktest.Options) { o.Backdate = time.Minute })
	thread := w.slack.Thread("C1")
	mention := thread.Write(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-a"})
	thread.Send(slacktest.Message{User: ann, Text: "here is the log", Files: []*slacktest.File{{Name: "a.log", Content: []byte("a log")}}})
	w.drained()
	w.slack.Redeliver(w.slack.Events(mention)[0], 2)
	w.once(thread, "ask-a")
	require.Equal(t, []string{"here is the log"}, w.Said(thread.ID(), client.MessageKindContext, 0))
	require.Equal(t, []string{"a log"}, attachedFiles(t, w.run("ask-a")))
}

func TestSlackLateStopStopsTheLateTurnThatItWasAbout(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Set(func(o *slacktest.Options) { o.Backdate = time.Minute })
	thread := w.slack.Thread("C1")
	w.hold("ask-a")
	mention := thread.Write(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-a"})
	stop := thread.Write(slacktest.Message{User: ann, Text: "stop"})
	w.slack.Redeliver(w.slack.Events(mention)[0], 2)
	w.run("ask-a")
	w.slack.Redeliver(w.slack.Events(stop)[0], 2)
	require.Contains(t, w.settled(thread, 1).Shown(), "Stopped")
}
