package agent

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// Whatever an agent's log holds, the runner reports it in order, in bounds, and as text that Postgres takes.
func FuzzAgentLog(f *testing.F) {
	for _, seed := range []string{
		`{"type":"system","subtype":"init","session_id":"a\u0000\nb"}`,
		`{"type":"assistant","message":{"content":[{"type":"text","text":"\ud800\u0000"},{"type":"tool_use","id":"1","name":"Bash\u0000","input":{"command":"ls\u0000"}}]}}` +
			"\n" + `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","is_error":true},{"type":"tool_result","tool_use_id":"2","is_error":true}]}}`,
		`{"type":"assistant","message":{"content":"not a list"}}` + "\r\n" + `{"type":"result","is_error":true,"errors":[1]}`,
		`{"type":"thread.started","thread_id":7}` + "\n" + `{"type":"turn.failed","error":{"message":"{\"error\":null}"}}`,
		`{"type":"item.completed","item":{"id":"1","type":"file_change","status":"failed","changes":[]}}`,
		`{"type":"item.completed","item":{"type":"mcp_tool_call","server":"s","tool":"t","arguments":{"text":{"a":[null]}}}}`,
		`{"type":"item.completed","item":{"type":"agent_message","text":"` + "\xff" + `"}}`,
		`{"type":"end","run":"other","receipt":{"pullRequest":"https://example.com"}}`,
		"null\n[]\n\n{",
	} {
		f.Add(seed, uint8(7))
	}
	f.Fuzz(func(t *testing.T, log string, chunk uint8) {
		for _, read := range []func(*turn, *cliLog, []byte){readClaude, readCodex} {
			seq, calls := 0, 0
			run := &turn{Task: Task{Run: "run"}, calls: map[string]int{}, send: func(line []byte) {
				var event Event
				require.NoError(t, json.Unmarshal(line, &event))
				seq++
				require.Equal(t, []any{"run", seq}, []any{event.Run, event.Seq})
				require.LessOrEqual(t, len(line), MaxLineBytes)
				require.Contains(t, []string{EventConversation, EventToolCall, EventToolFailed, EventResponse}, event.Type)
				require.Nil(t, event.Receipt)
				text := event.Text + event.Conversation
				if event.Type == EventToolCall {
					calls++
					text = event.Call.Tool + event.Call.Summary
				}
				require.NotContains(t, text, "\x00")
				require.LessOrEqual(t, utf8.RuneCountInString(text), maxResponseChars)
				require.LessOrEqual(t, event.CallNumber, calls)
			}}
			stdout := &lines{each: func(line []byte) { read(run, &cliLog{}, line) }}
			for part := range slices.Chunk([]byte(log+"\n"), int(chunk)+1) {
				_, _ = stdout.Write(part)
			}
		}
	})
}
