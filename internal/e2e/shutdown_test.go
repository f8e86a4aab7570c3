package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/pgtest"
	"github.com/sark/sark/internal/slacktest"
)

var servingAt = regexp.MustCompile(`"url":"(http://[^"]+)"`)

// serveUntilTerminated runs `sark serve` as a process. terminate sends SIGTERM, and returns its log.
func serveUntilTerminated(t *testing.T, settings apptest.Settings) (address *url.URL, terminate func() string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	read := func() string {
		content, _ := os.ReadFile(log.Name())
		return string(content)
	}
	cmd := sarkCommand(t, settings, "serve")
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	require.Eventually(t, func() bool { return servingAt.MatchString(read()) }, apptest.Patience, 5*time.Millisecond)
	address, err = url.Parse(servingAt.FindStringSubmatch(read())[1])
	require.NoError(t, err)
	return address, func() string {
		began := time.Now()
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		err := cmd.Wait()
		require.NoError(t, err, read())
		t.Logf("stopped in %s", time.Since(began))
		return read()
	}
}

// traffic has threads that each send a message, follow the stream to its answer, and send the next. Like
// any careful client, it repeats a call that is cut off.
type traffic struct {
	answered atomic.Int64
	// finish waits for the last answers, and checks that each message was answered once, in order.
	finish func()
}

func startTraffic(t *testing.T, address string, threads int, command string) *traffic {
	t.Helper()
	c, err := client.NewClientWithResponses(address, client.WithToken(apptest.APIToken))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*apptest.Patience)
	var ending atomic.Bool
	var all sync.WaitGroup
	load, sent, heard := &traffic{}, make([][]string, threads), make([][]string, threads)
	for i := range threads {
		all.Go(func() {
			id, after := fmt.Sprint("t", i), int64(0)
			for n := 1; !ending.Load() && ctx.Err() == nil; n++ {
				word := fmt.Sprint("word-", n)
				sent[i] = append(sent[i], word)
				for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					r, err := c.PromptWithResponse(ctx, id, &client.PromptParams{IdempotencyKey: word}, client.Prompt{Text: command + word})
					if err == nil && r.JSON202 != nil {
						break
					}
				}
				for ended := false; !ended && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					for update, err := range c.Follow(ctx, id, after) {
						if err != nil {
							break
						}
						if after = update.ID; update.Message != nil && update.Message.Bot && update.Message.Kind != client.MessageKindStep {
							heard[i] = append(heard[i], strings.Trim(update.Message.Text, "`\n"))
						}
						if ended = update.Turn != nil && update.Turn.EndedAt != 0; ended {
							break
						}
					}
				}
				load.answered.Add(1)
			}
		})
	}
	load.finish = func() {
		defer cancel()
		ending.Store(true)
		all.Wait()
		require.Equal(t, sent, heard)
	}
	return load
}

func (l *traffic) awaitMore(t *testing.T, answers int64) {
	t.Helper()
	goal := l.answered.Load() + answers
	require.Eventually(t, func() bool { return l.answered.Load() >= goal }, apptest.Patience, 5*time.Millisecond)
}

// A balancer shares requests among the replicas that are in rotation.
type balancer struct {
	*httptest.Server
	replicas [2]atomic.Pointer[url.URL]
}

func newBalancer(t *testing.T) *balancer {
	t.Helper()
	b, turn := &balancer{}, atomic.Int64{}
	b.Server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(b.replicas[turn.Add(1)%2].Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(b.Close)
	return b
}

func requireQuiet(t *testing.T, logs []string) {
	t.Helper()
	for _, log := range logs {
		loud := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool {
			return line == "" || strings.Contains(line, `"level":"INFO"`) && !strings.Contains(line, "taking over")
		})
		require.Empty(t, loud, "an orderly stop leaves nothing to warn of or take over")
		require.Contains(t, log, `"msg":"stopped"`)
	}
}

func TestRollingRestartUnderLoadAnswersEachMessageOnce(t *testing.T) {
	const threads = 20
	boat := boattest.New(t, boattest.Options{RoundTrip: 10 * time.Millisecond, BootTime: 100 * time.Millisecond, Agent: func(run *boattest.Run) {
		word := strings.Replace(newMessages.FindStringSubmatch(run.Prompt)[1], "ask", "answer", 1)
		_ = run.Post(word)
		run.Say(word)
	}})
	front, slack := newBalancer(t), slacktest.New(t)
	slack.AddUser(slacktest.User{ID: ann, Name: "Ann"})
	slack.DeliverTo(front.URL)
	settings := apptest.OnBoat(boat, apptest.Settings{
		"SLACK_API_URL": slack.APIURL(), "SLACK_BOT_TOKEN": slacktest.BotToken, "SLACK_SIGNING_SECRET": slacktest.SigningSecret,
		"ALLOWED_USERS": ann, "MAX_ACTIVE_BOXES_PER_USER": "50",
		"DATABASE_URL": pgtest.URL(t), "SARK_DATA_DIR": t.TempDir(), "LISTEN_ADDR": "127.0.0.1:0", "PUBLIC_URL": front.URL,
		"API_TOKEN": apptest.APIToken, "MCP_TOKEN_SECRET": apptest.TokenSecret, "BOX_REQUESTS_PER_MINUTE": "1000000",
	})
	var terminate [2]func() string
	start := func(i int) {
		var address *url.URL
		address, terminate[i] = serveUntilTerminated(t, settings)
		front.replicas[i].Store(address)
	}
	start(0)
	start(1)
	load := startTraffic(t, front.URL, threads, "")
	var logs []string
	var mentions []*slacktest.Thread
	for round := range 4 {
		load.awaitMore(t, 2*threads)
		for range 3 {
			mentions = append(mentions, slack.Thread(fmt.Sprint("C0N", len(mentions))))
			mentions[len(mentions)-1].Ask(ann, "ask-1")
		}
		i := round % 2
		// The balancer learns of it only afterwards, so requests meet the replica as it stops.
		logs = append(logs, terminate[i]())
		front.replicas[i].Store(front.replicas[1-i].Load())
		start(i)
	}
	load.awaitMore(t, threads)
	load.finish()
	for _, thread := range mentions {
		require.Eventually(t, func() bool { return len(thread.Showing("Re-run")) > 0 }, apptest.Patience, 5*time.Millisecond)
		require.Len(t, thread.Showing("answer-1"), 1)
		require.Len(t, thread.Messages(), 3, "the request, one status and the answer")
	}
	require.Len(t, boat.Runs(), int(load.answered.Load())+len(mentions), "no prompt was sent twice")
	require.Len(t, boat.Boxes(), threads+len(mentions))
	requireQuiet(t, append(logs, terminate[0](), terminate[1]()))
}

func TestSIGTERMUnderLoadKeepsSelfHostedRunsAndEndsStreams(t *testing.T) {
	const threads = 6
	s := apptest.Start(t, nil) // It ends the sandboxes after the test.
	s.Stop()
	settings := maps.Clone(s.Settings)
	settings["LISTEN_ADDR"] = "127.0.0.1:0"
	front := newBalancer(t)
	start := func() (*url.URL, func() string) {
		address, terminate := serveUntilTerminated(t, settings)
		front.replicas[0].Store(address)
		front.replicas[1].Store(address)
		return address, terminate
	}
	address, terminate := start()
	load := startTraffic(t, front.URL, threads, "sleep 0.05; echo ")
	var logs []string
	for range 3 {
		c, err := client.NewClient(address.String(), client.WithToken(apptest.APIToken))
		require.NoError(t, err)
		stream, err := c.Stream(t.Context(), "quiet", nil)
		require.NoError(t, err)
		load.awaitMore(t, 3*threads)
		logs = append(logs, terminate())
		_, err = httputil.DumpResponse(stream, true)
		require.NoError(t, err, "the stream is ended, not cut")
		require.NoError(t, stream.Body.Close())
		address, terminate = start()
	}
	load.awaitMore(t, threads)
	load.finish()
	requireQuiet(t, append(logs, terminate()))
}
