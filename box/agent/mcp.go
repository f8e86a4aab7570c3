package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/sark/sark/domain"
)

// maxMCPBytes is past what the MCP server takes, so that the refusal is the server's own.
const maxMCPBytes = 2 * domain.MaxPostBytes

const unsureAdvice = "sark restarted during this call, which may or may not have taken effect. " +
	"Look with " + domain.ToolThread + " before you repeat it."

// mcpTransport dials for each call, so that a cut connection always means a cut call.
var mcpTransport = &http.Transport{
	DisableKeepAlives: true,
	DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dialService(ctx, GatewaySocket)
	},
}

type rpcRequest struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  struct {
		Name      string         `json:"name"`
		Arguments map[string]any `json:"arguments"`
	} `json:"params"`
}

// relayMCP holds a request while the service is away. If the service dies with the request in hand, the
// request is repeated only when that can do no harm.
func relayMCP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxMCPBytes))
	if err != nil {
		return
	}
	var call rpcRequest
	single := json.Unmarshal(body, &call) == nil
	harmless := len(body) == 0 || single && (call.Method != "tools/call" || call.Params.Name == domain.ToolThread)

	for r.Context().Err() == nil {
		reply, err := askMCP(r.Context(), r.Method, r.Header, body)
		switch {
		case err == nil:
			maps.Copy(w.Header(), reply.header)
			w.WriteHeader(reply.status)
			_, _ = w.Write(reply.body)
		case len(body) > domain.MaxPostBytes:
			// The server hung up on the rest of the body before we could read its refusal.
			http.Error(w, "The request is too large.", http.StatusRequestEntityTooLarge)
		case harmless:
			time.Sleep(maxRedialWait)
			continue
		case single:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string]any{"jsonrpc": "2.0", "id": call.ID, "result": map[string]any{
				"isError": true, "content": []any{map[string]any{"type": "text", "text": unsureAdvice}},
			}})
		default:
			http.Error(w, unsureAdvice, http.StatusConflict)
		}
		return
	}
}

// An mcpReply has arrived in full.
type mcpReply struct {
	status int
	header http.Header
	body   []byte
}

func askMCP(ctx context.Context, method string, header http.Header, body []byte) (mcpReply, error) {
	req, err := http.NewRequestWithContext(ctx, method, mcpURL, bytes.NewReader(body))
	if err != nil {
		return mcpReply{}, err
	}
	req.Header = header
	reply, err := mcpTransport.RoundTrip(req)
	if err != nil {
		return mcpReply{}, err
	}
	content, err := io.ReadAll(reply.Body)
	return mcpReply{status: reply.StatusCode, header: reply.Header, body: content}, errors.Join(err, reply.Body.Close())
}

// callTool calls one of sark's tools, once, and reports whether it surely worked.
func callTool(ctx context.Context, tool string, args map[string]any) bool {
	call := rpcRequest{JSONRPC: "2.0", ID: json.RawMessage("1"), Method: "tools/call"}
	call.Params.Name, call.Params.Arguments = tool, args
	body, _ := json.Marshal(call)
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	reply, err := askMCP(ctx, http.MethodPost, header, body)
	var rpc struct {
		Result *struct{ IsError bool }
	}
	return err == nil && json.Unmarshal(reply.body, &rpc) == nil && rpc.Result != nil && !rpc.Result.IsError
}
