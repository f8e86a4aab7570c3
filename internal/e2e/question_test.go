package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/modeltest"
	"github.com/sark/sark/internal/slacktest"
)

func asking(text string, choices ...string) modeltest.Reply {
	return modeltest.Reply{Tool: "slack_post_message", Args: args{"text": text, "choices": choices}}
}

func TestSlackClickBecomesOneMessage(t *testing.T) {
	w := newSlackWorld(t)
	w.script("ask-which", func(run *boattest.Run) {
		_, _ = run.Call("slack_post_message", args{
			"text":    strings.Repeat("A long preamble.\n\n", 900) + "Which one?",
			"choices": []string{"ask-left <!channel> *now*", "ask-right", strings.Repeat("@here ", 12) + "end"},
		})
	})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-which")
	w.settled(thread, 1)
	question := w.shown(thread, "Which one?")
	require.Equal(t, []string{"choose-1", "choose-2", "choose-3"}, question.Actions())
	require.False(t, question.Pings())
	require.Regexp(t, `\n2\. ask-right\n3\. (@\W?here ){12}end\n`, question.Shown(), "what a button has no room for is listed")
	require.Len(t, thread.Showing("ask-right"), 1, "only the last part has buttons")

	w.slack.Click(eve, question, "choose-2", "")
	w.whispered("C1", eve, "not allowed")
	for range 3 {
		w.slack.Click(ben, question, "choose-1", "")
		w.drained()
	}
	w.slack.Click(ann, question, "choose-2", "")
	w.whispered("C1", ann, "has been answered")
	w.once(thread, "ask-left")
	_, prompt := slackPrompt(w.run("ask-left"))
	require.Contains(t, prompt, `sender-id="`+ben+`"`)
	require.Contains(t, prompt, `clicked-in-answer-to="A long preamble.`)
	require.Equal(t, []string{"ask-which", "ask-left <!channel> *now*"}, w.Said(thread.ID(), client.MessageKindUser, 0))
	require.Empty(t, w.slack.Ephemerals("C1", ben))

	answered := w.shown(thread, "Ben chose: ask-left")
	require.Equal(t, question.TS, answered.TS)
	require.Empty(t, answered.Actions())
	require.False(t, answered.Pings())
}

func TestQuestionThatSlackCannotRenderKeepsItsButtons(t *testing.T) {
	w := newSlackWorld(t)
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Only: callWith("unrenderable"), Code: "invalid_blocks"})
	w.slack.Inject(slacktest.Fault{Method: "chat.update", Only: callWith("unrenderable"), Code: "invalid_blocks"})
	w.script("ask-which", func(run *boattest.Run) {
		_, _ = run.Call("slack_post_message", args{"text": "unrenderable", "choices": []string{"ask-left"}})
	})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-which")
	w.settled(thread, 1)
	w.slack.Click(ann, w.shown(thread, "The question is attached"), "choose-1", "")
	w.once(thread, "ask-left")
	require.Empty(t, w.shown(thread, "Ann chose: ask-left").Actions())
	posts := slackPosts(thread)
	require.Len(t, posts, 3)
	require.Equal(t, "unrenderable", string(posts[1].Files[0].Content))
}

func TestOldButtonWorksUntilItsThreadIsDeleted(t *testing.T) {
	w := newSlackWorld(t)
	w.script("ask-which", func(run *boattest.Run) {
		_, _ = run.Call("slack_post_message", args{"text": "First?", "choices": []string{"ask-left"}})
		_, _ = run.Call("slack_post_message", args{"text": "Second?", "choices": []string{"ask-right"}})
	})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-which")
	w.settled(thread, 1)
	thread.Ask(ann, "ask-other")
	w.settled(thread, 2)
	w.Do("POST", "/api/threads/"+thread.ID()+"/archive", "")
	w.Archived(thread.ID())
	w.slack.Click(ben, w.shown(thread, "First?"), "choose-1", "")
	w.settled(thread, 3)
	_, prompt := slackPrompt(w.run("ask-left"))
	require.Contains(t, prompt, `clicked-in-answer-to="First?"`)

	w.Do("DELETE", "/api/threads/"+thread.ID(), "")
	w.slack.Click(ben, w.shown(thread, "Second?"), "choose-1", "")
	w.whispered("C1", ben, "That button belongs")
	require.False(t, w.Thread(thread.ID()).Exists)
}

func TestOfTwoPeopleWhoClickAtOnceOneIsHeard(t *testing.T) {
	w := newSlackWorld(t)
	w.script("ask-which", func(run *boattest.Run) {
		_, _ = run.Call("slack_post_message", args{"text": "Which one?", "choices": []string{"ask-" + ann, "ask-" + ben}})
	})
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-which")
	w.settled(thread, 1)
	question := w.shown(thread, "Which one?")
	var clicks sync.WaitGroup
	for range 3 {
		clicks.Go(func() { w.slack.Click(ann, question, "choose-1", "") })
		clicks.Go(func() { w.slack.Click(ben, question, "choose-2", "") })
	}
	clicks.Wait()
	w.drained()
	winner := w.Ended(thread.ID(), 2).User
	w.whispered("C1", map[string]string{ann: ben, ben: ann}[winner], "has been answered")
	require.Equal(t, []string{"ask-which", "ask-" + winner}, w.Said(thread.ID(), client.MessageKindUser, 0))
	require.Empty(t, w.slack.Ephemerals("C1", winner))
	require.Empty(t, w.shown(thread, "chose: ask-"+winner).Actions())
}

func TestClaudeCodeAsksAndIsAnsweredThroughTheAPI(t *testing.T) {
	t.Parallel()
	refused := map[string][]string{
		"at most 10 choices": strings.Split("a b c d e f g h i j k", " "), "Choice 2 is blank": {"a", " \n"},
		"over 75 characters": {strings.Repeat("é", 76)}, "repeats an earlier": {"a b", " a\nb"}, "invisible character": {"yes\U000E0041"},
	}
	var replies []modeltest.Reply
	for _, choices := range refused {
		replies = append(replies, asking("Refused?", choices...))
	}
	s, model := startClaude(t, modeltest.Turns(map[string][]modeltest.Reply{
		"deploy it":    append(replies, asking("Where to?", "staging ring", "key "+apptest.APIToken)),
		"staging ring": {{Text: "Deployed."}},
	}))
	require.Equal(t, "Where to?", s.Ask("t", "deploy it"))
	for words := range refused {
		require.Contains(t, strings.Join(lastRequest(model).Results, "\n"), words)
	}
	question := func() client.Message {
		all := s.Messages("t")
		return all[slices.IndexFunc(all, func(m client.Message) bool { return m.Kind == client.MessageKindAgent })]
	}
	require.Equal(t, []string{"staging ring", "key [redacted]"}, question().Choices)

	seq := question().Seq
	for _, try := range []struct {
		seq, choice int64
		status      int
		words       string
	}{
		{seq, 0, http.StatusBadRequest, "from 1 to 2"}, {seq, 3, http.StatusBadRequest, "from 1 to 2"},
		{1, 1, http.StatusNotFound, "no choices"}, {999, 1, http.StatusNotFound, "no such message"},
		{seq, 1, http.StatusAccepted, `"turn":2}`}, {seq, 1, http.StatusAccepted, `"turn":2,"duplicate":true`}, {seq, 2, http.StatusConflict, "answered"},
	} {
		status, reply := s.Do("POST", "/api/threads/t/choose", fmt.Sprintf(`{"seq":%d,"choice":%d,"user":"ann"}`, try.seq, try.choice))
		require.Equal(t, try.status, status, reply)
		require.Contains(t, reply, try.words)
	}
	require.Equal(t, "ann", s.Ended("t", 2).User)
	require.Equal(t, []string{"Deployed."}, s.Said("t", client.MessageKindAgent, 2))
	require.EqualValues(t, 1, question().Chosen)
}
