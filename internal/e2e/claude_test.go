package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/agenttest"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/modeltest"
)

// startClaude runs the real Claude Code in real sandboxes, against a scripted model.
func startClaude(t *testing.T, script modeltest.Script) (*apptest.Sark, *modeltest.Server) {
	t.Helper()
	program, model := agenttest.Program(t, "claude"), modeltest.New(t, script)
	settings := apptest.Settings{"BOX_PROVIDER": "claude-code", "ANTHROPIC_API_KEY": modeltest.Key, "ANTHROPIC_BASE_URL": model.AnthropicURL}
	return apptest.Start(t, settings, func(o *app.Options) { o.AgentProgram = program }), model
}

func lastRequest(model *modeltest.Server) modeltest.Request {
	requests := model.Requests()
	return requests[len(requests)-1]
}

func TestClaudeCodeKeepsItsFilesAndSessionAcrossAnArchive(t *testing.T) {
	t.Parallel()
	first := modeltest.Turns(map[string][]modeltest.Reply{
		"write the file": {{Shell: "echo banana > hello.txt"}, {Tool: "slack_post_message", Args: args{"text": "Written."}}},
	})
	s, model := startClaude(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case !strings.Contains(r.Prompt, "what was in it"):
			return first(r)
		case len(r.Results) == 0:
			return modeltest.Reply{Shell: "cat hello.txt; env | grep -c " + modeltest.Key[:9] + " || true"}
		case len(r.Results) == 1:
			return modeltest.Reply{Tool: "slack_post_message", Args: args{"text": r.Results[0]}}
		}
		return modeltest.Reply{Text: "Done."}
	})

	require.Equal(t, "Written.", s.Ask("t", "write the file"))
	require.Equal(t, []string{"echo banana > hello.txt"}, s.Said("t", client.MessageKindStep, 1))
	s.Do("POST", "/api/threads/t/archive", "")
	box := s.Archived("t").BoxId

	require.Equal(t, "banana\n0", s.Ask("t", "what was in it?"))
	require.Contains(t, lastRequest(model).Body, "echo banana", "the session did not continue")
	require.NotContains(t, lastRequest(model).Prompt, "<thread-history>")

	status, reply := s.Do("POST", "/api/threads/t/rerun", `{"effort":"high"}`)
	require.Equal(t, http.StatusAccepted, status, reply)
	s.Ended("t", 3)
	require.Equal(t, "high", lastRequest(model).Effort)

	require.NoError(t, os.RemoveAll(filepath.Join(inBox(s, box, ".."), "home", "agent", ".claude", "projects")))
	require.Equal(t, "banana\n0", s.Ask("t", "again, what was in it?"))
	require.NotContains(t, lastRequest(model).Body, "echo banana")
	require.Regexp(t, `(?s)<thread-history>.*write the file.*Written\..*</thread-history>.*again, what`, lastRequest(model).Prompt)
}

func TestClaudeCodeIsAnsweredForAndFailsVisibly(t *testing.T) {
	t.Parallel()
	s, _ := startClaude(t, modeltest.Turns(map[string][]modeltest.Reply{
		"stay silent": {{Text: "Only in the log."}},
		"trail off":   {{Tool: "slack_post_message", Args: args{"text": "On it."}}, {Shell: "true"}, {Text: "All fixed."}},
		"be refused":  {{Status: http.StatusBadRequest, Text: "prompt is too long"}},
	}))
	require.Equal(t, "Only in the log.", s.Ask("t", "stay silent"))
	require.Equal(t, "On it.\nAll fixed.", s.Ask("t", "trail off"))
	turn := s.Ended("t", s.Say("t", "be refused").Turn)
	require.Equal(t, client.TurnStatusFailed, turn.Status)
	require.Equal(t, []string{turn.Error}, s.Said("t", client.MessageKindNotice, turn.Number))
}
