package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

// Ann and Ben are listed users. Anyone else is allowed only in the open channel.
const (
	ann, ben, eve = "U0ANN", "U0BEN", "U0EVE"
	openChannel   = "C0OPEN"
)

// A slackWorld is sark between doubles of Slack and Boat. Unless a script says otherwise, the agent answers
// each "ask-X" among a turn's new messages with "answer-X".
type slackWorld struct {
	*apptest.Sark
	tb    testing.TB
	slack *slacktest.Server
	boat  *boattest.Server

	mu      sync.Mutex
	scripts map[string]func(*boattest.Run)
}

var (
	socketMode = apptest.Settings{"SLACK_APP_TOKEN": slacktest.AppToken, "SLACK_SIGNING_SECRET": ""}
	askPattern = regexp.MustCompile(`ask-\w+`)
)

func newSlackWorld(tb testing.TB, more ...apptest.Settings) *slackWorld {
	tb.Helper()
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	w := &slackWorld{tb: tb, slack: slacktest.New(tb), scripts: map[string]func(*boattest.Run){}}
	w.slack.AddUser(slacktest.User{ID: ann, Name: "Ann"})
	w.slack.AddUser(slacktest.User{ID: ben, Name: "Ben"})
	w.boat = boattest.New(tb, boattest.Options{Agent: w.play})
	settings := apptest.Settings{
		"SLACK_API_URL": w.slack.APIURL(), "SLACK_BOT_TOKEN": slacktest.BotToken, "SLACK_SIGNING_SECRET": slacktest.SigningSecret,
		"ALLOWED_USERS": ann + "," + ben, "ALLOWED_CHANNELS": openChannel, "MAX_ACTIVE_BOXES_PER_USER": "50",
	}
	for _, m := range more {
		maps.Copy(settings, m)
	}
	w.Sark = apptest.Start(tb, apptest.OnBoat(w.boat, settings))
	if settings["SLACK_APP_TOKEN"] == "" {
		w.slack.DeliverTo(w.URL)
	}
	return w
}

// slackPrompt splits a run's prompt into its history and its new messages.
func slackPrompt(run *boattest.Run) (history, messages string) {
	before, messages, _ := strings.Cut(run.Prompt, "\n<message ")
	_, history, _ = strings.Cut(before, "<thread-history>")
	return history, messages
}

func asksOf(run *boattest.Run) []string {
	_, messages := slackPrompt(run)
	return askPattern.FindAllString(messages, -1)
}

func (w *slackWorld) play(run *boattest.Run) {
	for _, ask := range asksOf(run) {
		w.mu.Lock()
		script := w.scripts[ask]
		w.mu.Unlock()
		if script != nil {
			script(run)
		} else {
			_ = run.Post(strings.Replace(ask, "ask", "answer", 1))
		}
	}
}

func (w *slackWorld) script(ask string, script func(*boattest.Run)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scripts[ask] = script
}

// hold makes an ask run until it is stopped or released.
func (w *slackWorld) hold(ask string) (release func()) {
	released := make(chan struct{})
	w.script(ask, func(run *boattest.Run) {
		select {
		case <-released:
			_ = run.Post(strings.Replace(ask, "ask", "answer", 1))
		case <-run.Done():
		}
	})
	return func() { close(released) }
}

func (w *slackWorld) runs(ask string) []*boattest.Run {
	return slices.DeleteFunc(w.boat.Runs(), func(run *boattest.Run) bool { return !slices.Contains(asksOf(run), ask) })
}

func (w *slackWorld) run(ask string) *boattest.Run {
	w.tb.Helper()
	w.Await(ask+" to run", func() bool { return len(w.runs(ask)) > 0 })
	return w.runs(ask)[0]
}

func (w *slackWorld) shown(thread *slacktest.Thread, words string) slacktest.Message {
	w.tb.Helper()
	w.Await(words+" to show", func() bool { return len(thread.Showing(words)) > 0 })
	return thread.Showing(words)[0]
}

// settled waits for the last status of a thread's nth turn, after which sark has no more to say about it.
func (w *slackWorld) settled(thread *slacktest.Thread, turn int) slacktest.Message {
	w.tb.Helper()
	w.Await("a turn's last status", func() bool { return len(thread.Showing("Re-run")) >= turn })
	return thread.Showing("Re-run")[turn-1]
}

// once requires that each ask ran once and was answered once.
func (w *slackWorld) once(thread *slacktest.Thread, asks ...string) {
	w.tb.Helper()
	for _, ask := range asks {
		w.shown(thread, strings.Replace(ask, "ask", "answer", 1))
	}
	w.Await("every turn's last status", func() bool {
		t, err := w.App.Service.Thread(w.tb.Context(), thread.ID())
		return err == nil && t.Status.Done == t.Turn.Number
	})
	for _, ask := range asks {
		require.Len(w.tb, w.runs(ask), 1, ask)
		require.Len(w.tb, thread.Showing(strings.Replace(ask, "ask", "answer", 1)), 1, ask)
	}
}

// drained waits until every event that was acknowledged has been worked.
func (w *slackWorld) drained() {
	w.tb.Helper()
	w.Await("the inbox to empty", func() (empty bool) {
		const query = "SELECT NOT EXISTS (SELECT FROM slack_events WHERE payload IS NOT NULL)"
		require.NoError(w.tb, w.App.Service.Store.Pool().QueryRow(w.tb.Context(), query).Scan(&empty))
		return empty
	})
}

func (w *slackWorld) whispered(channel, user, words string) (found slacktest.Message) {
	w.tb.Helper()
	w.Await("a private "+words, func() bool {
		return slices.ContainsFunc(w.slack.Ephemerals(channel, user), func(m slacktest.Message) bool {
			found = m
			return strings.Contains(m.Shown(), words)
		})
	})
	return found
}

// slackPosts are the bot's messages other than its statuses.
func slackPosts(thread *slacktest.Thread) []slacktest.Message {
	return slices.DeleteFunc(thread.Showing(""), func(m slacktest.Message) bool { return len(m.Actions()) > 0 })
}

func callWith(words string) func(slacktest.Call) bool {
	return func(c slacktest.Call) bool { return c.Has(words) }
}
