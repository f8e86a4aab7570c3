package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

var (
	privateReads = []string{"/", at("", "t"), at("/live", "t"), at("/file", "t"), at("/text", "t") + "&seq=1", "/river/", "/river/api/jobs"}
	privateActs  = []string{
		"/threads", at("/prompt", "t"), at("/choose", "t"), at("/stop", "t"), at("/rerun", "t"), at("/fork", "t"), at("/archive", "t"), at("/watch", "t"),
		"/river/api/jobs/cancel",
	}
	filled = url.Values{"nonce": {"1"}, "text": {"true"}}
)

func TestNothingButASignInOpensThePages(t *testing.T) {
	t.Parallel()
	s := start(t)
	write(t, s, "t", agentSays("private"))
	_, pass, _ := strings.Cut(watchLink(t, s, "t"), "=")
	for _, cookie := range []string{"", "sark_sign_in=", "sark_sign_in=" + pass, "sark_sign_in=" + password} {
		v := visitor{t, s.URL, cookie}
		for _, path := range privateReads {
			require.Equal(t, "/sign-in?next="+url.QueryEscape(path), v.get(path).Header.Get("Location"))
			require.Equal(t, http.StatusUnauthorized, v.do(http.MethodGet, path, "", "Accept", "*/*", "Authorization", "Bearer "+apptest.APIToken).Status, path)
		}
		for _, path := range privateActs {
			require.Equal(t, http.StatusUnauthorized, v.post(path, filled).Status, path)
		}
	}
	require.Equal(t, http.StatusUnauthorized, signedIn(t, s).get("/api/threads").Status, "a sign-in is no API token")
}

func TestWithNoPasswordThePagesSayThatTheyAreOff(t *testing.T) {
	t.Parallel()
	v := visitor{tb: t, url: apptest.Start(t, nil).URL}
	for _, path := range append([]string{"/sign-in"}, privateReads...) {
		reply := v.get(path)
		require.Equal(t, http.StatusServiceUnavailable, reply.Status, path)
		require.Contains(t, reply.Body, "ADMIN_PASSWORD is not set")
	}
	for _, path := range append([]string{"/sign-in"}, privateActs...) {
		require.Equal(t, http.StatusServiceUnavailable, v.post(path, url.Values{"password": {""}}).Status, path)
	}
}

func TestOtherSitesCannotAct(t *testing.T) {
	t.Parallel()
	s := start(t)
	write(t, s, "t", agentSays("private"))
	v := signedIn(t, s)
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}} {
		for _, path := range append([]string{"/sign-in", "/sign-out"}, privateActs...) {
			require.Equal(t, http.StatusForbidden, v.post(path, filled, header...).Status, "%s %s", path, header)
		}
		require.Equal(t, http.StatusForbidden, v.do(http.MethodPut, "/river/api/queues/steps/pause", "", header...).Status)
	}
	require.Equal(t, http.StatusSeeOther, v.post(at("/prompt", "t"), filled, "Origin", s.URL).Status)
}

func TestASignInHoldsOnAllReplicasUntilItEnds(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t, apptest.OnBoat(boattest.New(t, boattest.Options{}), apptest.Settings{"ADMIN_PASSWORD": password}))
	second := first.Replica()
	onSecond := func(v visitor) int { return visitor{t, second.URL, v.cookie}.get("/").Status }
	leaver, stayer := signedIn(t, first), signedIn(t, first)
	require.Equal(t, http.StatusOK, onSecond(leaver))
	leaver.post("/sign-out", nil)
	require.Equal(t, http.StatusSeeOther, onSecond(leaver), "a copy of the cookie is void too")
	require.Equal(t, http.StatusOK, onSecond(stayer))

	second.Settings["ADMIN_PASSWORD"] = "another-" + password
	second.Restart()
	require.Equal(t, http.StatusSeeOther, onSecond(stayer))

	late := signedIn(t, second)
	_, err := second.App.Service.Store.Pool().Exec(t.Context(), "UPDATE sign_ins SET expires_at = expires_at - interval '7 days'")
	require.NoError(t, err)
	require.Equal(t, http.StatusSeeOther, onSecond(late))
}

func TestSignIn(t *testing.T) {
	t.Parallel()
	v, right := visitor{tb: t, url: start(t).URL}, url.Values{"password": {password}}
	for next, want := range map[string]string{
		at("", "a b"): at("", "a b"), "/river/jobs?state=running": "/river/jobs?state=running", "/?phase=idle": "/?phase=idle",
		"": "/", "//sark.test": "/", `/\sark.test`: "/", "/\t/sark.test": "/", "http://sark.test/": "/", "/river/..//sark.test": "/",
	} {
		require.Equal(t, want, v.post("/sign-in?next="+url.QueryEscape(next), right).Header.Get("Location"), next)
	}
	require.Contains(t, v.post("/sign-in", right).Header.Get("Set-Cookie"), "HttpOnly; SameSite=Lax")
	require.Contains(t, v.post("/sign-in", right, "Origin", "https://sark.test", "Sec-Fetch-Site", "same-origin").Header.Get("Set-Cookie"), "Secure")

	var statuses []int
	for range 100 {
		reply := v.post("/sign-in", url.Values{"password": {password + "x"}})
		require.Empty(t, reply.Header.Get("Set-Cookie"))
		statuses = append(statuses, reply.Status)
	}
	require.Equal(t, http.StatusUnauthorized, statuses[0])
	require.Contains(t, statuses, http.StatusTooManyRequests)
}

func TestAPassGrantsNothingElse(t *testing.T) {
	t.Parallel()
	s := start(t)
	write(t, s, "t", agentSays("shared"))
	write(t, s, "other", agentSays("private"))
	v, link := visitor{tb: t, url: s.URL}, watchLink(t, s, "t")
	_, pass, _ := strings.Cut(link, "=")

	page := v.get(link + "&id=other")
	require.Contains(t, page.Body, "shared")
	require.NotContains(t, page.Body, "private")
	require.Equal(t, "no-referrer", page.Header.Get("Referrer-Policy"))
	require.Equal(t, "shared", v.get("/watch/text?seq=1&id=other&pass="+pass).Body)
	require.Equal(t, http.StatusNotFound, v.get(link[:len(link)-1]).Status)
	require.Equal(t, http.StatusUnauthorized, v.post(at("/prompt", "t")+"&pass="+pass, filled).Status)
	require.Equal(t, http.StatusNotFound, v.post("/watch/prompt?pass="+pass, filled).Status)
	for _, path := range []string{"/api/threads/t/interrupt", "/mcp"} {
		require.Equal(t, http.StatusUnauthorized, v.post(path, nil, "Authorization", "Bearer "+pass).Status)
	}
}
