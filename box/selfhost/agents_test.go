package selfhost_test

import (
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/bwrap"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/agenttest"
	"github.com/sark/sark/internal/modeltest"
)

type turns = map[string][]modeltest.Reply

func posting(text string) modeltest.Reply {
	return modeltest.Reply{Tool: domain.ToolPost, Args: map[string]any{"text": text}}
}

var cliProviders = []string{agent.ClaudeCode, agent.Codex}

func withAgent(t *testing.T, provider string, model *modeltest.Server) func(*selfhost.Config) {
	return func(c *selfhost.Config) {
		c.Provider = provider
		c.Engine = bwrap.Engine{Program: agenttest.Program(t, agent.Providers[provider].Program)}
		c.AnthropicKey, c.AnthropicBaseURL = modeltest.Key, model.AnthropicURL
		c.OpenAIKey, c.OpenAIBaseURL = modeltest.Key, model.OpenAIURL
	}
}

// eachAgent runs a test with the real Claude Code, and with the real Codex, on a scripted model.
func eachAgent(t *testing.T, script turns, test func(t *testing.T, l *lab, model *modeltest.Server)) {
	t.Parallel()
	for _, provider := range cliProviders {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			model := modeltest.New(t, modeltest.Turns(script))
			test(t, newLab(t, withAgent(t, provider, model)), model)
		})
	}
}

func continuing(earlier box.Progress, words string) box.Prompt {
	prompt := boxtest.NewPrompt(words)
	prompt.Conversation = earlier.Conversation
	return prompt
}

func lastRequest(t *testing.T, model *modeltest.Server) modeltest.Request {
	requests := model.Requests()
	require.NotEmpty(t, requests)
	return requests[len(requests)-1]
}

func TestRealAgentWritesPostsAndRemembers(t *testing.T) {
	eachAgent(t, turns{
		"please-write": {{Text: "On it.", Shell: "echo ban''ana >fruit.txt"}, {Shell: "exit 3"}, posting("I wrote it."), {Text: "All done."}},
		"please-read":  {{Shell: "cat fruit.txt"}},
	}, func(t *testing.T, l *lab, model *modeltest.Server) {
		id := l.newBox()
		first := l.try(id, "please-write")
		require.Equal(t, box.Finished, first.Status, first.Error)
		require.Equal(t, "All done.", first.Answer)
		require.Equal(t, []boxtest.Posted{{Token: "token-" + id, Text: "I wrote it."}}, l.mcp.Posts(""))
		require.Len(t, first.Calls, 3)
		require.Contains(t, first.Calls[0].Summary, "fruit.txt")
		require.Equal(t, []bool{false, true, false}, []bool{first.Calls[0].Failed, first.Calls[1].Failed, first.Calls[2].Failed})
		require.Equal(t, domain.ToolPost, first.Calls[2].Tool)
		require.Equal(t, domain.Digest("I wrote it."), first.Calls[2].Said)

		require.NoError(t, l.Archive(l.ctx, id))
		child := l.fork(id)
		l.cycle(id)
		for id, effort := range map[string]string{id: "high", child: "xhigh"} {
			prompt := continuing(first, "please-read")
			prompt.Effort = effort
			next := l.await(id, l.send(id, prompt))
			require.Equal(t, box.Finished, next.Status, next.Error)
			require.Equal(t, first.Conversation, next.Conversation)
			request := lastRequest(t, model)
			require.Len(t, request.Results, 1)
			require.Contains(t, request.Results[0], "banana")
			require.Contains(t, request.Body, "please-write", "the session goes on")
			require.Equal(t, effort, request.Effort)
		}
	})
}

func TestRealAgentGetsAnyPromptAsTyped(t *testing.T) {
	eachAgent(t, nil, func(t *testing.T, l *lab, model *modeltest.Server) {
		l.config.Model = "my-own-model"
		l.restart()
		words := "--help $(id) \"é\" " + strings.Repeat("more than an argument holds ", 8000) + "end"
		progress := l.try(l.newBox(), words)
		require.Equal(t, box.Finished, progress.Status, progress.Error)
		require.Contains(t, lastRequest(t, model).Prompt, words)
		require.Equal(t, "my-own-model", lastRequest(t, model).Model)
	})
}

// A login shell would lose an image's PATH to its /etc/profile. Here the agent's own profile does the same.
func TestRealAgentKeepsTheSandboxPath(t *testing.T) {
	eachAgent(t, turns{"please-look": {{Shell: `echo "path=$PATH."`}}}, func(t *testing.T, l *lab, model *modeltest.Server) {
		id := l.newBox()
		l.asShell(func() { l.sh(id, `echo 'export PATH=/usr/bin:/bin' >~/.bash_profile`) })
		progress := l.try(id, "please-look")
		require.Equal(t, box.Finished, progress.Status, progress.Error)
		require.Contains(t, lastRequest(t, model).Results[0], path.Dir(agent.RunnerPath))
	})
}

func TestRealAgentFailuresAreExplained(t *testing.T) {
	eachAgent(t, turns{"please-fail": {{Status: http.StatusBadRequest, Text: "the teapot is empty"}}},
		func(t *testing.T, l *lab, _ *modeltest.Server) {
			id := l.newBox()
			progress := l.try(id, "please-fail")
			require.Equal(t, box.Failed, progress.Status)
			require.Contains(t, progress.Error, "the teapot is empty")

			l.config.AnthropicKey, l.config.OpenAIKey = "revoked-key", "revoked-key"
			l.restart()
			progress = l.try(id, "hello")
			require.Equal(t, box.Failed, progress.Status)
			require.Regexp(t, `operator must check (ANTHROPIC|OPENAI)_API_KEY\.$`, progress.Error)
			require.NotContains(t, progress.Error, "revoked-key")

			l.config.AnthropicKey, l.config.OpenAIKey = "", ""
			_, err := l.restart().Prompt(l.ctx, id, boxtest.NewPrompt("hello"))
			require.Equal(t, domain.Permanent, domain.CodeOf(err))
			require.ErrorContains(t, err, "_API_KEY")
		})
}

func TestRealAgentWithoutItsSession(t *testing.T) {
	eachAgent(t, nil, func(t *testing.T, l *lab, model *modeltest.Server) {
		id := l.newBox()
		for name, spoil := range map[string]string{"garbled": `echo 'not JSON' >"$f"`, "unreadable": `chmod 0 "$f"`, "missing": `rm "$f"`} {
			first := l.try(id, "hello")
			require.Equal(t, box.Finished, first.Status, first.Error)
			l.asShell(func() {
				l.sh(id, `f=$(find ~ -name '*`+first.Conversation+`.jsonl') && test -f "$f" && `+spoil)
			})
			before := len(model.Requests())
			run := l.send(id, continuing(first, "again"))
			var progress box.Progress
			var err error
			l.until(func() bool { progress, err = l.Poll(l.ctx, id, run); return progress.Status != box.Running })
			require.ErrorIs(t, err, box.ErrNoConversation, "%s: %+v", name, progress)
			require.Len(t, model.Requests(), before)
		}
	})
}

// asShell has the shell agent stand in for a while, on the same boxes.
func (l *lab) asShell(do func()) {
	provider := l.config.Provider
	l.config.Provider = agent.Shell
	l.restart()
	do()
	l.config.Provider = provider
	l.restart()
}

func TestRealAgentResumesAfterAnInterrupt(t *testing.T) {
	eachAgent(t, turns{"please-wait": {{Shell: "touch began; sleep 600"}}, "please-post": {posting("Back.")}},
		func(t *testing.T, l *lab, model *modeltest.Server) {
			id := l.newBox()
			run := l.start(id, "please-wait")
			l.untilExists(id, "/work/began")
			require.NoError(t, l.Interrupt(l.ctx, id))
			first := l.await(id, run)
			require.Equal(t, box.Interrupted, first.Status)

			next := l.await(id, l.send(id, continuing(first, "please-post")))
			require.Equal(t, box.Finished, next.Status, next.Error)
			require.Contains(t, lastRequest(t, model).Body, "please-wait")
			require.Len(t, l.mcp.Posts("Back."), 1)
		})
}

func TestRealAgentCarriesOnThroughARestart(t *testing.T) {
	eachAgent(t, turns{"please-wait": {{Shell: "touch began; until test -e go; do sleep 0.01; done; touch went"}, posting("Still here.")}},
		func(t *testing.T, l *lab, _ *modeltest.Server) {
			id := l.newBox()
			run := l.start(id, "please-wait")
			l.untilExists(id, "/work/began")
			require.NoError(t, l.Close())
			l.touch(id, "/work/go")
			l.untilExists(id, "/work/went")
			l.open()
			progress := l.await(id, run)
			require.Equal(t, box.Finished, progress.Status, progress.Error)
			require.Len(t, l.mcp.Posts("Still here."), 1)
		})
}

func TestRealAgentRepeatsAModelCallThatARestartCut(t *testing.T) {
	t.Parallel()
	for _, provider := range cliProviders {
		var called atomic.Bool
		model := modeltest.New(t, func(request modeltest.Request) modeltest.Reply {
			if !called.Swap(true) {
				return modeltest.Reply{Text: "Never sent.", Hold: make(chan struct{})}
			}
			return modeltest.Turns(turns{"hello": {posting("Hello.")}})(request)
		})
		l := newLab(t, withAgent(t, provider, model))
		id := l.newBox()
		run := l.start(id, "hello")
		l.until(called.Load)
		l.restart()
		progress := l.await(id, run)
		require.Equal(t, box.Finished, progress.Status, progress.Error)
		require.Equal(t, "Done.", progress.Answer)
		require.Len(t, l.mcp.Posts("Hello."), 1)
	}
}

func TestRealAgentNeverHoldsTheKey(t *testing.T) {
	const callLater = `setsid sh -c 'until test -e go; do sleep 0.01; done
		for route in v1/messages responses; do curl -s -d {} "$http_proxy/model/$route"; done >draft; mv draft reply; touch called' >/dev/null 2>&1 &`
	eachAgent(t, turns{"please-look": {{Shell: "env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' ' ' >seen; env >>seen; grep -rh . ~ /tmp /run >>seen"}, {Shell: callLater + " sleep 0.2"}}},
		func(t *testing.T, l *lab, model *modeltest.Server) {
			id := l.newBox()
			require.Equal(t, box.Finished, l.try(id, "please-look").Status)
			seen := l.read(id, "seen")
			require.Contains(t, seen, "SLACK_MCP_URL")
			require.NotContains(t, seen, modeltest.Key)
			require.NotContains(t, seen, "token-"+id)

			before := len(model.Requests())
			l.touch(id, "/work/go")
			l.untilExists(id, "/work/called")
			require.Contains(t, l.read(id, "reply"), "only during a turn")
			require.Len(t, model.Requests(), before)
		})
}
