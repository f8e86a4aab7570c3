package chaos

import (
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

// The calls that the test needs to know by name.
const (
	opCreate = "Boat POST /sandboxes"
	opResume = "Boat POST /sandboxes/*/resume"
	opMarker = opEvents + " (marker)"
	opPrompt = "Boat POST /sandboxes/*/prompt"
	opEvents = "Boat GET /sandboxes/*/events"
	// opCatalog takes no key, so its sender is unknown.
	opCatalog = "Boat GET /provider-models"
	opPost    = "Slack chat.postMessage"
	opAnswer  = opPost + " (answer)"
	opStatus  = opPost + " (status)"
	opEvent   = "an event from Slack"
	opEcho    = "an echo from Slack"
	opTool    = "a tool call from the agent"
)

// A wire carries the replicas' calls to Boat and Slack, and is the load balancer for the calls to them.
type wire struct {
	lab    *lab
	client *http.Client
	// trace has a line for each call. The test flag -artifacts keeps it.
	trace *log.Logger

	mu      sync.Mutex
	meddler func(*call)
	// sends are the prompts and posts that took effect.
	sends []*call
	// flying are those that have left, with the time at which each will show once it has landed.
	flying map[*call]time.Time
}

// meddle hands every call from now on to m. With nil they pass untouched.
func (w *wire) meddle(m func(*call)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.meddler = m
}

// connect starts the wire, and returns the settings that put a replica on it.
func (w *wire) connect() apptest.Settings {
	l := w.lab
	file, err := os.Create(filepath.Join(l.t.ArtifactDir(), "wire.log"))
	require.NoError(l.t, err)
	l.t.Cleanup(func() { _ = file.Close() })
	w.trace = log.New(file, "", log.Ltime|log.Lmicroseconds|log.LUTC)
	w.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 10 * time.Second}}
	l.t.Cleanup(w.client.CloseIdleConnections)
	boat, slack := strings.TrimSuffix(l.boat.URL, "/api/v1"), l.slack.URL
	boatURL := w.listen(func(c *call) bool { return c.outward(boat, boattest.APIKey, boatOp(c)) })
	// The double makes its links to files from this, so that they are on the wire too.
	l.slack.URL = w.listen(func(c *call) bool { return c.outward(slack, slacktest.BotToken, slackOp(c)) })
	front := w.listen((*call).inward)
	l.slack.DeliverTo(front)
	return apptest.Settings{"BOX_BASE_URL": boatURL + "/api/v1", "SLACK_API_URL": l.slack.APIURL(), "PUBLIC_URL": front}
}

func (w *wire) listen(route func(*call) bool) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		c := &call{wire: w, request: r, body: body, arrived: time.Now()}
		if err == nil && route(c) {
			if meddler := locked(&w.mu, func() func(*call) { return w.meddler }); meddler != nil {
				meddler(c)
			} else {
				c.pass()
			}
		}
		if w.trace.Println(c); !c.heard {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(out.Header(), c.header)
		out.WriteHeader(c.status)
		_, _ = out.Write(c.reply)
	}))
	w.lab.t.Cleanup(server.Close)
	return server.URL
}

var (
	keyPattern = regexp.MustCompile(`replica-\d+-life-\d+-`)
	idPattern  = regexp.MustCompile(`bx_\w+|[0-9a-f-]{36}`)
)

// outward finds the sender by its key, and puts the double's own key in its place.
func (c *call) outward(target, key, op string) bool {
	if c.op, c.target = op, target; op == opCatalog {
		return true
	}
	var number int
	given := keyPattern.Find(append([]byte(c.request.Header.Get("Authorization")), c.body...))
	if _, err := fmt.Sscanf(string(given), keyFormat, &number, &c.life); err != nil {
		c.wire.lab.t.Errorf("%s came with no replica's key", op)
		return false
	}
	c.request.Header.Set("Authorization", "Bearer "+key)
	c.replica = c.wire.lab.replicas[number]
	return true
}

// inward picks a replica that passed its last health check. It may have frozen since.
func (c *call) inward() bool {
	switch c.op = opEvent; {
	case c.request.URL.Path == "/mcp":
		c.op = opTool
	case c.has(`"user":"` + slacktest.BotUser):
		c.op = opEcho
	}
	for _, n := range rand.Perm(replicaCount) {
		if r := c.wire.lab.replicas[n]; r.serving() {
			c.replica, c.life, c.target = r, r.current(), r.process.URL
			return true
		}
	}
	return false
}

func boatOp(c *call) string {
	path := strings.TrimPrefix(strings.TrimPrefix(c.request.URL.Path, "/api"), "/v1")
	op := "Boat " + c.request.Method + " " + idPattern.ReplaceAllString(path, "*")
	switch {
	case c.has(".sark/attachments") && c.request.Method == http.MethodPut:
		return op + " (attachment)"
	case strings.Contains(c.request.URL.RawQuery, uploadName):
		return op + " (upload)"
	case c.request.URL.Query().Get("type") == "prompt":
		return opMarker
	}
	return op
}

func slackOp(c *call) string {
	kind, method, _ := strings.Cut(c.request.URL.Path[1:], "/")
	switch op := "Slack " + method; {
	case kind == "files":
		return "Slack download"
	case kind == "upload":
		return "Slack upload"
	case c.has("sark_status"):
		return op + " (status)"
	case op == opPost && c.has("answer-"):
		return opAnswer
	case op == opPost && !c.has("thread_ts"):
		return op + " (fork)"
	default:
		return op
	}
}

// fly notes that a send has left, and returns the function that notes its landing.
func (w *wire) fly(c *call) (landed func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	left := time.Now()
	w.flying[c] = time.Time{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.flying[c] = time.Now().Add(lag); time.Since(left) < lag {
			delete(w.flying, c)
		}
	}
}

// caughtUp is false while a send whose caller has gone is yet to show. Searches wait for it, or a machine
// that starves the doubles would stretch their lag past the 1.5 s that sark allows for it.
func (w *wire) caughtUp() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c, shows := range w.flying {
		if c.request.Context().Err() != nil && (shows.IsZero() || time.Now().Before(shows)) {
			return false
		}
	}
	return true
}
