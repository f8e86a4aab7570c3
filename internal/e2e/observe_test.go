package e2e

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

const metricsToken = "test-metrics-token-3c9e1b7a5d"

// scrape returns each series's value, by its name and labels.
func scrape(tb testing.TB, s *apptest.Sark) map[string]float64 {
	tb.Helper()
	status, text := s.Do(http.MethodGet, "/metrics", "", "Authorization", "Bearer "+metricsToken)
	require.Equal(tb, http.StatusOK, status, text)
	series := map[string]float64{}
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "sark_") {
			n, err := strconv.ParseFloat(value, 64)
			require.NoError(tb, err, line)
			series[name] = n
		}
	}
	return series
}

func awaitSeries(tb testing.TB, s *apptest.Sark, name string, least float64) {
	tb.Helper()
	s.Await(name+" to rise", func() bool { return scrape(tb, s)[name] >= least })
}

func TestMetricsNeedTheirOwnToken(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	get := func(path, token string) int {
		status, _ := s.Do(http.MethodGet, path, "", "Authorization", "Bearer "+token)
		return status
	}
	require.Equal(t, http.StatusNotFound, get("/metrics", ""))
	require.Equal(t, http.StatusNotFound, get("/metrics", apptest.APIToken))

	s.Settings["METRICS_TOKEN"] = metricsToken
	s.Restart()
	require.Equal(t, http.StatusUnauthorized, get("/metrics", ""))
	require.Equal(t, http.StatusUnauthorized, get("/metrics", apptest.APIToken))
	require.Equal(t, http.StatusUnauthorized, get("/api/status", metricsToken))
	require.Positive(t, scrape(t, s)["sark_disk_free_bytes"])

	execSQL(t, s, "DROP TABLE pruned_boxes")
	series := scrape(t, s)
	require.Subset(t, series, map[string]float64{"sark_database_up": 0, "sark_takeovers_total": 0}, "the counters outlast a failing database")
	require.NotContains(t, series, "sark_active_boxes")
}

func TestMetricsFollowTurnsQueuesAndTakeovers(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"METRICS_TOKEN": metricsToken, "MAX_ACTIVE_BOXES": "1"})
	s.boat.Inject(boattest.Fault{Op: boattest.Create, Times: 1, Status: http.StatusPaymentRequired, Code: "credit_required"})
	require.Equal(t, client.TurnStatusFailed, s.Ended("thread-a", s.Say("thread-a", "true").Turn).Status)
	s.Ask("thread-b", "echo hello")
	s.Say("thread-b", "hold")
	s.Running("thread-b")
	s.Say("thread-c", "echo later")

	series := scrape(t, s.Sark)
	for name, want := range map[string]float64{
		`sark_turns_total{outcome="finished"}`: 1, `sark_turns_total{outcome="failed"}`: 1, `sark_turns_total{outcome="interrupted"}`: 0,
		`sark_threads{phase="running"}`: 1, `sark_threads{phase="waiting_slot"}`: 1, `sark_threads{phase="paused"}`: 0,
		`sark_step_duration_seconds_count{step="send"}`: 2, `sark_step_failures_total{code="permanent",step="start"}`: 1,
		"sark_active_boxes": 1, "sark_paused": 0, "sark_database_up": 1, "sark_turn_run_seconds_count": 1,
	} {
		require.Contains(t, series, name)
		require.InDelta(t, want, series[name], 0, name)
	}
	require.Positive(t, series[`sark_queue_age_seconds{queue="slots"}`])
	for name := range series {
		require.NotContains(t, name, "thread-")
	}

	// Without Slack nobody works this queue, so the job stays due.
	execSQL(t, s.Sark, `INSERT INTO river_job (kind, queue, args, max_attempts, scheduled_at) VALUES ('deliver', 'deliver', '{}', 1, now() - interval '90 seconds')`)
	require.GreaterOrEqual(t, scrape(t, s.Sark)[`sark_queue_age_seconds{queue="deliver"}`], 90.0)

	s.Await("a lost job to be taken over", func() bool {
		execSQL(t, s.Sark, "DELETE FROM river_job WHERE args->>'thread' = 'thread-b'")
		return scrape(t, s.Sark)["sark_takeovers_total"] > 0
	})
	setPaused(t, s.Sark, true)
	require.InDelta(t, 1, scrape(t, s.Sark)["sark_paused"], 0)
}

func TestMetricsCountDeliveryFailures(t *testing.T) {
	w := newSlackWorld(t, apptest.Settings{"METRICS_TOKEN": metricsToken})
	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Times: 1, Status: http.StatusServiceUnavailable})
	thread := w.slack.Thread(openChannel)
	thread.Ask(ann, "ask-1")
	w.settled(thread, 1)
	awaitSeries(t, w.Sark, `sark_delivery_failures_total{outcome="retried"}`, 1)
	require.Zero(t, scrape(t, w.Sark)[`sark_delivery_failures_total{outcome="refused"}`])

	w.slack.Inject(slacktest.Fault{Method: "chat.postMessage", Code: "is_archived"})
	thread.Ask(ann, "ask-2")
	awaitSeries(t, w.Sark, `sark_delivery_failures_total{outcome="refused"}`, 1)
}

func TestLogNamesThreadsAndTurnsAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer file.Close()
	const modelKey = "dummy-model-key-for-the-log"
	secrets := []string{apptest.APIToken, apptest.TokenSecret, boattest.APIKey, metricsToken, modelKey}
	boat := boattest.New(t, boattest.Options{Agent: func(run *boattest.Run) {
		_ = run.Post("my key is " + modelKey)
		run.Fail("the model refused " + modelKey)
	}})
	s := apptest.Start(t, apptest.OnBoat(boat, apptest.Settings{"ANTHROPIC_API_KEY": modelKey, "METRICS_TOKEN": metricsToken}), func(o *app.Options) {
		o.Logger = slog.New(slog.NewJSONHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	s.Ended("plain", s.Say("plain", "a private request").Turn)
	token := boat.Boxes()[0].MCP().Token
	require.True(t, strings.HasPrefix(token, "sark_"))
	secrets = append(secrets, token)

	// An upstream error that echoes what it was sent, and a thread that is named after a secret.
	for _, secret := range secrets {
		boat.Inject(boattest.Fault{Op: boattest.Create, Times: 1, Status: http.StatusBadRequest, Code: "bad " + secret})
		s.Ended("id "+secret, s.Say("id "+secret, "a private request").Turn)
	}
	s.Stop()

	log, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	for _, secret := range append(secrets, "a private request") {
		require.NotContains(t, string(log), secret)
	}
	seen := map[string]int{}
	for line := range strings.Lines(string(log)) {
		var entry struct {
			Msg, Thread, Error string
			Turn               int
		}
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		if entry.Thread == "id [redacted]" && entry.Turn == 1 && (entry.Msg != "step failed" || strings.Contains(entry.Error, "bad [redacted]")) {
			seen[entry.Msg]++
		}
	}
	require.Equal(t, []int{len(secrets), len(secrets)}, []int{seen["step failed"], seen["turn ended"]}, string(log))
}
