package modeltest

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sark/sark/domain"
)

var anthropic = dialect{
	key:    func(h http.Header) string { return h.Get("X-Api-Key") },
	parse:  parseMessages,
	stream: streamMessage,
}

var errNotStreaming = errors.New("this model only streams")

func parseMessages(body []byte) (Request, error) {
	var call struct {
		Model        string
		Stream       bool
		OutputConfig struct{ Effort string } `json:"output_config"`
		Messages     []struct {
			Role    string
			Content content
		}
	}
	if err := json.Unmarshal(body, &call); err != nil {
		return Request{}, err
	}
	if !call.Stream {
		return Request{}, errNotStreaming
	}
	request := Request{Model: call.Model, Effort: call.OutputConfig.Effort}
	for _, message := range call.Messages {
		if message.Role != "user" || len(message.Content) == 0 {
			continue
		}
		// After an interrupt, the next prompt shares a message with the last tool's result.
		if message.Content[len(message.Content)-1].Type != "tool_result" {
			request.Prompt, request.Results = message.Content.text(), nil
			continue
		}
		for _, block := range message.Content {
			request.Results = append(request.Results, block.Content.text())
		}
	}
	return request, nil
}

func streamMessage(send sender, id string, request Request, reply Reply) {
	send("message_start", object{"message": object{
		"id": "msg_" + id, "type": "message", "role": "assistant", "model": request.Model, "content": []any{},
		"usage": object{"input_tokens": InputTokens, "cache_read_input_tokens": CachedTokens, "cache_creation_input_tokens": 0, "output_tokens": 1},
	}})
	index, stop := 0, "end_turn"
	sendBlock := func(start, delta object) {
		send("content_block_start", object{"index": index, "content_block": start})
		send("content_block_delta", object{"index": index, "delta": delta})
		send("content_block_stop", object{"index": index})
		index++
	}
	useTool := func(name string, input object) {
		sendBlock(object{"type": "tool_use", "id": "toolu_" + id, "name": name, "input": object{}},
			object{"type": "input_json_delta", "partial_json": encode(input)})
		stop = "tool_use"
	}
	if reply.Text != "" {
		sendBlock(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	if reply.Shell != "" {
		useTool("Bash", object{"command": reply.Shell})
	} else if reply.Tool != "" {
		useTool("mcp__"+domain.MCPServer+"__"+reply.Tool, reply.args())
	}
	send("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	send("message_stop", object{})
}

func (r Reply) args() object {
	if r.Args == nil {
		return object{}
	}
	return r.Args
}
