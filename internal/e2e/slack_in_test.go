package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/slacktest"
)

func TestSlackSignature(t *testing.T) {
	w := newSlackWorld(t)
	challenge := []byte(`{"type":"url_verification","challenge":"abc"}`)
	send := func(at time.Time, body string) (int, string) {
		header := slacktest.SignedRequest(w.URL, challenge, at).Header
		return w.Do(http.MethodPost, "/slack/events", body,
			"X-Slack-Signature", header.Get("X-Slack-Signature"), "X-Slack-Request-Timestamp", header.Get("X-Slack-Request-Timestamp"))
	}
	status, reply := send(time.Now(), string(challenge))
	require.Equal(t, http.StatusOK, status)
	require.Equal(t, "abc", reply)
	status, _ = send(time.Now(), string(challenge)+" ")
	require.Equal(t, http.StatusUnauthorized, status)
	status, _ = send(time.Now().Add(-6*time.Minute), string(challenge))
	require.Equal(t, http.StatusUnauthorized, status)
	status, _ = w.Do(http.MethodPost, "/slack/interactive", "payload={}")
	require.Equal(t, http.StatusUnauthorized, status)
}

func TestSlackMessageMakesOneTurnInAllItsForms(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	m := thread.Write(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-a"})
	for retry := 3; retry >= 0; retry-- {
		for _, event := range w.slack.Events(m) {
			w.slack.Redeliver(event, retry)
		}
	}
	w.once(thread, "ask-a")
	w.slack.Edit(m, slacktest.Mention+" ask-edited")
	followUp := thread.Say(ann, "ask-b")
	w.once(thread, "ask-b")
	w.slack.Edit(followUp, slacktest.Mention+" ask-edited")
	thread.Send(slacktest.Message{Text: slacktest.Mention + " ask-bot", Extra: slacktest.Object{"bot_id": "B0OTHER"}})
	w.slack.Thread("C1").Send(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-bot", Extra: slacktest.Object{"bot_id": "B0OTHER"}})
	w.drained()
	w.Idle(thread.ID())
	require.Len(t, w.boat.Runs(), 2)

	// An edit that adds the mention is the message's first chance at a turn.
	w.slack.Edit(thread.Say(ben, "ask-c"), slacktest.Mention+" ask-c")
	thread.Send(slacktest.Message{User: ben, Text: slacktest.Mention + " ask-d", Broadcast: true})
	w.once(thread, "ask-c", "ask-d")
	require.Len(t, w.boat.Boxes(), 1)
}

func TestSlackFollowUpNeedsNoMentionWhileOneToOne(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.once(thread, "ask-a")
	thread.Say(ann, "<@"+ben+"> is ask-aside right?")
	thread.Say(ben, "ask-chat looks fine")
	w.drained()
	lookups := len(w.slack.Calls("users.info", "conversations.replies", "auth.test"))
	thread.Say(ann, "ask-b")
	w.once(thread, "ask-b")
	history, _ := slackPrompt(w.run("ask-b"))
	require.Contains(t, history, "@Ben is ask-aside right?")
	require.Contains(t, history, "ask-chat looks fine")
	require.Len(t, w.slack.Calls("users.info", "conversations.replies", "auth.test"), lookups)

	thread.Ask(ben, "ask-c")
	w.once(thread, "ask-c")
	thread.Say(ann, "ask-crowded")
	w.drained()
	w.Idle(thread.ID())
	require.Len(t, w.boat.Runs(), 3)
	require.Contains(t, w.Said(thread.ID(), client.MessageKindContext, 0), "ask-crowded")
}

func TestSlackAllowlist(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.AddUser(slacktest.User{ID: "U0OUT", Team: "T0OTHER"})
	w.slack.AddUser(slacktest.User{ID: "U0GUEST", Guest: true})
	for user, channel := range map[string]string{eve: "C1", "U0OUT": openChannel, "U0GUEST": openChannel} {
		w.slack.Thread(channel).Ask(user, "ask-refused")
		w.whispered(channel, user, "not allowed")
	}
	w.slack.Thread("D1").Say(eve, "ask-refused")
	w.whispered("D1", eve, "not allowed")
	w.drained()
	require.Empty(t, w.boat.Boxes())
	require.Empty(t, w.slack.Calls("chat.postMessage", "reactions.add"))

	thread, release := w.slack.Thread(openChannel), w.hold("ask-a")
	thread.Write(slacktest.Message{User: "U0OUT", Text: "outside before"})
	trigger := thread.Ask(eve, "ask-a")
	w.run("ask-a")
	thread.Say("U0OUT", "outside after")
	thread.Say("U0OUT", "stop")
	w.slack.React("U0OUT", "octagonal_sign", trigger)
	w.drained()
	require.Len(t, w.slack.Ephemerals(openChannel, "U0OUT"), 1, "a refused reaction gets nothing")
	w.slack.Click("U0OUT", w.shown(thread, "Watch"), "stop", "")
	w.drained()
	require.Len(t, w.slack.Ephemerals(openChannel, "U0OUT"), 2)
	release()
	thread.Ask(eve, "ask-b")
	w.once(thread, "ask-a", "ask-b")
	require.NotContains(t, w.run("ask-a").Prompt+w.run("ask-b").Prompt, "outside")
}

func TestSlackEventsOutliveALookupOutageAndARestart(t *testing.T) {
	w := newSlackWorld(t)
	lift := w.slack.Inject(slacktest.Fault{Method: "users.info", Status: http.StatusServiceUnavailable})
	thread := w.slack.Thread("C1")
	asks := []string{"ask-a", "ask-b", "ask-c", "ask-d"}
	for _, ask := range asks {
		thread.Ask(ann, ask)
	}
	w.Await("a lookup to fail", func() bool { return len(w.slack.Calls("users.info")) > 0 })
	w.Stop()
	require.Empty(t, w.boat.Boxes())
	lift()
	w.Start()
	w.once(thread, asks...)
	require.Equal(t, asks, w.Said(thread.ID(), client.MessageKindUser, 0))
}

func TestSlackFullQueueSaysSo(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	w.hold("ask-a")
	thread.Ask(ann, "ask-a")
	w.run("ask-a")
	for i := range 21 {
		thread.Ask(ann, fmt.Sprint("more ", i))
	}
	w.shown(thread, "20 messages waiting")
	require.EqualValues(t, 20, w.Thread(thread.ID()).Queued)
}

func TestSlackSocketMode(t *testing.T) {
	w := newSlackWorld(t, socketMode)
	health := func(want int) {
		w.Await(fmt.Sprint("health to be ", want), func() bool { status, _ := w.Do(http.MethodGet, "/health", ""); return status == want })
	}
	thread := w.slack.Thread("C1")
	// slack-go cannot decode this block, and would leave the envelope unacknowledged.
	thread.Send(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-a", Blocks: []any{slacktest.Object{"type": "section", "text": 7}}})
	w.slack.Deliver(slacktest.Object{"type": "an_event_of_the_future"})
	w.once(thread, "ask-a")
	w.slack.Click(ann, w.settled(thread, 1), "rerun", "")
	w.settled(thread, 2)

	w.slack.Disconnect("refresh_requested")
	thread.Ask(ann, "ask-b")
	w.once(thread, "ask-b")

	lift := w.slack.Inject(slacktest.Fault{Method: "apps.connections.open", Status: http.StatusBadGateway})
	w.slack.DropSockets()
	health(http.StatusServiceUnavailable)
	thread.Write(slacktest.Message{User: ben, Text: "said in the gap"})
	thread.Write(slacktest.Message{User: ann, Text: "ask-missed"})
	lift()
	health(http.StatusOK)
	w.once(thread, "ask-b", "ask-missed")
	require.Contains(t, w.run("ask-missed").Prompt, "said in the gap")
	require.Len(t, w.boat.Runs(), 4)
}

func TestSlackThreadFromTheAPI(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	root := thread.Write(slacktest.Message{User: ann, Text: "a ticket"})
	body := fmt.Sprintf(`{"text":"ask-a","slack":{"channel":"C1","threadTs":%q,"triggerTs":%q}}`, root.TS, root.TS)
	status, reply := w.Do(http.MethodPost, "/api/threads/ticket-1/prompt", body)
	require.Equal(t, http.StatusAccepted, status, reply)
	w.slack.Click(ann, w.settled(thread, 1), "rerun", "")
	w.settled(thread, 2)
	require.Len(t, thread.Showing("answer-a"), 2)
	require.Equal(t, []string{"white_check_mark"}, w.slack.Current(root).Reactions)

	calls := len(w.slack.Calls())
	require.Equal(t, "answer-b", strings.TrimSpace(w.Ask("in-memory", "ask-b")))
	require.Len(t, w.slack.Calls(), calls)
}
