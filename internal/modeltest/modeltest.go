// Package modeltest is a scripted model on loopback. It speaks Anthropic's Messages API and OpenAI's
// Responses API well enough for the real Claude Code and Codex.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the only API key that a Server takes.
const Key = "dummy-model-key-for-tests"

// The token counts that each reply reports. InputTokens leaves out CachedTokens.
const (
	InputTokens  = 1000
	CachedTokens = 200
	OutputTokens = 50
)

// A Request is one call for inference.
type Request struct {
	Model, Effort string
	// Prompt is the text of the user's side of the newest turn, with whatever the agent added.
	Prompt string
	// Results are those of the tool calls made so far in that turn.
	Results []string
	// Body is the whole request, with the earlier turns.
	Body   string
	Header http.Header
}

// A Reply is the model's next move. With neither Shell nor Tool, it ends the turn.
type Reply struct {
	Text string
	// Shell is a command for the agent's own shell tool.
	Shell string
	// Tool is one of sark's MCP tools, by its bare name.
	Tool string
	Args map[string]any
	// Status, if set, refuses the request, with Text as the reason.
	Status int
	// Hold, if set, stalls the stream after its first event until it is closed or the caller hangs up.
	Hold <-chan struct{}
}

// A Script decides each reply. It may be called concurrently.
type Script func(Request) Reply

// Turns is a Script. In a turn whose prompt contains a key, it gives that key's replies in order, and
// then "Done.". If the prompt has several keys, the one that stands last in it counts.
func Turns(turns map[string][]Reply) Script {
	return func(r Request) Reply {
		var replies []Reply
		last := -1
		for key, candidate := range turns {
			if at := strings.LastIndex(r.Prompt, key); at > last {
				last, replies = at, candidate
			}
		}
		if len(r.Results) < len(replies) {
			return replies[len(r.Results)]
		}
		return Reply{Text: "Done."}
	}
}

// A Server is a running model.
type Server struct {
	// AnthropicURL and OpenAIURL are the values for ANTHROPIC_BASE_URL and OPENAI_BASE_URL.
	AnthropicURL, OpenAIURL string

	script   Script
	mu       sync.Mutex
	requests []Request
}

// A dialect is one vendor's API.
type dialect struct {
	key   func(http.Header) string
	parse func(body []byte) (Request, error)
	// stream sends a reply. id is unique to it.
	stream func(send sender, id string, request Request, reply Reply)
}

type object = map[string]any

// A sender writes one server-sent event.
type sender func(kind string, data object)

// New starts a server that stops with the test.
func New(t testing.TB, script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.handler(anthropic))
	mux.Handle("POST /v1/responses", s.handler(openAI))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.AnthropicURL, s.OpenAIURL = server.URL, server.URL+"/v1"
	return s
}

// Requests returns the requests so far that had the right key, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) handler(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if key := d.key(r.Header); key != Key {
			refuse(w, http.StatusUnauthorized, "Incorrect API key provided: "+key)
			return
		}
		request, err := d.parse(body)
		if err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		request.Body, request.Header = string(body), r.Header
		s.mu.Lock()
		s.requests = append(s.requests, request)
		id := fmt.Sprintf("%06d", len(s.requests))
		s.mu.Unlock()

		reply := s.script(request)
		if reply.Status != 0 {
			refuse(w, reply.Status, reply.Text)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		d.stream(func(kind string, data object) {
			data["type"] = kind
			_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(data))
			_ = http.NewResponseController(w).Flush()
			if reply.Hold != nil {
				select {
				case <-reply.Hold:
				case <-r.Context().Done():
				}
			}
		}, id, request, reply)
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": message}}))
}

func encode(value any) string {
	content, _ := json.Marshal(value)
	return string(content)
}

// content is a message's or a result's content, which both APIs allow to be a string or a list.
type content []block

type block struct {
	Type, Text string
	Content    content
}

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var parts []string
	for _, block := range c {
		parts = append(parts, block.Text)
	}
	return strings.Join(parts, "\n")
}
