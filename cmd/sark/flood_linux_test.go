package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/pgtest"
	"github.com/sark/sark/internal/proctest"
	"github.com/sark/sark/internal/slacktest"
)

const (
	memoryCap = 768 << 20
	// A flood could not be held under the cap.
	floodBytes = 2 * memoryCap
)

// filler repeats its byte for ever.
type filler byte

func (f filler) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(f)}, len(p))), nil
}

func flood(start string) io.Reader {
	return io.MultiReader(strings.NewReader(start), io.LimitReader(filler('a'), floodBytes))
}

// A capped is a `sark serve` that the kernel holds to memoryCap.
type capped struct {
	*proctest.Process
	t *testing.T
}

func serveCapped(t *testing.T, settings apptest.Settings) capped {
	t.Helper()
	settings["DATABASE_URL"] = pgtest.URL(t)
	c := capped{proctest.Start(t, filepath.Join(scratch, "sark"), settings), t}
	require.NoError(t, unix.Prlimit(c.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	return c
}

// stop requires that the process kept under the cap, and still exits in good order.
func (c capped) stop() {
	c.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID()))
	require.NoError(c.t, err)
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	require.NotNil(c.t, peak, "it has died")
	kib, err := strconv.Atoi(string(peak[1]))
	require.NoError(c.t, err)
	c.t.Logf("the peak was %d MiB", kib>>10)
	require.Less(c.t, kib<<10, memoryCap)
	c.Stop()
}

// dial is for raw requests. An HTTP client that is cut off while it sends may not report the answer.
func (c capped) dial() net.Conn {
	c.t.Helper()
	conn, err := net.Dial("tcp", c.Settings["LISTEN_ADDR"])
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// status sends as much of a request as sark will take, and returns the status of its answer.
func (c capped) status(request io.Reader) int {
	c.t.Helper()
	conn := c.dial()
	defer conn.Close()
	go func() { _, _ = io.Copy(conn, request) }()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(c.t, err)
	_ = response.Body.Close()
	return response.StatusCode
}

func post(path string, headers ...string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: sark\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n"
}

func length(n int) string { return fmt.Sprint("Content-Length: ", n) }

// unsigned has the form of Slack's signature, which anyone can give.
func unsigned() string {
	return fmt.Sprintf("X-Slack-Request-Timestamp: %d\r\nX-Slack-Signature: v0=%064d", time.Now().Unix(), 0)
}

const form = "Content-Type: application/x-www-form-urlencoded"

func withSlack(url string) apptest.Settings {
	return apptest.Settings{
		"SLACK_API_URL": url, "SLACK_BOT_TOKEN": slacktest.BotToken, "SLACK_SIGNING_SECRET": slacktest.SigningSecret,
		"ALLOWED_USERS": "U0ANN", "ADMIN_PASSWORD": "correct horse battery",
	}
}

// onBoat has an agent that answers "hello".
func onBoat(t *testing.T, more apptest.Settings) apptest.Settings {
	return apptest.OnBoat(boattest.New(t, boattest.Options{Agent: func(run *boattest.Run) { _ = run.Post("hello") }}), more)
}

func TestFloodsAtThePortAreRefused(t *testing.T) {
	t.Parallel()
	c := serveCapped(t, onBoat(t, withSlack(slacktest.New(t).APIURL())))
	api := "Authorization: Bearer " + apptest.APIToken
	for _, door := range []struct {
		path, header string
		want         int
	}{
		{path: "/api/threads/a/prompt", header: api},
		{path: "/api/threads/a/fork", header: api},
		{path: "/api/prune", header: api},
		{path: "/slack/events", header: unsigned()},
		{path: "/slack/interactive", header: unsigned()},
		{path: "/mcp", header: api, want: http.StatusUnauthorized},
		{path: "/sign-in", header: form, want: http.StatusUnauthorized},
	} {
		want := cmp.Or(door.want, http.StatusRequestEntityTooLarge)
		require.Equal(t, want, c.status(flood(post(door.path, door.header, length(floodBytes)))), door.path)
		chunk := fmt.Sprintf("%x\r\n", floodBytes)
		require.Equal(t, want, c.status(flood(post(door.path, door.header, "Transfer-Encoding: chunked")+chunk)), door.path)
	}
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, c.status(flood("GET /")))
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, c.status(flood("GET /health HTTP/1.1\r\nCookie: ")))
	status, _ := c.Do("POST", "/api/threads/a/prompt", `{"text":"a","metadata":`+strings.Repeat("[", 400_000)+strings.Repeat("]", 400_000)+"}")
	require.Equal(t, http.StatusBadRequest, status)

	require.Equal(t, "hello", c.Ask("a", "hi"))
	c.stop()
}

// Each of these requests is within its limit, needs no credential, and never sends its last byte.
func TestStrangersCannotFillTheMemoryTogether(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t)
	slack.AddUser(slacktest.User{ID: "U0ANN", Name: "Ann"})
	c := serveCapped(t, onBoat(t, withSlack(slack.APIURL())))
	var conns []net.Conn
	for _, door := range []struct {
		path, header string
		size         int
	}{{"/slack/events", unsigned(), 4 << 20}, {"/sign-in", form, 1 << 20}} {
		request := []byte(post(door.path, door.header, length(door.size)) + strings.Repeat("a", door.size-1))
		for range memoryCap / door.size {
			conn := c.dial()
			conns = append(conns, conn)
			require.NoError(t, conn.SetWriteDeadline(time.Now().Add(pause)))
			_, _ = conn.Write(request) // sark may leave it unread.
		}
	}

	slack.DeliverTo(c.URL)
	thread := slack.Thread("C0OPS")
	thread.Ask("U0ANN", "hi")
	c.Await("the answer", func() bool { return len(thread.Showing("hello")) > 0 })
	for _, conn := range conns {
		require.NoError(t, conn.Close())
	}
	c.stop()
}

// flooding stands before a double, and answers the first request whose path has this ending with a flood.
func flooding(t *testing.T, double, ending string) (address string, sent *atomic.Int64) {
	t.Helper()
	target, err := url.Parse(double)
	require.NoError(t, err)
	proxy, sent := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host}), new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, ending) || !sent.CompareAndSwap(0, 1) {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		n, _ := io.Copy(w, flood(`{"ok":true,"text":"`))
		sent.Store(n)
	}))
	t.Cleanup(server.Close)
	return server.URL + target.Path, sent
}

func TestFloodsFromSlackAndBoatAreCutOff(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t)
	slack.AddUser(slacktest.User{ID: "U0ANN", Name: "Ann"})
	slackURL, fromSlack := flooding(t, slack.APIURL(), "chat.postMessage")
	settings := onBoat(t, withSlack(slackURL))
	boatURL, fromBoat := flooding(t, settings["BOX_BASE_URL"], "/prompt")
	settings["BOX_BASE_URL"] = boatURL
	c := serveCapped(t, settings)

	slack.DeliverTo(c.URL)
	thread := slack.Thread("C0OPS")
	thread.Ask("U0ANN", "hi")
	c.Await("the answer", func() bool { return len(thread.Showing("hello")) > 0 && fromSlack.Load() > 1 && fromBoat.Load() > 1 })
	require.Less(t, max(fromSlack.Load(), fromBoat.Load()), int64(memoryCap))
	c.stop()
}

func TestFloodsFromASandboxAreRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	profiles := filepath.Join(u.home, "profiles.toml")
	require.NoError(t, os.WriteFile(profiles, []byte("[profiles.default]\negress = []\n"), 0o600))
	c := serveCapped(t, apptest.Settings{"BOX_BACKEND": "bwrap", "BOX_PROVIDER": "shell", "SARK_DATA_DIR": u.data, "PROFILES_FILE": profiles})

	zeros := fmt.Sprintf("head -c %d /dev/zero", floodBytes)
	require.Contains(t, c.Ask("a", zeros), "bytes left out")
	const call = `curl -s "$SLACK_MCP_URL" -H 'Content-Type: application/json' `
	require.Contains(t, c.Ask("a", zeros+" | "+call+"-X POST -T - -w 'status %{http_code}'; true"), "status 413")
	upload := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slack_upload_file","arguments":{"filename":"a","path":"/tmp/a"}}}`
	require.Contains(t, c.Ask("a", fmt.Sprintf("truncate -s %d /tmp/a; %s -d '%s'", floodBytes, call, upload)), "the limit is 33554432")
	require.Contains(t, c.Ask("a", "echo alive"), "alive")
	c.stop()
}

func TestHugeSettingsFilesAreRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t, apiToken, tokenSecret, "BOX_BACKEND=bwrap", "BOX_PROVIDER=shell", "DATABASE_URL="+pgtest.URL(t))
	huge := filepath.Join(u.home, "huge")
	require.NoError(t, os.WriteFile(huge, nil, 0o600))
	require.NoError(t, os.Truncate(huge, floodBytes))
	for _, p := range []*process{
		u.run(1, "serve", "--env-file", huge),
		u.with("PROFILES_FILE="+huge).run(1, "serve"),
		u.with("GITHUB_APP_ID=1", "GITHUB_APP_KEY_FILE="+huge).run(1, "serve"),
	} {
		p.prints("over 1 MiB")
	}
}
