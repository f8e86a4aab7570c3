package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/sark/sark/domain"
)

var openAI = dialect{
	key:    func(h http.Header) string { return strings.TrimPrefix(h.Get("Authorization"), "Bearer ") },
	parse:  parseResponses,
	stream: streamResponse,
}

func parseResponses(body []byte) (Request, error) {
	var call struct {
		Model     string
		Stream    bool
		Reasoning struct{ Effort string }
		Input     []struct {
			Type, Role      string
			Content, Output content
		}
	}
	if err := json.Unmarshal(body, &call); err != nil {
		return Request{}, err
	}
	if !call.Stream {
		return Request{}, errNotStreaming
	}
	request := Request{Model: call.Model, Effort: call.Reasoning.Effort}
	for _, item := range call.Input {
		if item.Role == "user" {
			request.Prompt, request.Results = item.Content.text(), nil
		} else if strings.HasSuffix(item.Type, "_call_output") {
			request.Results = append(request.Results, item.Output.text())
		}
	}
	return request, nil
}

// streamResponse calls tools as Codex's default model does: from JavaScript, through its one tool, exec.
func streamResponse(send sender, id string, request Request, reply Reply) {
	send("response.created", object{"response": object{"id": "resp_" + id, "model": request.Model, "status": "in_progress"}})
	output := []object{}
	sendItem := func(item object) {
		send("response.output_item.done", object{"output_index": len(output), "item": item})
		output = append(output, item)
	}
	useTool := func(name string, args object) {
		sendItem(object{
			"type": "custom_tool_call", "id": "ctc_" + id, "call_id": "call_" + id, "name": "exec",
			"input": fmt.Sprintf("text(JSON.stringify(await tools.%s(%s)))", name, encode(args)),
		})
	}
	if reply.Text != "" {
		sendItem(object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}}})
	}
	if reply.Shell != "" {
		useTool("exec_command", object{"cmd": reply.Shell})
	} else if reply.Tool != "" {
		useTool("mcp__"+domain.MCPServer+"__"+reply.Tool, reply.args())
	}
	send("response.completed", object{"response": object{
		"id": "resp_" + id, "model": request.Model, "status": "completed", "output": output,
		"usage": object{
			"input_tokens": InputTokens + CachedTokens, "input_tokens_details": object{"cached_tokens": CachedTokens},
			"output_tokens": OutputTokens, "total_tokens": InputTokens + CachedTokens + OutputTokens,
		},
	}})
}
