package github

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/githubtest"
)

var shop = domain.Repository{Owner: "acme", Name: "shop"}

func asApp(t *testing.T) (*githubtest.Server, Config) {
	hub := githubtest.New(t)
	hub.Commit(shop.String(), map[string]string{"a": "a"})
	key, err := os.ReadFile(hub.AppSettings()["GITHUB_APP_KEY_FILE"])
	require.NoError(t, err)
	return hub, Config{URL: hub.URL, AppID: githubtest.AppID, AppKey: key}
}

func TestATokenIsKeptUntilItNearsItsEnd(t *testing.T) {
	t.Parallel()
	hub, config := asApp(t)
	c, err := New(config)
	require.NoError(t, err)
	minted := func() int {
		f := c.Check(t.Context(), shop)
		require.True(t, f.OK, "%+v", f)
		return hub.Requests("access_tokens")
	}
	age := func(by time.Duration) {
		known, _ := c.tokens.byScope.Load(scope{shop, true})
		old := known.(token)
		old.mintedAt, old.ExpiresAt = old.mintedAt.Add(-by), old.ExpiresAt.Add(-by)
		c.tokens.byScope.Store(scope{shop, true}, old)
	}
	hub.DelayTokens(1)
	require.Equal(t, 1, minted(), "a new token is waited for, and not replaced")
	hub.DelayTokens(0)
	age(45 * time.Minute)
	require.Equal(t, 1, minted())
	age(10 * time.Minute)
	require.Equal(t, 2, minted())
	age(time.Minute)
	hub.ExpireTokens()
	require.Equal(t, 3, minted())
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	_, config := asApp(t)
	key := string(config.AppKey)
	for _, saved := range []string{"\uFEFF" + strings.ReplaceAll(key, "\n", "\r\n"), "\n" + strings.TrimSpace(key)} {
		config.AppKey = []byte(saved)
		c, err := New(config)
		require.NoError(t, err)
		require.True(t, c.Check(t.Context(), shop).OK)
	}
	config.AppKey = []byte(strings.ReplaceAll(key, "\n", `\n`))
	_, err := New(config)
	require.ErrorContains(t, err, "must be the .pem file")
}

func TestWhereTheAPIIs(t *testing.T) {
	t.Parallel()
	for site, api := range map[string]string{
		"https://github.com": "https://api.github.com", "https://acme.ghe.com": "https://api.acme.ghe.com",
		"https://git.example.com": "https://git.example.com/api/v3",
	} {
		c, err := New(Config{URL: site})
		require.NoError(t, err)
		require.Equal(t, api, c.api)
	}
}

func TestRefusalsAreExplained(t *testing.T) {
	t.Parallel()
	for _, r := range []struct {
		status              int
		header, value, want string
	}{
		{301, "Location", "/acme/other.git", "has moved"},
		{401, "Www-Authenticate", "Basic", "must check GITHUB_APP_ID"},
		{403, "X-Ratelimit-Remaining", "0", "limiting"},
		{403, "X-Ratelimit-Remaining", "9", "write access"},
		{403, "Message", "You have exceeded a secondary rate limit.", "limiting sark's requests. Try again in 1 min."},
		{429, "Retry-After", "121", "limiting sark's requests. Try again in 3 min."},
		{400, "Server", "GitHub", "status 400"},
		{502, "Server", "GitHub", "no answer"},
	} {
		hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(r.header, r.value)
			http.Error(w, "You sent dummy-token. "+w.Header().Get("Message"), r.status)
		}))
		t.Cleanup(hub.Close)
		c, err := New(Config{URL: hub.URL, Token: "dummy-token"})
		require.NoError(t, err)
		f := c.Check(t.Context(), shop)
		require.Contains(t, f.Remedy, r.want)
		require.NotContains(t, f.Detail+f.Remedy, "dummy-token")
	}
}
