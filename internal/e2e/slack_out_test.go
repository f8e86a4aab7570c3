package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

// postForTS posts as the agent, and returns the ts by which the message can be edited.
func postForTS(run *boattest.Run, text string) string {
	reply, _ := run.Call("slack_post_message", map[string]any{"text": text})
	return regexp.MustCompile(`\d+\.\d+`).FindString(reply)
}

// until holds the agent back until cond holds.
func until(run *boattest.Run, cond func() bool) {
	for !cond() {
		select {
		case <-run.Done():
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func TestSlackStatusAndMarks(t *testing.T) {
	w := newSlackWorld(t)
	thread, failing := w.slack.Thread("C1"), make(chan struct{})
	w.script("ask-a", func(run *boattest.Run) {
		_ = run.Tool("Bash", map[string]any{"command": "make test <!here> " + slacktest.BotToken}, nil)
		select {
		case <-failing:
			run.Fail("broken")
		case <-run.Done():
		}
	})
	trigger := thread.Ask(ann, "ask-a")
	status := w.shown(thread, "Bash: make test")
	require.Regexp(t, `Working · \d+s`, status.Shown())
	require.NotContains(t, status.Shown(), slacktest.BotToken)
	require.NotContains(t, status.Shown(), "<!here>")
	require.Equal(t, []string{"eyes"}, w.slack.Current(trigger).Reactions)
	close(failing)
	last := w.settled(thread, 1)
	require.Equal(t, status.TS, last.TS)
	require.Contains(t, last.Shown(), "Failed")
	require.Equal(t, []string{"x"}, w.slack.Current(trigger).Reactions)

	w.script("ask-a", func(run *boattest.Run) {
		_, _ = run.Call("slack_add_reaction", map[string]any{"name": "tada"})
		_ = run.Post("answer-a")
	})
	w.slack.Click(ann, last, "rerun", "")
	require.Contains(t, w.settled(thread, 2).Shown(), "Done")
	require.ElementsMatch(t, []string{"tada", "white_check_mark"}, w.slack.Current(trigger).Reactions)
	w.once(thread)
	calls := w.slack.Calls()
	require.True(t, calls[len(calls)-1].Has("Done"), "a call came after the last status: %+v", calls[len(calls)-1])
}

func TestSlackQueuedMessagesAreMarked(t *testing.T) {
	w := newSlackWorld(t)
	marked := func(emoji string, messages ...slacktest.Message) {
		t.Helper()
		for _, m := range messages {
			w.Await(m.Text+" to have "+emoji, func() bool { return slices.Equal(w.slack.Current(m).Reactions, []string{emoji}) })
		}
	}
	thread, release := w.slack.Thread("C1"), w.hold("ask-a")
	w.hold("ask-c")
	a := thread.Ask(ann, "ask-a")
	w.run("ask-a")
	b, c := thread.Ask(ann, "ask-b"), thread.Ask(ben, "ask-c")
	marked("eyes", a, b, c)
	release()
	w.settled(thread, 1)
	w.run("ask-c")
	cleared := thread.Ask(ann, "ask-d")
	marked("white_check_mark", a)
	marked("eyes", b, c, cleared)
	// A fault part of the way through the marks loses none of them.
	w.slack.Inject(slacktest.Fault{Method: "reactions.add", Only: callWith(c.TS), Times: 1, Code: "service_unavailable"})
	w.slack.Inject(slacktest.Fault{Method: "reactions.remove", Only: callWith(cleared.TS), Times: 1, Status: http.StatusBadGateway})
	thread.Say(ann, "stop")
	stopped := w.settled(thread, 2)
	marked("black_square_for_stop", b, c, cleared)

	w.script("ask-c", nil)
	w.slack.Click(ann, stopped, "rerun", "")
	w.settled(thread, 3)
	marked("white_check_mark", a, b, c)
	marked("black_square_for_stop", cleared)

	thread.Ask(ann, "ask-e")
	w.once(thread, "ask-e")
	state, err := w.App.Service.Thread(t.Context(), thread.ID())
	require.NoError(t, err)
	require.Len(t, state.Status.Marks, 1, "only the newest turn's marks are kept")
}

func TestSlackRefusedProgressStillHasAnEnd(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Inject(slacktest.Fault{Only: callWith("Watch"), Code: "an_error_of_the_future"})
	offers := func() int {
		return len(slices.DeleteFunc(w.slack.Calls(), func(c slacktest.Call) bool { return !c.Has("Watch") }))
	}
	thread, release := w.slack.Thread("C1"), w.hold("ask-a")
	trigger := thread.Ask(ann, "ask-a")
	w.Await("a status to be refused", func() bool { return offers() > 0 })
	release()
	require.Contains(t, w.settled(thread, 1).Shown(), "Done")
	require.Equal(t, []string{"white_check_mark"}, w.slack.Current(trigger).Reactions)
	require.Equal(t, 1, offers())
}

func TestSlackBackgroundProcessSpeaksUnlessItsTurnWasStopped(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.once(thread, "ask-a")
	post := func(text string) error {
		_, err := w.run("ask-a").Box.MCP().Call("slack_post_message", map[string]any{"text": text})
		return err
	}
	before := len(w.slack.Calls())
	require.NoError(t, post("the build is green"))
	w.shown(thread, "the build is green")
	require.Len(t, w.slack.Calls(), before+1, "the ended turn's status and marks are left alone")

	w.hold("ask-b")
	thread.Ask(ann, "ask-b")
	w.run("ask-b")
	thread.Say(ann, "stop")
	w.settled(thread, 2)
	require.ErrorContains(t, post("still here"), "was stopped")
	thread.Ask(ann, "ask-c")
	w.once(thread, "ask-c")
	require.Empty(t, thread.Showing("still here"))
}

func TestSlackLongAnswerIsSplitWithItsCodeUnchanged(t *testing.T) {
	w := newSlackWorld(t)
	table, code := "| op | means |\n|---|---|\n| `a**b` | power |\n\n", strings.Repeat("a**b\n# note\nx < y\n", 900)
	w.script("ask-a", func(run *boattest.Run) { _ = run.Post(table + "```py\n" + code + "```\nThe end.") })
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.settled(thread, 1)
	posts, arrived := slackPosts(thread), ""
	require.Len(t, posts, 2)
	for _, post := range posts {
		pieces := strings.Split(post.Shown(), "```")
		require.Len(t, pieces, 3, "the fences are not balanced")
		arrived += strings.TrimPrefix(pieces[1], "py\n")
	}
	require.Equal(t, code, arrived)
	require.True(t, strings.HasPrefix(posts[0].Shown(), table))
	require.True(t, strings.HasSuffix(posts[1].Shown(), "The end."))
}

func TestSlackAttachesWhatItCannotShow(t *testing.T) {
	w := newSlackWorld(t)
	huge := strings.Repeat("A very long answer. ", 10_000)
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("unrenderable"), Code: "invalid_blocks"})
	w.slack.Inject(slacktest.Fault{Method: "files.getUploadURLExternal", Only: callWith("x.exe"), Code: "file_type_not_allowed"})
	w.script("ask-a", func(run *boattest.Run) {
		_ = run.Post(huge)
		_ = run.Post("unrenderable")
		_, _ = run.Call("slack_upload_file", map[string]any{"filename": "x.exe", "content": "MZ"})
		_ = run.Post("answer-a")
	})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.once(thread, "ask-a")
	posts := slackPosts(thread)
	require.Contains(t, posts[0].Shown(), "The whole text is attached.")
	require.Equal(t, huge, string(posts[1].Files[0].Content))
	require.Equal(t, "unrenderable", string(posts[2].Files[0].Content))
	w.shown(thread, "x.exe could not be uploaded")
}

func TestSlackNoRoutePingsUnfurlsOrLeaks(t *testing.T) {
	w := newSlackWorld(t)
	const bait = " <!channel> <!subteam^S1> @here `<!here>` https://a.test/x " + slacktest.BotToken
	thread := w.slack.Thread("C1")
	w.script("ask-a", func(run *boattest.Run) {
		ts := postForTS(run, "posted"+bait)
		until(run, func() bool { return len(thread.Showing("posted")) > 0 })
		_, _ = run.Call("slack_update_message", map[string]any{"ts": ts, "text": "edited" + bait})
		_, _ = run.Call("slack_upload_file", map[string]any{"filename": "a.txt", "content": "a", "title": bait, "initial_comment": "comment" + bait})
		_ = run.Tool("Bash", map[string]any{"command": bait}, nil)
		run.Say("recovered" + bait)
	})
	thread.Ask(ann, "ask-a")
	w.settled(thread, 1)
	for _, route := range []string{"edited", "comment", "recovered"} {
		require.Len(t, thread.Showing(route), 1, route)
	}
	require.Contains(t, w.shown(thread, "edited").Shown(), "[a.test/x](https://a.test/x)")
	for _, m := range thread.Showing("") {
		require.False(t, m.Pings() || m.Unfurls, "%+v", m)
	}
	for _, call := range w.slack.Calls() {
		require.False(t, call.Has(slacktest.BotToken) || call.Has("<!") || call.Has(`\u003c!`), "%+v", call)
	}
}

func TestSlackEditsGrowAndShrink(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	w.script("ask-a", func(run *boattest.Run) {
		ts := postForTS(run, "draft")
		until(run, func() bool { return len(thread.Showing("draft")) == 1 })
		_, _ = run.Call("slack_update_message", map[string]any{"ts": ts, "text": strings.Repeat("longer ", 4000)})
		until(run, func() bool { return len(thread.Showing("longer")) == 3 })
		_, _ = run.Call("slack_update_message", map[string]any{"ts": ts, "text": "answer-a"})
	})
	thread.Ask(ann, "ask-a")
	w.once(thread, "ask-a")
	require.Len(t, slackPosts(thread), 1)
}

func TestSlackAnswerThatIsPostedAndThenSaidShowsOnce(t *testing.T) {
	w := newSlackWorld(t)
	w.script("ask-a", func(run *boattest.Run) {
		_ = run.Post("42")
		time.Sleep(30 * time.Millisecond)
		run.Say("42")
	})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	w.settled(thread, 1)
	require.Len(t, slackPosts(thread), 1)
	require.Equal(t, "42", slackPosts(thread)[0].Shown())
}

func TestSlackStatusesShareTheEditBudget(t *testing.T) {
	w := newSlackWorld(t)
	const threads = 12
	for i := range threads {
		ask := fmt.Sprint("ask-", i)
		w.script(ask, func(run *boattest.Run) {
			until(run, func() bool {
				_ = run.Tool("Bash", map[string]any{"command": time.Now().String()}, nil)
				time.Sleep(200 * time.Millisecond)
				return false
			})
		})
		w.slack.Thread(fmt.Sprint("C", i)).Ask(ann, ask)
	}
	w.Await("every turn to run", func() bool { return len(w.boat.Runs()) == threads })
	began, before := time.Now(), len(w.slack.Calls("chat.update"))
	time.Sleep(7 * time.Second) // Each status alone would be edited twice in this time.
	require.LessOrEqual(t, float64(len(w.slack.Calls("chat.update"))-before), time.Since(began).Minutes()*50)
}
