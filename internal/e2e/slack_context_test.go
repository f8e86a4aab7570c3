package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

// attachedFiles reads each file that a run's prompt gives a path for.
func attachedFiles(t *testing.T, run *boattest.Run) (contents []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`"path":"([^"]+)"`).FindAllStringSubmatch(run.Prompt, -1) {
		content, err := os.ReadFile(strings.Replace(match[1], "/home/user", run.Box.Home, 1))
		require.NoError(t, err)
		contents = append(contents, string(content))
	}
	return contents
}

func TestSlackAgentSeesWhatAPersonSees(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Set(func(o *slacktest.Options) { o.NewestFirst = true })
	type object = slacktest.Object
	thread := w.slack.Thread("C1")
	thread.Write(slacktest.Message{
		Files: []*slacktest.File{{Name: "graph.png", Content: []byte("a graph")}},
		Extra: object{"bot_id": "B0ALERT", "username": "Pager", "attachments": []object{{"title": "Disk full", "fields": []object{{"title": "Host", "value": "db1"}}}}},
	})
	for i := range 1500 {
		thread.Write(slacktest.Message{User: ben, Text: fmt.Sprintf("remark %d.", i)})
	}
	thread.Send(slacktest.Message{
		User: ann, Text: slacktest.Mention + " ask-a: is a &lt; b? <@" + ben + "> in <#C0OPS> has <https://a.test/?x=1&amp;y=2|notes>",
		Extra: object{"attachments": []object{
			{"is_share": true, "author_name": "Cat", "text": "it broke"},
			{"blocks": []object{{"type": "table", "rows": [][]object{{{"type": "raw_text", "text": "p99"}}, {{"type": "raw_text", "text": "2s"}}}}}},
		}},
	})
	run := w.run("ask-a")
	history, messages := slackPrompt(run)
	for _, want := range []string{"Pager", "Disk full\nHost: db1", "remark 1499.", "remark 1402."} {
		require.Contains(t, history, want)
	}
	require.Less(t, strings.Index(history, "Disk full"), strings.Index(history, "remark"))
	for _, want := range []string{
		"\nask-a: is a < b? @Ben in #c0ops has notes (https://a.test/?x=1&y=2)", "Forwarded message from Cat:\n> it broke", "| p99 |\n| --- |\n| 2s |",
		`sender-name="Ann"`, "https://home.invalid/archives/C1/p",
	} {
		require.Contains(t, messages, want)
	}
	require.Equal(t, []string{"a graph"}, attachedFiles(t, run))

	w.once(thread, "ask-a")
	reads := len(w.slack.Calls("conversations.replies"))
	thread.Send(slacktest.Message{User: ben, Files: []*slacktest.File{{Name: "later.log", Content: []byte("a later log")}}})
	thread.Ask(ann, "ask-b")
	require.NotContains(t, w.run("ask-b").Prompt, "remark")
	require.Equal(t, []string{"a later log"}, attachedFiles(t, w.run("ask-b")))
	require.Len(t, w.slack.Calls("conversations.replies"), reads)
}

func TestSlackDMWithOnlyFiles(t *testing.T) {
	w := newSlackWorld(t)
	png := make([]byte, 6<<20)
	_, _ = rand.Read(png)
	copy(png, "\x89PNG\r\n\x1a\n")
	log := "line\r\n\x00\xff\n"
	w.slack.Thread("D1").Send(slacktest.Message{User: ann, Files: []*slacktest.File{
		{Name: "same name", Type: "image/png", Content: png}, {Name: "../same name", Type: "text/plain", Content: []byte(log), Stub: true},
	}})
	w.Await("a run", func() bool { return len(w.boat.Runs()) > 0 })
	files := attachedFiles(t, w.boat.Runs()[0])
	require.Len(t, files, 2)
	require.Equal(t, sha256.Sum256(png), sha256.Sum256([]byte(files[0])))
	require.Equal(t, log, files[1])
}

func TestSlackSignInPageIsNotSavedAsTheFile(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Inject(slacktest.Fault{Method: slacktest.Download, Times: 1, Status: http.StatusBadGateway})
	thread := w.slack.Thread("C1")
	thread.Send(slacktest.Message{User: ann, Text: slacktest.Mention + " ask-a", Files: []*slacktest.File{
		{Name: "locked.png", Content: []byte("hidden"), SignIn: true}, {Name: "open.txt", Content: []byte("open")},
	}})
	w.once(thread, "ask-a")
	require.Equal(t, []string{"open"}, attachedFiles(t, w.run("ask-a")))
	require.Contains(t, w.run("ask-a").Prompt, `"name":"locked.png","problem"`)
	require.NotContains(t, w.shown(thread, "locked.png").Shown(), "open.txt")
}

func TestSlackLongTextIsAFile(t *testing.T) {
	w := newSlackWorld(t)
	text := "ask-a " + strings.Repeat("é", 30_000) + " the end"
	w.slack.Thread("C1").Ask(ann, text)
	require.NotContains(t, w.run("ask-a").Prompt, "the end")
	require.Equal(t, []string{text}, attachedFiles(t, w.run("ask-a")))
}

func TestSlackRateLimitsLoseNothing(t *testing.T) {
	w := newSlackWorld(t)
	liftHistory := w.slack.Inject(slacktest.Fault{Method: "conversations.replies", Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Second})
	liftPosts := w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Status: http.StatusTooManyRequests})
	threads := make([]*slacktest.Thread, 10)
	for i := range threads {
		threads[i] = w.slack.Thread(fmt.Sprint("C", i%3))
		threads[i].Write(slacktest.Message{User: ben, Text: "the subject"})
		threads[i].Ask(ann, fmt.Sprint("ask-", i))
	}
	for i, thread := range threads {
		w.run(fmt.Sprint("ask-", i))
		w.Ended(thread.ID(), 1)
		require.Empty(t, thread.Showing(""))
	}
	liftHistory()
	limited := time.Now()
	liftPosts()
	for i, thread := range threads {
		w.once(thread, fmt.Sprint("ask-", i))
		require.Len(t, thread.Showing("could not all be read"), 1)
	}

	w.Await("the limit on history to end", func() bool { return time.Since(limited) > 2*time.Second })
	threads[0].Ask(ann, "ask-again")
	require.Contains(t, w.run("ask-again").Prompt, "the subject")
}
