package domain

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// MCPServer is the name under which a sandbox knows sark's MCP server.
const MCPServer = "slack"

// The five MCP tools.
const (
	ToolPost   = "slack_post_message"
	ToolUpdate = "slack_update_message"
	ToolReact  = "slack_add_reaction"
	ToolUpload = "slack_upload_file"
	ToolThread = "slack_get_thread"
)

// A ToolCall is one use of a tool, as the agent's own log shows it.
type ToolCall struct {
	// Tool is the agent's name for it. sark's own tools go by their bare names, such as ToolPost.
	Tool string `json:"tool"`
	// Summary is the command, path or query that says what the call did, or the start of it.
	Summary string `json:"summary,omitempty"`
	// Said is the Digest of what a post or an update said, or of an upload's filename.
	Said   string    `json:"said,omitempty"`
	Failed bool      `json:"failed,omitempty"`
	At     time.Time `json:"at"`
}

// summaryFields are the arguments that best say what a call does, in order of preference.
var summaryFields = []string{"command", "cmd", "file_path", "filename", "path", "pattern", "query", "url", "description", "name"}

// maxSummaryChars leaves room for secrets to be redacted whole before a summary is shortened for display.
const maxSummaryChars = 2000

// NewToolCall describes a call from its tool's name, as any agent spells it, and its arguments.
func NewToolCall(tool string, args map[string]any, at time.Time) ToolCall {
	call := ToolCall{Tool: strings.TrimPrefix(tool, "mcp__"+MCPServer+"__"), At: at}
	for _, field := range summaryFields {
		if value, _ := args[field].(string); value != "" {
			call.Summary, _ = Cut(value, maxSummaryChars)
			break
		}
	}
	switch call.Tool {
	case ToolPost, ToolUpdate:
		text, _ := args["text"].(string)
		call.Said = Digest(text)
	case ToolUpload:
		name, _ := args["filename"].(string)
		call.Said = Digest(name)
	}
	return call
}

// Digest identifies a text, whatever white space surrounds it.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(strings.TrimSpace(Clean(text))))
	return hex.EncodeToString(sum[:8])
}

// AnswerIsOwed reports whether sark must post a run's final text itself: when the agent said nothing, or
// worked on after it last spoke. lastSaid is the Digest of the last thing that our own rows show it
// saying in this turn, or "". Those rows outrank the log, where a committed post can show as failed.
func AnswerIsOwed(answer string, calls []ToolCall, lastSaid string) bool {
	if strings.TrimSpace(answer) == "" || Digest(answer) == lastSaid {
		return false
	}
	if lastSaid == "" {
		return true
	}
	for _, call := range slices.Backward(calls) {
		switch call.Tool {
		case ToolPost, ToolUpdate, ToolUpload:
			return call.Failed && call.Said != lastSaid
		case ToolReact, ToolThread, "TodoWrite", "ToolSearch":
			// Bookkeeping is not work that the thread is waiting to hear about.
		default:
			return true
		}
	}
	return false
}
