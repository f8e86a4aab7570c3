package boattest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Bash runs a command in the box as a tool call, and returns its output.
func (r *Run) Bash(command string) (output string, err error) {
	err = r.Tool("Bash", object{"command": command}, func() error {
		stdout, stderr, err := r.Box.bash(r.ctx, command)
		output = stdout + stderr
		return err
	})
	return output, err
}

// Post calls slack_post_message.
func (r *Run) Post(text string) error {
	_, err := r.Call("slack_post_message", object{"text": text})
	return err
}

// Call uses a tool of the MCP server that is registered in the box as "slack", and returns the result's text.
func (r *Run) Call(tool string, args map[string]any) (text string, err error) {
	s := r.Box.server
	err = r.Tool("mcp__slack__"+tool, args, func() error {
		if read(s, func() bool { return s.options.Offline }) {
			return errors.New("the MCP server cannot be reached")
		}
		text, err = r.Box.MCP().Call(tool, args)
		return err
	})
	return text, err
}

// A Registration is how a box's agent reaches sark. It is empty if the agent's settings lack the server,
// or do not allow its tools.
type Registration struct {
	URL, Token string
	server     *Server
}

// MCP reads the registration from Claude Code's settings, or else from Codex's.
func (x *Box) MCP() Registration {
	load := func(name string, decode func([]byte, any) error, into any) {
		text, _ := os.ReadFile(filepath.Join(x.Home, name))
		_ = decode(text, into) // an agent with unreadable settings has no servers
	}
	type server struct {
		URL      string
		Headers  map[string]string `toml:"http_headers"`
		Approval string            `toml:"default_tools_approval_mode"`
	}
	var settings struct {
		MCPServers  map[string]server `toml:"mcp_servers"`
		Permissions struct{ Allow []string }
	}
	load(".claude.json", json.Unmarshal, &settings)
	load(".claude/settings.json", json.Unmarshal, &settings)
	if !slices.Contains(settings.Permissions.Allow, "mcp__slack") {
		settings.MCPServers = nil
		if load(".codex/config.toml", toml.Unmarshal, &settings); settings.MCPServers["slack"].Approval != "approve" {
			return Registration{server: x.server}
		}
	}
	slack := settings.MCPServers["slack"]
	return Registration{URL: slack.URL, Token: strings.TrimPrefix(slack.Headers["Authorization"], "Bearer "), server: x.server}
}

// Call uses a tool once, outside any run and its events.
func (reg Registration) Call(tool string, args map[string]any) (text string, err error) {
	body, err := json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": tool, "arguments": args}})
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(reg.server.ctx, http.MethodPost, reg.URL, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + reg.Token}, "Mcp-Protocol-Version": {"2025-06-18"},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	response, err := reg.server.client.Do(req)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	var answer struct {
		Result *struct {
			IsError bool
			Content []struct{ Text string }
		}
	}
	if err != nil || json.Unmarshal(body, &answer) != nil || answer.Result == nil || answer.Result.IsError {
		return "", fmt.Errorf("%s answered %d: %.500s", tool, response.StatusCode, body)
	}
	for _, part := range answer.Result.Content {
		text += part.Text
	}
	return text, nil
}
