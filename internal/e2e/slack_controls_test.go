package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

func TestSlackEveryWayToStop(t *testing.T) {
	w := newSlackWorld(t)
	for name, stop := range map[string]func(*slacktest.Thread){
		"word":    func(thread *slacktest.Thread) { thread.Say(ann, "Stop!") },
		"mention": func(thread *slacktest.Thread) { thread.Ask(ben, "HALT.") },
		"button":  func(thread *slacktest.Thread) { w.slack.Click(ben, w.shown(thread, "Watch"), "stop", "") },
		"root":    func(thread *slacktest.Thread) { w.slack.React(ben, "octagonal_sign", thread.Messages()[0]) },
		"status":  func(thread *slacktest.Thread) { w.slack.React(ben, "stop_sign", w.shown(thread, "Watch")) },
		"unseen": func(thread *slacktest.Thread) {
			w.slack.React(ben, "octagonal_sign", thread.Write(slacktest.Message{User: eve, Text: "hm"}))
		},
		"outside": func(thread *slacktest.Thread) { w.slack.Thread(thread.Channel).Say(ann, "cancel") },
	} {
		thread, ask := w.slack.Thread("D"+strings.ToUpper(name)), "ask-"+name
		if name != "outside" {
			thread.Channel = "C1"
		}
		w.hold(ask)
		trigger := thread.Ask(ann, ask)
		w.run(ask)
		thread.Ask(ann, "ask-queued")
		w.drained()
		stop(thread)
		require.Contains(t, w.settled(thread, 1).Shown(), "Stopped", name)
		require.Equal(t, "interrupted", w.run(ask).Status(), name)
		require.Equal(t, []string{"black_square_for_stop"}, w.slack.Current(trigger).Reactions, name)
	}
	require.Empty(t, w.runs("ask-queued"))
}

func TestSlackStopWhileTheBoxBoots(t *testing.T) {
	w := newSlackWorld(t)
	w.boat.Set(func(o *boattest.Options) { o.BootTime = time.Hour })
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.shown(thread, "Starting the sandbox")
	thread.Say(ann, "abort")
	require.Contains(t, w.settled(thread, 1).Shown(), "Stopped")
	require.Empty(t, w.boat.Runs())
}

func TestSlackStopOvertakesWhatWasSaidBeforeIt(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	w.hold("ask-a")
	thread.Ask(ann, "ask-a")
	w.run("ask-a")
	lift := w.slack.Inject(slacktest.Fault{Method: "users.info", Only: callWith(ben), Hang: true})
	thread.Ask(ben, "ask-slow")
	late := thread.Write(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-late"})
	thread.Say(ann, "stop")
	w.settled(thread, 1)
	lift()
	w.slack.Redeliver(w.slack.Events(late)[0], 2)
	thread.Ask(ann, "ask-b")
	w.once(thread, "ask-b")
	require.Len(t, w.boat.Runs(), 2)
	require.Equal(t, []string{"ask-b"}, asksOf(w.run("ask-b")))
}

func TestSlackStopReactionSparesTheNextMessageOfTheSameSecond(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	w.hold("ask-a")
	root := thread.Ask(ann, "ask-a")
	w.run("ask-a")
	next := thread.Write(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-b"})
	second, _, _ := strings.Cut(next.TS, ".")
	w.slack.Deliver(stopReaction(root, second+".999999"))
	w.settled(thread, 1)
	w.slack.Deliver(w.slack.Events(next)[0])
	w.once(thread, "ask-b")
}

func stopReaction(m slacktest.Message, eventTS string) slacktest.Object {
	item := slacktest.Object{"channel": m.Channel, "ts": m.TS}
	return slacktest.Object{"type": "reaction_added", "user": ann, "reaction": "octagonal_sign", "item": item, "event_ts": eventTS}
}

func TestSlackOldControlsLeaveANewerTurnAlone(t *testing.T) {
	w := newSlackWorld(t)
	thread, releaseA, releaseB := w.slack.Thread("C1"), w.hold("ask-a"), w.hold("ask-b")
	root := thread.Ask(ann, "ask-a")
	old := w.shown(thread, "Watch")
	require.Equal(t, []string{"stop", "watch"}, old.Actions())
	releaseA()
	require.Equal(t, []string{"rerun", "effort", "fork", "archive"}, w.settled(thread, 1).Actions())
	thread.Ask(ann, "ask-b")
	w.run("ask-b")
	w.slack.Click(ann, old, "stop", "")
	w.whispered("C1", ann, "turn that is over")
	w.slack.Redeliver(stopReaction(root, fmt.Sprint(time.Now().Add(-5*time.Minute).Unix(), ".000000")), 3)
	w.drained()
	releaseB()
	w.once(thread, "ask-b")
}

func TestSlackRerunAndEffort(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	root := thread.Ask(ann, "ask-a")
	first := w.settled(thread, 1)
	w.slack.Click(ann, first, "rerun", "")
	w.slack.Click(ann, first, "rerun", "")
	w.slack.Click(ben, first, "rerun", "")
	w.drained()
	w.slack.Click(ann, w.settled(thread, 2), "effort", "high")
	require.Contains(t, w.settled(thread, 3).Shown(), "high effort")
	w.slack.React(ann, "recycle", root)
	w.settled(thread, 4)
	w.slack.React(ann, "brain", root)
	w.slack.Click(ann, w.whispered("C1", ann, "with this effort"), "effort", "low")
	w.settled(thread, 5)
	var efforts []string
	for _, run := range w.runs("ask-a") {
		efforts = append(efforts, run.Effort)
	}
	require.Equal(t, []string{"", "", "high", "high", "low"}, efforts)
}

func TestSlackWatchWithNoDesktopLeadsToThePage(t *testing.T) {
	w := newSlackWorld(t, apptest.Settings{"BOX_BACKEND": "bwrap", "BOX_PROVIDER": "shell", "BOX_API_KEY": "", "BOX_BASE_URL": ""})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "sleep 600")
	w.slack.Click(ann, w.shown(thread, "Watch"), "watch", "")
	_, link, _ := strings.Cut(w.whispered("C1", ann, "can read the thread").Shown(), "<"+w.URL)
	link, _, _ = strings.Cut(link, "|")
	_, page := w.Do("GET", link, "")
	require.Contains(t, page, "sleep 600")
	require.Empty(t, thread.Showing("http"))
}

func TestSlackWatchAndArchive(t *testing.T) {
	w := newSlackWorld(t)
	thread, release := w.slack.Thread("C1"), w.hold("ask-a")
	root := thread.Ask(ann, "ask-a")
	w.run("ask-a")
	w.slack.Click(ann, w.shown(thread, "Watch"), "watch", "")
	w.slack.React(ben, "desktop_computer", root)
	for _, user := range []string{ann, ben} {
		link := w.whispered("C1", user, "desktop")
		require.Contains(t, link.Shown(), "<http")
		require.False(t, link.Unfurls)
	}
	require.Empty(t, thread.Showing("http"))
	release()

	status := w.settled(thread, 1)
	require.Contains(t, fmt.Sprint(status.Blocks), "Archive this thread?")
	require.Contains(t, fmt.Sprint(status.Blocks), "Fork this thread?")
	w.slack.Click(ann, status, "archive", "")
	w.Archived(thread.ID())
	thread.Say(ann, "ask-b")
	w.once(thread, "ask-b")
	w.slack.React(ann, "zzz", root)
	w.Archived(thread.ID())
	require.Len(t, w.boat.Boxes(), 1)
}

func TestSlackForkOnce(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	root := thread.Ask(ann, "ask-a")
	status := w.settled(thread, 1)
	require.NoError(t, os.WriteFile(filepath.Join(w.run("ask-a").Box.Home, "kept"), []byte("x"), 0o600))
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("forked"), Times: 1, LoseReply: true})
	w.slack.Click(ann, status, "fork", "")
	w.slack.Click(ann, status, "fork", "")
	w.drained()
	threads := w.slack.Threads("C1")
	require.Len(t, threads, 2)
	threads[1].Say(ann, "ask-b")
	w.once(threads[1], "ask-b")
	require.NotSame(t, w.run("ask-a").Box, w.run("ask-b").Box)
	require.FileExists(t, filepath.Join(w.run("ask-b").Box.Home, "kept"))
	require.Empty(t, thread.Showing("answer-b"))

	w.slack.React(ben, "fork_and_knife", root)
	w.drained()
	require.Len(t, w.slack.Threads("C1"), 3)
	require.Equal(t, client.ThreadTransportSlack, w.Thread(w.slack.Threads("C1")[2].ID()).Transport)
}

func TestSlackThreadForkedThroughTheAPI(t *testing.T) {
	w := newSlackWorld(t)
	thread, other, taken := w.slack.Thread("C1"), w.slack.Thread("C2"), w.slack.Thread("C2")
	thread.Ask(ann, "ask-a")
	w.once(thread, "ask-a")
	require.NoError(t, os.WriteFile(filepath.Join(w.run("ask-a").Box.Home, "kept"), []byte("x"), 0o600))
	other.Write(slacktest.Message{User: ann, Text: "a tangent"})
	taken.Write(slacktest.Message{User: ann, Text: "a ticket"})
	post := func(id, verb, body string) {
		status, reply := w.Do(http.MethodPost, "/api/threads/"+id+"/"+verb, body)
		require.Equal(t, http.StatusAccepted, status, reply)
	}

	before := len(w.slack.Calls("chat.postMessage"))
	post(thread.ID(), "fork", fmt.Sprintf(`{"threadId":%q}`, taken.ID()))
	require.Equal(t, "answer-b", strings.TrimSpace(w.Ask(taken.ID(), "ask-b")))
	require.Len(t, w.slack.Calls("chat.postMessage"), before, "a fork does not speak in its parent's place")
	taken.Ask(ann, "ask-refused")
	w.whispered("C2", ann, "started without Slack")

	post(thread.ID(), "fork", fmt.Sprintf(`{"threadId":%q}`, other.ID()))
	w.Idle(other.ID())
	other.Ask(ann, "ask-c")
	w.once(other, "ask-c")
	require.FileExists(t, filepath.Join(w.run("ask-c").Box.Home, "kept"))
	thread.Say(ann, "ask-d")
	w.once(thread, "ask-d")
	require.Same(t, w.run("ask-a").Box, w.run("ask-d").Box)
}

func TestSlackReactionMakesNoThread(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	root, reply := thread.Say(ann, "hello"), thread.Say(ben, "hi")
	for _, emoji := range []string{"octagonal_sign", "recycle", "brain", "fork_and_knife", "desktop_computer", "zzz"} {
		w.slack.React(ann, emoji, root)
		w.slack.React(ann, emoji, reply)
	}
	w.drained()
	require.False(t, w.Thread(thread.ID()).Exists)
	require.Empty(t, w.boat.Boxes())
	require.Empty(t, w.slack.Calls("chat.postMessage", "chat.postEphemeral"))
}
