package slack

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/slacktest"
)

func setup(t *testing.T) (*slacktest.Server, *Client) {
	t.Helper()
	t.Parallel()
	server := slacktest.New(t)
	client := NewClient(Config{BotToken: slacktest.BotToken, APIURL: server.APIURL(), Allowlist: domain.Allowlist{Channels: []string{"C1"}}})
	return server, client
}

func TestErrorsAreClassified(t *testing.T) {
	server, client := setup(t)
	for i, c := range []struct {
		fault slacktest.Fault
		want  domain.Code
	}{
		{slacktest.Fault{Status: http.StatusTooManyRequests}, domain.Unavailable},
		{slacktest.Fault{Code: "ratelimited"}, domain.Unavailable},
		{slacktest.Fault{Code: "service_unavailable"}, domain.Unavailable},
		{slacktest.Fault{Status: http.StatusBadGateway}, domain.Unsure},
		{slacktest.Fault{Code: "fatal_error"}, domain.Unsure},
		{slacktest.Fault{LoseReply: true}, domain.Unsure},
		{slacktest.Fault{Code: "invalid_blocks"}, domain.Invalid},
		{slacktest.Fault{Code: "message_not_found"}, domain.NotFound},
		{slacktest.Fault{Code: "restricted_action_thread_locked"}, domain.Permanent},
		{slacktest.Fault{Code: "token_revoked"}, domain.Unauthorized},
	} {
		lift := server.Inject(c.fault)
		_, err := client.Send(t.Context(), domain.Place{Channel: fmt.Sprint("C", i)}, domain.Post{Text: "hi"})
		require.Equal(t, c.want, domain.CodeOf(err), "%+v", c.fault)
		lift()
	}
}

func TestARateLimitHoldsOnlyItsOwnChannel(t *testing.T) {
	server, client := setup(t)
	server.Inject(slacktest.Fault{Times: 1, Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
	for range 3 {
		_, err := client.Send(t.Context(), domain.Place{Channel: "C1"}, domain.Post{Text: "hi"})
		require.Greater(t, domain.Classify(err).RetryAfter, 50*time.Minute)
	}
	_, err := client.Send(t.Context(), domain.Place{Channel: "C2"}, domain.Post{Text: "hi"})
	require.NoError(t, err)
	require.Len(t, server.Calls(), 2)
}

func TestAnAnswerOutranksAStatusUnderARateLimit(t *testing.T) {
	server, client := setup(t)
	status, answer := domain.Post{Status: &domain.StatusView{}}, domain.Post{Text: "hi"}
	send := func(channel string, post domain.Post) error {
		_, err := client.Send(t.Context(), domain.Place{Channel: channel}, post)
		return err
	}
	server.Inject(slacktest.Fault{Times: 2, Status: http.StatusTooManyRequests, RetryAfter: time.Hour})
	require.Error(t, send("C1", status))
	require.Error(t, send("C2", answer))
	require.NoError(t, send("C1", answer))
	require.Error(t, send("C2", status))
}

func TestHistoryHasTheFirstAndTheNewestInEitherPagingOrder(t *testing.T) {
	server, client := setup(t)
	server.AddUser(slacktest.User{ID: "U0OUT", Team: "T0OTHER"})
	thread := server.Thread("C1")
	for i := range 2500 {
		thread.Write(slacktest.Message{User: "U0ANN", Text: fmt.Sprint("m", i)})
	}
	thread.Write(slacktest.Message{User: "U0OUT", Text: "from outside"})
	trigger := thread.Write(slacktest.Message{User: "U0ANN", Text: "trigger"})
	for _, newestFirst := range []bool{false, true} {
		server.Set(func(o *slacktest.Options) { o.NewestFirst = newestFirst })
		history, err := client.History(t.Context(), domain.Place{Channel: "C1", ThreadTS: thread.TS}, trigger.TS)
		require.NoError(t, err)
		require.Len(t, history, domain.MaxHistoryMessages-1)
		require.Equal(t, []string{"m0", "m2402", "m2499"}, []string{history[0].Text, history[1].Text, history[98].Text})
	}
}

func TestDownload(t *testing.T) {
	server, client := setup(t)
	elsewhere := slacktest.New(t)
	page := []byte("<!DOCTYPE html><p>a real page")
	for name, c := range map[string]struct {
		file slacktest.File
		want domain.Code
	}{
		"a page that is the file":      {slacktest.File{Content: page, Type: "text/plain"}, ""},
		"a stub":                       {slacktest.File{Content: page, Stub: true}, ""},
		"the sign-in page":             {slacktest.File{Content: []byte("log"), SignIn: true}, domain.Unauthorized},
		"the sign-in page, for a page": {slacktest.File{Content: page, Type: "text/html", SignIn: true}, domain.Unauthorized},
		"a redirect to it":             {slacktest.File{Content: page, Redirect: true}, domain.Unauthorized},
		"kept elsewhere":               {slacktest.File{External: elsewhere.URL + "/files/F1/x"}, domain.NotFound},
		"too large":                    {slacktest.File{Content: make([]byte, domain.MaxFileBytes+1)}, domain.TooLarge},
	} {
		c.file.Name = "file"
		raw, err := json.Marshal(server.Events(server.Thread("D1").Write(slacktest.Message{Files: []*slacktest.File{&c.file}}))[0])
		require.NoError(t, err)
		var m message
		require.NoError(t, decode(raw, &m))
		content, err := client.Download(t.Context(), client.attachment(t.Context(), m.Files[0]).Source)
		require.Equal(t, c.want, domain.CodeOf(err), name)
		require.True(t, err != nil || string(content) == string(page), name)
	}
	require.Empty(t, elsewhere.Calls())
}

func TestCheck(t *testing.T) {
	server, client := setup(t)
	failures := func(config Config) (failed []string) {
		for _, finding := range NewClient(config).Check(t.Context()) {
			if !finding.OK {
				require.NotEmpty(t, finding.Remedy)
				failed = append(failed, finding.Subject+": "+finding.Detail)
			}
		}
		return failed
	}
	config := client.config
	config.AppToken = slacktest.AppToken
	require.Empty(t, failures(config))

	server.Set(func(o *slacktest.Options) { o.MissingScopes = []string{"files:read"} })
	config.AppToken, config.Allowlist = "xapp-wrong", domain.Allowlist{}
	failed := failures(config)
	require.Len(t, failed, 3)
	require.Equal(t, "Slack scopes: missing files:read", failed[0])
	require.Contains(t, failed[1], "invalid_auth")

	config.BotToken = "xoxb-wrong"
	require.Len(t, failures(config), 1)
}

func TestManifest(t *testing.T) {
	t.Parallel()
	socket, signed := string(Manifest("sark", "")), string(Manifest(`a "bot"`, "https://sark.test/"))
	require.Contains(t, socket, `"socket_mode_enabled": true`)
	require.Contains(t, socket, `"messages_tab_read_only_enabled": false`)
	require.NotContains(t, socket, "request_url")
	require.True(t, json.Valid([]byte(signed)))
	require.Contains(t, signed, `"https://sark.test/slack/events"`)
	require.Contains(t, signed, `"https://sark.test/slack/interactive"`)
}
