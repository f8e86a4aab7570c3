package web_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/agenttest"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/modeltest"
)

const project = `git init -q . && mkdir -p src test
printf 'export const pages = (n, size) => Math.floor(n / size);\n' >src/pages.js
printf 'test "$(grep -c ceil src/pages.js)" = 1\n' >test/run.sh
git add src test`

const explanation = "Found it. `pages()` rounded **down**, so the last page was exported only when it was full.\n\n" +
	"```diff\n-export const pages = (n, size) => Math.floor(n / size);\n+export const pages = (n, size) => Math.ceil(n / size);\n```\n" +
	"The test passes now."

const prices = `[profiles.default]
model = "scripted-model"
[prices.scripted-model]
input = 5
output = 25
cache_read = 0.5
cache_write = 6.25
`

// The picture in the README is this test's thread.png.
func TestARealAgentsTurnsAppearAsTheyHappen(t *testing.T) {
	t.Parallel()
	hold := make(chan struct{})
	model := modeltest.New(t, modeltest.Turns(map[string][]modeltest.Reply{
		"Set up the project": {{Shell: project}},
		"invoice export": {
			{Shell: "git grep -n 'pages' src"}, {Shell: "sed -i 's/Math.floor/Math.ceil/' src/pages.js"},
			{Shell: "sh test/run.sh && git diff >last-page.patch"},
			{Tool: domain.ToolUpload, Args: map[string]any{"filename": "last-page.patch", "path": "last-page.patch", "initial_comment": explanation}},
		},
		"same mistake": {{Shell: "git grep -nE 'Math\\.(floor|trunc)' || true"}, {Shell: "git status --short"}, {Hold: hold, Text: "Nowhere else."}},
	}))
	s := apptest.Start(t, apptest.Settings{
		"PROFILES_FILE":  profilesFile(t, prices),
		"ADMIN_PASSWORD": password, "BOX_PROVIDER": "claude-code", "ANTHROPIC_API_KEY": modeltest.Key, "ANTHROPIC_BASE_URL": model.AnthropicURL,
	}, func(o *app.Options) { o.AgentProgram = agenttest.Program(t, "claude") })
	s.Ask("billing", "Set up the project.")
	forked, err := s.Client.ForkWithResponse(t.Context(), "billing", client.Fork{ThreadId: "invoice-export"})
	require.NoError(t, err)
	require.NotNil(t, forked.JSON202, "%s", forked.Body)
	s.Idle("invoice-export")
	b := signedInTab(t, s, at("", "invoice-export"))

	s.Post("invoice-export", client.Prompt{UserName: "dev", Text: "The invoice export is missing its last few rows. Can you find out why, and fix it?"})
	b.sees("#t1", "Turn 1 finished")
	b.sees("#t1 .receipt", "$0.03")
	s.Post("invoice-export", client.Prompt{UserName: "dev", Text: "Nice. Do we make the same mistake anywhere else?"})
	b.sees(".step", "git status")
	const kinds = `[...document.querySelectorAll("#transcript > *")].map(e => e.classList[e.classList.length - 1])`
	want := []string{"user", "step", "step", "step", "agent", "turn", "user", "step", "step", "turn"}
	require.Equal(t, want, b.eval(kinds), "as it happened")
	b.open(at("", "invoice-export"))
	require.Equal(t, want, b.eval(kinds), "as it was stored")
	b.look("thread")
	b.open("/")
	b.look("list")
	b.open(at("", "invoice-export"))
	require.Contains(t, signedIn(t, s).get(b.eval(`[document.querySelector("a.file").getAttribute("href")]`)[0]).Body, "+export const pages")

	close(hold)
	b.sees(".agent", "Nowhere else.")
	b.click("#effort")
	b.look("effort")
	b.click("#effort-dialog [value=high]")
	b.sees("#t3 .receipt", "high")
	require.Equal(t, "high", s.Ended("invoice-export", 3).Effort)
}
