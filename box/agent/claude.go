package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

// alwaysLoad saves the model a call to find the tools.
const claudeMCP = `{"mcpServers":{"` + domain.MCPServer + `":{"type":"http","url":"` + mcpURL + `","alwaysLoad":true}}}`

// claudeEvent is a line of Claude Code's stream-json output.
type claudeEvent struct {
	Type, Subtype string
	SessionID     string `json:"session_id"`
	// Parent is set on the lines of a subagent.
	Parent  string `json:"parent_tool_use_id"`
	Message struct {
		Content []struct {
			Type, Text, ID, Name string
			Input                map[string]any
			ToolUseID            string `json:"tool_use_id"`
			IsError              bool   `json:"is_error"`
		}
	}
	IsError bool `json:"is_error"`
	Result  string
	Errors  []string
}

func runClaude(t *turn) error {
	p := process{
		args: []string{
			"claude", "--print", "--output-format=stream-json", "--verbose", "--permission-mode=bypassPermissions",
			"--strict-mcp-config", "--mcp-config=" + claudeMCP,
		},
		env: []string{
			"ANTHROPIC_BASE_URL=" + gatewayURL + gateway.ModelPath,
			"ANTHROPIC_API_KEY=" + placeholderKey,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			fmt.Sprint("MCP_TIMEOUT=", holdSeconds*1000),
			fmt.Sprint("MCP_TOOL_TIMEOUT=", holdSeconds*1000),
		},
	}
	if t.Confined {
		p.args = append(p.args, "--disallowedTools=WebSearch")
	}
	for flag, value := range map[string]string{"--resume=": t.Conversation, "--model=": t.Model, "--effort=": t.Effort} {
		if value != "" {
			p.args = append(p.args, flag+value)
		}
	}
	var log cliLog
	return runCLI(t, "Claude Code", p, &log, func(line []byte) { readClaude(t, &log, line) })
}

func readClaude(t *turn, log *cliLog, line []byte) {
	var event claudeEvent
	_ = json.Unmarshal(line, &event) // A field of an unexpected type is left out, and the rest still counts.
	switch {
	case event.Type == "system" && event.Subtype == "init":
		log.began = true
		t.joined(event.SessionID)
	case event.Type == "result" && event.IsError:
		log.problem = cmp.Or(event.Result, strings.Join(event.Errors, " "), event.Subtype, "it gave no reason.")
	case event.Type == "result":
		log.finished, log.problem, t.answer = true, "", event.Result
	}
	for _, block := range event.Message.Content {
		switch {
		case block.Type == "text" && event.Type == "assistant" && event.Parent == "":
			t.said(block.Text)
		case block.Type == "tool_use":
			t.called(block.ID, block.Name, block.Input)
		case block.Type == "tool_result" && block.IsError:
			t.callFailed(block.ToolUseID)
		}
	}
}
