package selfhost_test

import (
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/domain"
)

func TestShellPostsAnyOutput(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	for command, want := range map[string]string{
		"pwd; echo oops >&2":     "```\n/work\noops\n```",
		"true":                   "_No output._",
		"cat":                    "_No output._",
		"echo a\r\necho b\r\n":   "```\na\nb\n```",
		`printf 'a\0b\377c'`:     "```\na\uFFFDb\uFFFDc\n```",
		"echo '```' '<!here>'":   "````\n``` <!here>\n````",
		"sleep 600 & echo begun": "```\nbegun\n```",
	} {
		progress := l.try(id, command)
		require.Equal(t, box.Finished, progress.Status, command)
		require.Equal(t, want, progress.Answer, command)
		posts := l.mcp.Posts("")
		require.Equal(t, want, posts[len(posts)-1].Text, command)
	}
	for _, filler := range []string{`\0`, `\1`, "`"} {
		progress := l.try(id, "echo first; head -c 20000000 /dev/zero | tr '\\0' '"+filler+"'; echo last")
		require.Equal(t, box.Finished, progress.Status)
		require.True(t, utf8.ValidString(progress.Answer))
		require.Len(t, l.mcp.Posts(progress.Answer), 1)
		for _, part := range []string{"\nfirst\n", " bytes left out]", "last\n"} {
			require.Contains(t, progress.Answer, part)
		}
	}
}

func TestShellRunsEveryMessageAndFailsIfOneDoes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	prompt := boxtest.NewPrompt("")
	prompt.Messages = []string{"echo one; exit 3", "echo two"}
	id := l.newBox()
	progress := l.await(id, l.send(id, prompt))
	require.Equal(t, box.Failed, progress.Status)
	require.Equal(t, "The command exited with status 3.", progress.Error)
	require.Equal(t, []boxtest.Posted{{Token: "token-" + id, Text: "```\none\n```"}, {Token: "token-" + id, Text: "```\ntwo\n```"}}, l.mcp.Posts(""))
	require.False(t, domain.AnswerIsOwed(progress.Answer, progress.Calls, domain.Digest("```\ntwo\n```")))
}

func TestShellSaysWhatItIs(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	for words, hinted := range map[string]bool{
		"create hello.txt with the word banana": true, "what's in it?": true, "hello": true,
		"find the bug, please": true, "cat missing.txt": false, "-x": true,
	} {
		progress := l.try(id, words)
		require.Equal(t, box.Failed, progress.Status, words)
		require.Equal(t, hinted, strings.Contains(progress.Answer, "`shell` agent"), words)
	}
}

func TestShellLeavesARefusedPostAsItsAnswer(t *testing.T) {
	t.Parallel()
	l := newLab(t, withMCP(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })))
	prompt := boxtest.NewPrompt("")
	prompt.Messages = []string{"echo one", "echo two"}
	id := l.newBox()
	progress := l.await(id, l.send(id, prompt))
	require.Equal(t, box.Finished, progress.Status)
	require.Equal(t, "```\none\n```\n\n```\ntwo\n```", progress.Answer)
	require.True(t, domain.AnswerIsOwed(progress.Answer, progress.Calls, ""))
}

// postByCurl is the call that docs/sandboxes.md shows.
func postByCurl(text string) string {
	return `curl -s "$SLACK_MCP_URL" -H 'Content-Type: application/json' -d '{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
		"params": {"name": "slack_post_message", "arguments": {"text": "` + text + `"}}}'`
}

func TestScriptsCallMCPAsTheirOwnThread(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id, other := l.newBox(), l.newBox()
	require.Contains(t, l.sh(id, postByCurl("from a script")+" -H 'Authorization: Bearer token-"+other+"'"), "posted")
	require.Equal(t, []boxtest.Posted{{Token: "token-" + id, Text: "from a script"}}, l.mcp.Posts("from a script"))

	require.Equal(t, "413", l.sh(id, `head -c 5000000 /dev/zero |
		curl -so /dev/null -w '%{http_code}' "$SLACK_MCP_URL" -H 'Content-Type: application/json' --data-binary @-`))
}
