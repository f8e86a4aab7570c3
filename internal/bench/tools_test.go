package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
)

type object = map[string]any

var tools = []operation{
	{"list", onBoat, func(w *world) sampler {
		a := w.agent(busy)
		return func() time.Duration { return timed(func() { a.send("tools/list", object{}) }) }
	}},
	{"post", onBoat, tool(busy, domain.ToolPost, object{"text": hello})},
	{"post-100KB", onBoat, tool(busy, domain.ToolPost, object{"text": strings.Repeat("word ", 20_000)})},
	{"update", onBoat, func(w *world) sampler {
		a := w.agent(busy)
		posted := domain.MessageTS(w.claims(busy).Thread, a.post(object{"text": hello}))
		return func() time.Duration { return a.use(domain.ToolUpdate, object{"ts": posted, "text": fresh("edit-")}) }
	}},
	{"react", onBoat, onThread(func(w *world, id string) time.Duration {
		w.Ask(id, quick)
		return w.agent(id).use(domain.ToolReact, object{"name": "tada"})
	})},
	{"upload-1KB", onBoat, tool(busy, domain.ToolUpload, object{"filename": "a.txt", "content": strings.Repeat("a", 1<<10)})},
	{"upload-path-1KB", everywhere, uploadByPath(1 << 10)},
	{"upload-path-4MB", everywhere, uploadByPath(4 << 20)},
	{"get-thread", onBoat, tool("old-1", domain.ToolThread, object{})},
	{"get-thread-200-of-10k", onBoat, tool(long, domain.ToolThread, object{"limit": 200})},
}

func tool(id, name string, args object) func(*world) sampler {
	return func(w *world) sampler {
		a := w.agent(id)
		return func() time.Duration { return a.use(name, args) }
	}
}

func uploadByPath(size int) func(*world) sampler {
	return func(w *world) sampler {
		id := fresh("thread-")
		w.Ask(id, quick)
		return tool(id, domain.ToolUpload, w.makeFile(id, size))(w)
	}
}

// makeFile puts a file in a thread's sandbox, and returns the arguments that upload it.
func (w *world) makeFile(id string, size int) object {
	if box := w.boat.Box(w.Thread(id).BoxId); box != nil {
		require.NoError(w.b, os.WriteFile(filepath.Join(box.Home, "file"), make([]byte, size), 0o600))
	} else {
		w.Ask(id, fmt.Sprintf("head -c %d /dev/zero >file", size))
	}
	return object{"filename": "file", "path": "file"}
}

// upload adds a file to the busy thread, and returns its seq.
func (w *world) upload(size int) int64 {
	w.agent(busy).use(domain.ToolUpload, w.makeFile(busy, size))
	return w.lastSeq(busy)
}

// question has a thread's agent offer choices, and returns the message's seq.
func (w *world) question(id string) int64 {
	return w.agent(id).post(object{"text": "Which one?", "choices": []string{quick, "neither"}})
}

// An agent calls /mcp with a token for one thread.
type agent struct {
	w         *world
	id, token string
}

func (w *world) claims(id string) domain.Claims {
	c := domain.Claims{IssuedAt: time.Now()}
	require.NoError(w.b, w.db.QueryRow(w.b.Context(), `SELECT key, epoch FROM threads WHERE id = $1 AND NOT deleted`, id).Scan(&c.Thread, &c.Epoch))
	return c
}

func (w *world) agent(id string) agent {
	return agent{w, id, domain.Signer(w.Settings["MCP_TOKEN_SECRET"]).Sign(w.claims(id))}
}

func (a agent) send(method string, params object) {
	body, err := json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	require.NoError(a.w.b, err)
	reply := a.w.call(http.MethodPost, "/mcp", string(body),
		"Authorization", "Bearer "+a.token, "Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2025-06-18")
	require.Contains(a.w.b, reply, `"result":`)
	require.NotContains(a.w.b, reply, `"isError":true`)
}

func (a agent) use(tool string, args object) time.Duration {
	return timed(func() { a.send("tools/call", object{"name": tool, "arguments": args}) })
}

// post returns the new message's seq.
func (a agent) post(args object) int64 {
	a.use(domain.ToolPost, args)
	return a.w.lastSeq(a.id)
}
