package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

// codexProfile is layered over any config.toml that a template brings. With plugins on, Codex would
// fetch their catalogue from the internet at each start. A login shell would lose the image's PATH to its
// /etc/profile.
const codexProfile = `model_provider = "sark"
check_for_update_on_startup = false
allow_login_shell = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
%[1]s
[model_providers.sark]
name = "sark"
base_url = %[2]q
wire_api = "responses"

[mcp_servers.%[3]s]
url = %[4]q
required = true
startup_timeout_sec = %[5]d
tool_timeout_sec = %[5]d
`

// codexEvent is a line of `codex exec --json`.
type codexEvent struct {
	Type     string
	ThreadID string `json:"thread_id"`
	Error    struct{ Message string }
	Item     struct {
		ID, Type, Status, Text, Command, Query, Server, Tool string
		Arguments                                            map[string]any
		Changes                                              []struct{ Path string }
	}
}

func runCodex(t *turn) error {
	if err := writeCodexProfile(t.Effort); err != nil {
		return failf("The sandbox could not save Codex's settings: %v.", err)
	}
	args := []string{"codex", "exec", "--profile=sark", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"}
	if t.Confined {
		args = append(args, `--config=web_search="disabled"`)
	}
	if t.Model != "" {
		args = append(args, "--model="+t.Model)
	}
	if t.Conversation != "" {
		args = append(args, "resume", t.Conversation)
	}
	var log cliLog
	return runCLI(t, "Codex", process{args: append(args, "-")}, &log, func(line []byte) { readCodex(t, &log, line) })
}

func writeCodexProfile(effort string) error {
	if effort != "" {
		effort = fmt.Sprintf("model_reasoning_effort = %q\n", effort)
	}
	file := path.Join(HomeDir, ".codex", "sark.config.toml")
	if err := os.MkdirAll(path.Dir(file), 0o700); err != nil {
		return err
	}
	// The agent may have left something here that would block a write.
	if err := os.RemoveAll(file); err != nil {
		return err
	}
	profile := fmt.Appendf(nil, codexProfile, effort, gatewayURL+gateway.ModelPath, domain.MCPServer, mcpURL, holdSeconds)
	return os.WriteFile(file, profile, 0o600)
}

func readCodex(t *turn, log *cliLog, line []byte) {
	var event codexEvent
	_ = json.Unmarshal(line, &event) // A field of an unexpected type is left out, and the rest still counts.
	switch event.Type {
	case "thread.started":
		log.began = true
		t.joined(event.ThreadID)
	case "turn.completed":
		log.finished = true
	case "turn.failed":
		// A refusal from the model's API arrives as its JSON body.
		var body codexEvent
		_ = json.Unmarshal([]byte(event.Error.Message), &body)
		log.problem = cmp.Or(body.Error.Message, event.Error.Message, "it gave no reason.")
	}

	item := event.Item
	switch item.Type {
	case "agent_message":
		if event.Type == "item.completed" {
			t.said(item.Text)
			t.answer = item.Text
		}
	case "command_execution", "web_search":
		t.called(item.ID, item.Type, map[string]any{"command": item.Command, "query": item.Query})
	case "file_change":
		args := map[string]any{}
		if len(item.Changes) > 0 {
			args["path"] = item.Changes[0].Path
		}
		t.called(item.ID, item.Type, args)
	case "mcp_tool_call":
		t.called(item.ID, "mcp__"+item.Server+"__"+item.Tool, item.Arguments)
	}
	if item.Status == "failed" {
		t.callFailed(item.ID)
	}
}
