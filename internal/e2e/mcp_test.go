package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
)

type args = map[string]any

// A caller uses MCP as a thread's agent does.
type caller struct {
	t      *testing.T
	s      *apptest.Sark
	claims domain.Claims
	token  string
}

func agentOf(t *testing.T, s *apptest.Sark, id string) *caller {
	t.Helper()
	thread, err := s.App.Service.Thread(t.Context(), id)
	require.NoError(t, err)
	claims := domain.Claims{Thread: thread.Key, Epoch: thread.Epoch, IssuedAt: time.Now()}
	return &caller{t: t, s: s, claims: claims, token: domain.Signer(apptest.TokenSecret).Sign(claims)}
}

func (c *caller) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+c.token)
	return http.DefaultTransport.RoundTrip(r)
}

func (c *caller) send(body string) (int, string) {
	return c.s.Do("POST", "/mcp", body, "Authorization", "Bearer "+c.token)
}

func toolCall(id int, tool string, arguments args) string {
	body, _ := json.Marshal(args{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": args{"name": tool, "arguments": arguments}})
	return string(body)
}

func (c *caller) call(tool string, arguments args) (text string, failed bool) {
	c.t.Helper()
	status, body := c.send(toolCall(1, tool, arguments))
	require.Equal(c.t, http.StatusOK, status, body)
	var reply struct{ Result sdk.CallToolResult }
	require.NoError(c.t, json.Unmarshal([]byte(body), &reply))
	require.Len(c.t, reply.Result.Content, 1, body)
	return reply.Result.Content[0].(*sdk.TextContent).Text, reply.Result.IsError
}

// mustCall returns the ts in the result, if there is one.
func (c *caller) mustCall(tool string, arguments args) string {
	c.t.Helper()
	text, failed := c.call(tool, arguments)
	require.False(c.t, failed, text)
	var result struct{ TS string }
	require.NoError(c.t, json.Unmarshal([]byte(text), &result))
	return result.TS
}

func (c *caller) mustRefuse(tool string, arguments args, says string) {
	c.t.Helper()
	text, failed := c.call(tool, arguments)
	require.True(c.t, failed, "%s %v: %s", tool, arguments, text)
	require.Contains(c.t, text, says)
}

func TestMCPHasFiveToolsAndNoneNamesADestination(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Ask("t", "true")
	transport := &sdk.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: &http.Client{Transport: agentOf(t, s, "t")}}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	defer session.Close()

	list, err := session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	got := map[string][]string{}
	for _, tool := range list.Tools {
		for name := range tool.InputSchema.(args)["properties"].(args) {
			got[tool.Name] = append(got[tool.Name], name)
		}
	}
	require.Len(t, got, 5)
	for name, want := range map[string]string{
		"slack_post_message": "text broadcast choices", "slack_update_message": "ts text", "slack_add_reaction": "name",
		"slack_upload_file": "filename content path encoding title initial_comment", "slack_get_thread": "limit",
	} {
		require.ElementsMatch(t, strings.Fields(want), got[name], name)
	}
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "slack_post_message", Arguments: args{"text": "hello"}})
	require.NoError(t, err)
	require.False(t, result.IsError)
	require.Contains(t, s.Said("t", client.MessageKindAgent, 0), "hello")
}

func TestToolsReachOnlyTheirOwnThread(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Ask("mine", "true")
	s.Ask("theirs", "true")
	mine, theirs := agentOf(t, s, "mine"), agentOf(t, s, "theirs")
	foreign, own := theirs.mustCall("slack_post_message", args{"text": "private"}), mine.mustCall("slack_post_message", args{"text": "draft\x00"})

	mine.mustCall("slack_update_message", args{"ts": own, "text": "final " + mine.token})
	mine.mustCall("slack_add_reaction", args{"name": ":Tada:"})
	for _, ts := range []string{foreign, s.Messages("mine")[0].Ts, "", "1.999999", "x"} {
		mine.mustRefuse("slack_update_message", args{"ts": ts, "text": "rewritten"}, "not a message that this thread's agent posted")
	}
	mine.mustRefuse("slack_post_message", args{"text": "x", "channel": "C1"}, "channel")
	mine.mustRefuse("slack_post_message", args{"text": " "}, "blank")
	mine.mustRefuse("slack_add_reaction", args{"name": "<!here>"}, "name")

	thread, _ := mine.call("slack_get_thread", args{"limit": 1})
	require.Contains(t, thread, `"text":"final [redacted]"`)
	require.Equal(t, 1, strings.Count(thread, `"ts"`))
	require.Equal(t, []string{"tada"}, s.Messages("mine")[0].Reactions)
	require.Contains(t, s.Said("theirs", client.MessageKindAgent, 0), "private")
}

func TestOnlyALiveTokenWorks(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	s.Ask("t", "true")
	live := agentOf(t, s, "t")
	refused := func(token, says string) {
		t.Helper()
		post := toolCall(1, "slack_post_message", args{"text": "intruder"})
		for _, body := range []string{
			`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, `{"jsonrpc":"2.0","method":"notifications/initialized"}`,
			post, "[" + post + "]", toolCall(1, "slack_get_thread", nil), "not JSON",
		} {
			status, reply := (&caller{s: s, token: token}).send(body)
			require.Equal(t, http.StatusUnauthorized, status, "%s: %s", body, reply)
			require.True(t, json.Valid([]byte(reply)), reply)
			require.Contains(t, reply, says)
		}
		require.NotContains(t, s.Said("t", client.MessageKindAgent, 0), "intruder")
	}
	old := live.claims
	old.IssuedAt = old.IssuedAt.Add(-13 * time.Hour)
	refused(domain.Signer(apptest.TokenSecret).Sign(old), "expired")
	refused(domain.Signer("another secret").Sign(live.claims), "not a token")
	refused(apptest.APIToken, "not a token")
	refused("", "not a token")

	s.Do("POST", "/api/threads/t/fork", `{"threadId":"fork"}`)
	s.Ask("fork", "true")
	refused(live.token, "no longer")
	live = agentOf(t, s, "t")
	s.Do("DELETE", "/api/threads/t", "")
	s.Ask("t", "true")
	refused(live.token, "no longer")

	s.Settings["MCP_TOKEN_SECRET"] = "a-new-secret-3c9f1e7a5b2d4860a1f3e5c7"
	s.Restart()
	require.False(t, s.Thread("t").McpRegistered)
	s.Ask("t", "true")
	for _, m := range s.Messages("t") {
		require.False(t, m.Recovered, "the agent could not post with its new token")
	}
}

func TestMCPLimits(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Settings{"MCP_CALLS_PER_MINUTE": "40"})
	s.Ask("t", "true")
	s.Ask("other", "true")
	agent := agentOf(t, s, "t")
	var calls, want []string
	for i := range 33 {
		calls, want = append(calls, toolCall(i, "slack_post_message", args{"text": fmt.Sprint(i)})), append(want, fmt.Sprint(i))
	}
	status, _ := agent.send("[" + strings.Join(calls, ",") + "]")
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	status, reply := agent.send("[" + strings.Join(calls[:32], ",") + "]")
	require.Equal(t, http.StatusOK, status)
	var replies []struct{ ID int }
	require.NoError(t, json.Unmarshal([]byte(reply), &replies))
	require.Len(t, replies, 32)
	require.Equal(t, want[:32], s.Said("t", client.MessageKindAgent, 0)[1:])

	big := toolCall(1, "slack_post_message", args{"text": strings.Repeat("x", 1<<20)})
	for _, body := range []io.Reader{strings.NewReader(big), io.MultiReader(strings.NewReader(big))} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/mcp", body)
		require.NoError(t, err)
		response, err := agent.RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
	}
	for _, body := range []string{"", "{", "[]", "\x00\xff", strings.Repeat("[", 100_000), `{"jsonrpc":"2.0","id":1,"method":"nothing"}`} {
		status, reply := agent.send(body)
		require.True(t, status == http.StatusBadRequest || strings.Contains(reply, `"error"`), "%.20q: %d %s", body, status, reply)
	}

	s.Await("the rate limit", func() bool {
		text, failed := agent.call("slack_get_thread", args{})
		return failed && strings.Contains(text, "40 tool calls a minute")
	})
	agentOf(t, s, "other").mustCall("slack_post_message", args{"text": "unaffected"})
}

func TestUploadsArriveIntactAndStayInTheSandbox(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	hostFile := t.TempDir() + "/host-secret"
	require.NoError(t, os.WriteFile(hostFile, []byte("secret"), 0o644))
	s.Ask("t", "truncate -s 33M huge; ln -s "+hostFile+" link; ln -s ../../token up; mkfifo pipe; echo "+apptest.APIToken+" > keys")
	content := make([]byte, 20<<20)
	_, _ = rand.Read(content)
	require.NoError(t, os.WriteFile(inBox(s, s.Thread("t").BoxId, "big.bin"), content, 0o644))

	agent := agentOf(t, s, "t")
	agent.mustCall("slack_upload_file", args{"filename": "../bïg \"1\".bin", "path": "/work/big.bin", "initial_comment": "Here."})
	agent.mustCall("slack_upload_file", args{"filename": "small", "content": "AP8K", "encoding": "base64"})
	for path, says := range map[string]string{"huge": "", "link": "", "up": "", "pipe": "", hostFile: "", "../../token": "", "a\x00": "", "keys": "secret"} {
		text, failed := agent.call("slack_upload_file", args{"filename": "f", "path": path})
		require.True(t, failed, path)
		require.Contains(t, text, says)
		require.NotContains(t, text, "inside sark", path)
	}
	agent.mustRefuse("slack_upload_file", args{"filename": "f"}, "either")
	agent.mustRefuse("slack_upload_file", args{"filename": "f", "content": "?", "encoding": "base64"}, "base64")

	var files []client.File
	for _, m := range s.Messages("t") {
		if m.File.Name != "" {
			files = append(files, m.File)
		}
	}
	require.Len(t, files, 2)
	require.Equal(t, `bïg "1".bin`, files[0].Name)
	for i, want := range [][]byte{content, {0, 0xff, '\n'}} {
		_, got := s.Do("GET", files[i].Url, "")
		require.True(t, bytes.Equal(want, []byte(got)))
		require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(want)), files[i].Sha256)
	}
}
