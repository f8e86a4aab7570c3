package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
)

func TestAPINeedsItsToken(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	for _, header := range []string{"", "Bearer", "Bearer wrong", "Basic " + apptest.APIToken, apptest.APIToken} {
		for _, path := range []string{"/api/threads", "/api/threads/t/stream", "/api/nothing", "/%61pi/threads"} {
			status, _ := s.Do("GET", path, "", "Authorization", header)
			require.Equal(t, http.StatusUnauthorized, status, "%s with %q", path, header)
		}
	}
	s.Settings["API_TOKEN"] = ""
	s.Restart()
	status, reply := s.Do("GET", "/api/threads/t", "")
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Contains(t, reply, "API_TOKEN")
}

func TestBadRequestsGetAClearRefusalAndLeaveNothing(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	const prompt = "/api/threads/t/prompt"
	nested := func(depth int) string {
		return `{"text":"x","metadata":` + strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth+1)
	}
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"POST", prompt, `{"text":" \n\u0000\u200b"}`, 400, "blank"},
		{"POST", prompt, `{}`, 400, "text"},
		{"POST", prompt, ``, 400, "body"},
		{"POST", prompt, `{"text":"` + strings.Repeat("é", 16001) + `"}`, 413, "16000"},
		{"POST", prompt, `{"text":"` + strings.Repeat("x", 2<<20) + `"}`, 413, "large"},
		{"POST", prompt, `{"text":"x"`, 400, "JSON"},
		{"POST", prompt, "{\"text\":\"caf\xe9\"}", 400, "UTF-8"},
		{"POST", prompt, `{"text":7}`, 400, "text"},
		{"POST", prompt, `[]`, 400, "object"},
		{"POST", prompt, `{"text":"x","channel":"C1"}`, 422, "channel"},
		{"POST", prompt, `{"text":"x","metadata":[1]}`, 422, "metadata"},
		{"POST", prompt, nested(17), 400, "16 deep"},
		{"POST", prompt, nested(100_000), 400, "depth"},
		{"POST", prompt, `{"text":"x","metadata":{"a":"` + strings.Repeat("x", 20_000) + `"}}`, 413, "metadata"},
		{"POST", prompt, `{"text":"x","user":"` + strings.Repeat("x", 100_000) + `"}`, 422, "user"},
		{"POST", prompt, `{"text":"x","transport":"slack"}`, 400, "slack.channel"},
		{"POST", prompt, `{"text":"x","slack":{"channel":"C1","threadTs":"1.2"}}`, 400, "SLACK_BOT_TOKEN"},
		{"POST", prompt, `{"text":"x","effort":"high"}`, 400, "effort"},
		{"POST", "/api/threads/a%00b/prompt", `{"text":"x"}`, 400, "NUL"},
		{"GET", "/api/threads/%FF", "", 400, "UTF-8"},
		{"GET", "/api/threads/" + strings.Repeat("x", 513) + "/stream", "", 400, "512"},
		{"POST", "/api/threads//prompt", `{"text":"x"}`, 400, "empty"},
		{"POST", "/api/threads/a/b/prompt", `{"text":"x"}`, 404, "percent-encoded"},
		{"PUT", "/api/threads/t", "", 405, "method"},
		{"GET", "/api/threads/t/messages?after=x", "", 422, "after"},
		{"GET", "/api/threads/t/turns?after=99999999999", "", 422, "after"},
		{"GET", "/api/threads?prefix=%00", "", 400, "NUL"},
		{"GET", "/api/threads?cursor=9223372036854775807-1", "", 400, "cursor"},
		{"GET", "/api/threads/t/files/1", "", 404, "no such"},
		{"POST", "/api/threads/t/rerun", "", 404, "no such"},
		{"POST", "/api/threads/t/fork", `{"threadId":"a\u0000"}`, 400, "NUL"},
	} {
		status, reply := s.Do(c.method, c.path, c.body)
		require.Equal(t, c.says == "blank", strings.Contains(reply, "blank"), reply)
		var problem client.ErrorModel
		require.NoError(t, json.Unmarshal([]byte(reply), &problem), reply)
		require.Equal(t, c.status, status, "%.80s %.80s: %s", c.path, c.body, reply)
		require.EqualValues(t, status, problem.Status)
		require.Contains(t, problem.Detail, c.says, "%.80s %.80s", c.path, c.body)
		require.Less(t, len(reply), 2000)
	}
	_, reply := s.Do("GET", "/api/threads", "")
	require.JSONEq(t, `{"threads":[],"pageInfo":{"nextCursor":null,"hasMore":false}}`, reply)
}

func TestOddIDsAreDistinctThreads(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	ids := []string{"a", "A", "a ", "a/b", "a%2Fb", "/", ".", "..", "_", "T1:C2:171.000200", "é", "e\u0301", "$(x)'\"\n", "?#", strings.Repeat("x", 512)}
	for _, id := range ids {
		status, reply := s.Do("POST", "/api/threads/"+url.PathEscape(id)+"/prompt", `{"text":"printf %s \"$SLACK_THREAD_ID\" | od -An -tx1 -v | tr -d ' \\n'"}`)
		require.Equal(t, http.StatusAccepted, status, "%q: %s", id, reply)
	}
	for _, id := range ids {
		s.Await("an answer in "+id, func() bool {
			_, reply := s.Do("GET", "/api/threads/"+url.PathEscape(id)+"/messages?kind=agent", "")
			return strings.Contains(reply, fmt.Sprintf(`\n%x\n`, id)) && strings.Contains(reply, `"count":1`)
		})
	}
}

func TestOddTextIsStoredSafely(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	const metadata = `{"z":"\u0000\ud800","a":12345678901234567890}`
	status, reply := s.Do("POST", "/api/threads/t/prompt",
		"\ufeff{\r\n\"text\":\"echo a\\u0000b\\ud800\",\"user\":\"\\u0000\",\"userName\":null,\"metadata\":"+metadata+"}\r\n",
		"Content-Type", "application/x-www-form-urlencoded")
	require.Equal(t, http.StatusAccepted, status, reply)
	s.Ended("t", 1)
	require.Equal(t, []string{fenced("a\uFFFDb\uFFFD")}, s.Said("t", client.MessageKindAgent, 1))
	_, reply = s.Do("GET", "/api/threads/t/messages", "")
	require.Contains(t, reply, metadata)

	longest := ": " + strings.Repeat("😀", 16000-2)
	require.Equal(t, "_No output._", s.Ask("t", longest))
}

func TestIdempotencyKeyStoresOneMessage(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	var posts sync.WaitGroup
	replies := make([]string, 10)
	for i := range replies {
		posts.Go(func() {
			_, replies[i] = s.Do("POST", "/api/threads/t/prompt", `{"text":"echo once"}`, "Idempotency-Key", "k")
		})
	}
	posts.Wait()
	require.Equal(t, 9, strings.Count(strings.Join(replies, ""), `"duplicate":true`))
	s.Idle("t")
	require.Equal(t, []string{fenced("once")}, s.Said("t", client.MessageKindAgent, 0))

	status, _ := s.Do("POST", "/api/threads/t/prompt", `{"text":"echo other"}`, "Idempotency-Key", "k")
	require.Equal(t, http.StatusConflict, status)
}

func TestThreadsAreListedInPages(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	for _, id := range []string{"x1", "y%", "x2", "x3", "x1"} {
		s.Ask(id, "true")
	}
	s.Say("busy", "sleep 1000")
	s.Running("busy")
	list := func(params client.ListThreadsParams) (ids []string) {
		for params.Limit = 2; ; {
			response, err := s.Client.ListThreadsWithResponse(t.Context(), &params)
			require.NoError(t, err)
			for _, thread := range response.JSON200.Threads {
				ids = append(ids, thread.ThreadId)
			}
			if params.Cursor = response.JSON200.PageInfo.NextCursor; params.Cursor == "" {
				return ids
			}
		}
	}
	require.Equal(t, []string{"busy", "x1", "x3", "x2", "y%"}, list(client.ListThreadsParams{}))
	require.Equal(t, []string{"x1", "x3", "x2"}, list(client.ListThreadsParams{Prefix: "x", Phase: "idle"}))
	require.Equal(t, []string{"busy"}, list(client.ListThreadsParams{Phase: "running"}))
	require.Empty(t, list(client.ListThreadsParams{Prefix: "%"}))
	require.Empty(t, list(client.ListThreadsParams{Transport: "slack"}))
}

func TestStreamResumesWithNothingMissedOrRepeated(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Settings{"MCP_CALLS_PER_MINUTE": "1000"})
	s.Say("t", "until [ -e go ]; do sleep 0.02; done")
	box := s.Running("t").BoxId
	agent := agentOf(t, s, "t")
	for i := range 120 {
		agent.mustCall("slack_post_message", args{"text": fmt.Sprint(i)})
	}
	var texts []string
	var last int64
	for ended := false; !ended; {
		read := 0
		for update, err := range s.Client.Follow(t.Context(), "t", last) {
			require.NoError(t, err)
			require.Greater(t, update.ID, last)
			last = update.ID
			if m := update.Message; m != nil && m.Kind == client.MessageKindAgent {
				if texts = append(texts, m.Text); m.Text == "119" {
					agent.mustCall("slack_update_message", args{"ts": m.Ts, "text": "edited"})
					touchInBox(t, s, box, "go")
				}
			}
			read++
			if ended = update.Turn != nil && update.Turn.EndedAt != 0; ended || read == 70 {
				break
			}
		}
	}
	require.Len(t, texts, 122)
	require.Equal(t, []string{"69", "119", "edited", "_No output._"}, append(texts[69:70:70], texts[119:]...))
}
