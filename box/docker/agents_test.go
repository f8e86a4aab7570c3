//go:build integration

package docker_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/modeltest"
)

func TestRealAgentsOfTheDefaultImage(t *testing.T) {
	t.Parallel()
	pins, err := os.ReadFile("../../tools/agents/package.json")
	require.NoError(t, err)
	for _, provider := range []string{agent.ClaudeCode, agent.Codex} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			model := modeltest.New(t, modeltest.Turns(map[string][]modeltest.Reply{
				"please-write": {
					{Shell: "git init -q && echo ban''ana | jq -R . >fruit.json && env >seen"},
					{Tool: domain.ToolPost, Args: map[string]any{"text": "I wrote it."}}, {Text: "All done."},
				},
				"please-read": {{Shell: "rg ana fruit.json"}},
			}))
			l := newLab(t, func(l *lab) {
				l.config.Provider = provider
				l.config.AnthropicKey, l.config.AnthropicBaseURL = modeltest.Key, model.AnthropicURL
				l.config.OpenAIKey, l.config.OpenAIBaseURL = modeltest.Key, model.OpenAIURL
			})
			findings := l.Check(l.ctx)
			for _, finding := range findings {
				require.True(t, finding.OK, "%+v", finding)
			}
			pin := gjson.GetBytes(pins, "dependencies").Map()[agent.Providers[provider].Package].Str
			require.NotEmpty(t, pin)
			require.Contains(t, findings[2].Detail, pin)

			id := l.newBox()
			first := l.finish(id, boxtest.NewPrompt("please-write"))
			require.Equal(t, "All done.", first.Answer)
			require.Equal(t, []boxtest.Posted{{Token: "token-" + id, Text: "I wrote it."}}, l.mcp.Posts(""))
			seen, err := l.ReadFile(l.ctx, id, "seen", 1<<20)
			require.NoError(t, err)
			require.NotContains(t, string(seen), modeltest.Key)

			require.NoError(t, l.Archive(l.ctx, id))
			l.wake(id)
			prompt := boxtest.NewPrompt("please-read")
			prompt.Conversation = first.Conversation
			l.finish(id, prompt)
			requests := model.Requests()
			last := requests[len(requests)-1]
			require.Len(t, last.Results, 1)
			require.Contains(t, last.Results[0], "banana")
			require.Contains(t, last.Body, "please-write", "the session goes on in a new container")
		})
	}
}
