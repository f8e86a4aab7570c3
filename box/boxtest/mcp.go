package boxtest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sark/sark/domain"
)

// MCP is an MCP server with the one tool slack_post_message, which records what it is given.
type MCP struct {
	http.Handler
	mu    sync.Mutex
	posts []Posted
}

// Posted is one call of slack_post_message.
type Posted struct {
	Token, Text string
}

type postArgs struct {
	Text string `json:"text"`
}

// NewMCP returns a server with the transport and size limit of sark's own.
func NewMCP() *MCP {
	m := &MCP{}
	server := mcp.NewServer(&mcp.Implementation{Name: domain.MCPServer, Version: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: domain.ToolPost, Description: "Post to the thread."}, m.post)
	m.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: 1 << 20, DisableLocalhostProtection: true,
	})
	return m
}

func (m *MCP) post(_ context.Context, req *mcp.CallToolRequest, args postArgs) (*mcp.CallToolResult, any, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	token := strings.TrimPrefix(req.Extra.Header.Get("Authorization"), "Bearer ")
	m.posts = append(m.posts, Posted{Token: token, Text: args.Text})
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "posted"}}}, nil, nil
}

// Posts returns the posts so far that contain text, oldest first.
func (m *MCP) Posts(text string) []Posted {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.posts), func(p Posted) bool { return !strings.Contains(p.Text, text) })
}
