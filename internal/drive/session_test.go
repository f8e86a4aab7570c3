package drive_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/drive"
)

// converse talks to a server that loses its first receipt, and ends each stream after one of events.
// cmd/sark has the tests against the real service, which cannot be made to break at these points.
func converse(t *testing.T, events ...string) (out string, keys []string, err error) {
	t.Helper()
	seen := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/api/threads/t/prompt":
			if seen <- r.Header.Get("Idempotency-Key"); len(seen) == 1 {
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, `{"seq":1,"turn":2}`)
		case "/api/threads/t/stream":
			w.Header().Set("Content-Type", "text/event-stream")
			for i, event := range events {
				if r.Header.Get("Last-Event-ID") == fmt.Sprint(i+1) {
					kind, data, _ := strings.Cut(event, " ")
					fmt.Fprintf(w, "id: %d\nevent: %s\ndata: %s\n\n", i+2, kind, data)
				}
			}
			fmt.Fprint(w, "id: 99\nevent: message\ndata: {\"cut sho")
		default:
			fmt.Fprint(w, `{"exists":true}`)
		}
	}))
	var replies, progress strings.Builder
	session := &drive.Session{Thread: "t", Screen: &drive.Screen{Out: &replies, Err: &progress}}
	session.Locate = func(context.Context) (drive.Endpoint, error) {
		return drive.Endpoint{URL: server.URL, Local: true}, nil
	}
	_, err = session.Converse(t.Context(), client.Prompt{Text: "hi"})
	server.Close()
	close(seen)
	for key := range seen {
		keys = append(keys, key)
	}
	return replies.String(), keys, err
}

func TestEachReplyIsShownOnceAcrossBrokenStreams(t *testing.T) {
	t.Parallel()
	out, keys, err := converse(t,
		`message {"seq":2,"kind":"agent","turn":1,"text":"for an earlier turn"}`,
		`turn {"number":1,"status":"failed"}`,
		`message {"seq":4,"kind":"agent","turn":2,"text":"one"}`,
		`message {"seq":4,"kind":"agent","turn":2,"text":"one"}`,
		`message {"seq":4,"kind":"agent","turn":2,"text":"edited"}`,
		`message {"seq":7,"kind":"agent","turn":2,"file":{"name":"a.txt","size":3,"url":"/f/7"}}`,
		`turn {"number":2,"status":"finished"}`)
	require.NoError(t, err)
	require.Equal(t, "one\nedited\n[file a.txt, 3 bytes: /f/7]\n", out)
	require.NotEmpty(t, keys[0])
	require.Equal(t, []string{keys[0], keys[0]}, keys)
}

func TestAnArchiveThatWasRefusedFailsAtOnce(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"ok":true,"phase":"idle","boxState":"running","lastError":"Boat could not save the sandbox."}`)
	}))
	defer server.Close()
	session := &drive.Session{Thread: "t", Locate: func(context.Context) (drive.Endpoint, error) { return drive.Endpoint{URL: server.URL}, nil }}
	require.ErrorContains(t, session.Archive(t.Context()), "could not save")
}

func TestAMessageClearedFromTheQueueFails(t *testing.T) {
	t.Parallel()
	_, _, err := converse(t, `message {"seq":1,"kind":"user","dropped":true}`)
	require.ErrorContains(t, err, "cleared from the queue")
}
