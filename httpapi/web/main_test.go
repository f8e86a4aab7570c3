package web_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/store"
)

const password = "test-admin-password-4c1d"

func TestMain(m *testing.M) {
	defer closeChromium()
	apptest.Main(m)
}

func start(tb testing.TB) *apptest.Sark {
	return apptest.Start(tb, apptest.Settings{"ADMIN_PASSWORD": password})
}

func profilesFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "profiles.toml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func at(action, id string) string { return "/thread" + action + "?id=" + url.QueryEscape(id) }

// write adds messages to a thread's transcript without running anything.
func write(tb testing.TB, s *apptest.Sark, id string, messages ...domain.Message) {
	require.NoError(tb, s.App.Service.Store.InTx(tb.Context(), func(ctx context.Context, tx *store.Tx) error {
		t, err := tx.LockOrCreate(ctx, id, domain.NewState(time.Now()))
		if err != nil {
			return err
		}
		for _, m := range messages {
			t.Add(m, time.Now())
		}
		return tx.Save(ctx, t)
	}))
}

func agentSays(text string) domain.Message {
	return domain.Message{Kind: domain.AgentMessage, Text: text}
}

func watchLink(t *testing.T, s *apptest.Sark, id string) string {
	response, err := s.Client.WatchWithResponse(t.Context(), id)
	require.NoError(t, err)
	require.NotNil(t, response.JSON200, "%s", response.Body)
	path, ours := strings.CutPrefix(response.JSON200.Url, s.URL)
	require.True(t, ours, response.JSON200.Url)
	return path
}

// A visitor is a browser with no script, which follows no redirect.
type visitor struct {
	tb          testing.TB
	url, cookie string
}

type answer struct {
	Status int
	Header http.Header
	Body   string
}

func signedIn(tb testing.TB, s *apptest.Sark) visitor {
	v := visitor{tb: tb, url: s.URL}
	reply := v.post("/sign-in", url.Values{"password": {s.Settings["ADMIN_PASSWORD"]}})
	require.Equal(tb, http.StatusSeeOther, reply.Status, reply.Body)
	v.cookie, _, _ = strings.Cut(reply.Header.Get("Set-Cookie"), ";")
	return v
}

func (v visitor) get(path string) answer { return v.do(http.MethodGet, path, "") }

func (v visitor) post(path string, form url.Values, headers ...string) answer {
	return v.do(http.MethodPost, path, form.Encode(), headers...)
}

func (v visitor) do(method, path, body string, headers ...string) answer {
	ctx, cancel := context.WithTimeout(v.tb.Context(), apptest.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, v.url+path, strings.NewReader(body))
	require.NoError(v.tb, err)
	request.Close = true
	headers = append([]string{"Accept", "text/html", "Content-Type", "application/x-www-form-urlencoded", "Cookie", v.cookie}, headers...)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(v.tb, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	require.NoError(v.tb, err)
	return answer{response.StatusCode, response.Header, string(raw)}
}
