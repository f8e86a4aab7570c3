// Package mcp serves the five tools through which an agent answers. None names a destination: the
// caller's token fixes the thread.
package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// Limits on one request, so that a sandbox cannot use the endpoint as an amplifier.
const (
	maxBodyBytes = 1 << 20
	maxBatch     = 32
	bodyTimeout  = 30 * time.Second
)

type handler struct {
	service *jobs.Service
	log     *slog.Logger
	server  http.Handler

	served, uploads room
	shares          shares
}

// New returns the MCP endpoint. It keeps no sessions, so any replica can serve any call.
func New(service *jobs.Service, version string, log *slog.Logger) http.Handler {
	h := &handler{service: service, log: log, served: make(room, maxServed), uploads: make(room, maxUploads)}
	h.shares.inUse = map[[2]int64]*share{}
	server := sdk.NewServer(&sdk.Implementation{Name: "sark", Version: version}, &sdk.ServerOptions{
		Instructions: "These tools reach the one chat thread that this sandbox belongs to. Answer with " + domain.ToolPost + ".",
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	h.addTools(server)
	h.server = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxBodyBytes,
		// The token guards the route. This guard would only refuse a proxy on the same host.
		DisableLocalhostProtection: true,
	})
	return h
}

const endedWaiting = "The request ended before its turn came. Try again."

// serve answers a request whose token has a good signature.
func (h *handler) serve(w http.ResponseWriter, r *http.Request) {
	gate := gateOf(r.Context())
	leave, err := gate.share.requests.enter(r.Context())
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, endedWaiting)
		return
	}
	defer leave()
	body, err := readBody(w, r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "A request can have at most 1 MiB. Upload a large file by its path.")
		return
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "The request's body could not be read.")
		return
	}
	leaveServed, err := h.served.enter(r.Context())
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, endedWaiting)
		return
	}
	defer leaveServed()
	gate.leave = leaveServed
	// Every reply is plain JSON, so a script need not also offer to take a stream.
	r.Header.Set("Accept", "application/json, text/event-stream")
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		h.serveBatch(w, r, body)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	h.server.ServeHTTP(w, r)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBodyBytes {
		return nil, &http.MaxBytesError{Limit: maxBodyBytes}
	}
	// The server's own deadline ran while the request waited. This one too ends with the body.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	return io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
}

// invalidRequest is JSON-RPC's code for a request that cannot be served.
const invalidRequest = -32600

func rpcError(id json.RawMessage, message string) []byte {
	reply, _ := json.Marshal(map[string]any{ //nolint:errchkjson // id was decoded from JSON.
		"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": invalidRequest, "message": message},
	})
	return reply
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(rpcError(nil, message))
}

// serveBatch runs a batch's calls one after another, so that posts keep their order. The SDK would run
// any number of them at once.
func (h *handler) serveBatch(w http.ResponseWriter, r *http.Request, body []byte) {
	var calls []json.RawMessage
	if err := json.Unmarshal(body, &calls); err != nil || len(calls) == 0 {
		refuse(w, http.StatusBadRequest, "The body is not a JSON-RPC request or batch.")
		return
	} else if len(calls) > maxBatch {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("A batch can have at most %d calls.", maxBatch))
		return
	}
	var replies [][]byte
	for _, call := range calls {
		var head struct{ ID json.RawMessage }
		if err := json.Unmarshal(call, &head); err != nil {
			replies = append(replies, rpcError(nil, "Each call in a batch must be an object."))
			continue
		}
		reply := &recorder{header: http.Header{}}
		r.Body = io.NopCloser(bytes.NewReader(call))
		h.server.ServeHTTP(reply, r)
		switch {
		case head.ID == nil:
		case json.Valid(reply.Bytes()):
			replies = append(replies, reply.Bytes())
		default:
			replies = append(replies, rpcError(head.ID, domain.Line(reply.String(), 200)))
		}
	}
	if len(replies) == 0 {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, "[%s]", bytes.Join(replies, []byte(",")))
}

// A recorder keeps the reply to one call of a batch.
type recorder struct {
	bytes.Buffer
	header http.Header
}

func (r *recorder) Header() http.Header { return r.header }
func (r *recorder) WriteHeader(int)     {}
