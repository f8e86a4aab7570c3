package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/agenttest"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/modeltest"
	"github.com/sark/sark/internal/slacktest"
)

// At testPrices, each reply of the scripted model costs callCost: 1000×80 + 200×50 + 50×200 millionths.
const (
	testPrices = "input = 80\noutput = 200\ncache_read = 50\ncache_write = 90\n"
	callCost   = int64(100_000)
)

var testModels = map[string]string{agent.ClaudeCode: "claude-opus-5-6", agent.Codex: "gpt-6.3-astra"}

// meteredSettings are for a real agent on a scripted model that has a price. budget is the default profile's.
func meteredSettings(t *testing.T, provider, budget string, model *modeltest.Server) apptest.Settings {
	t.Helper()
	path := filepath.Join(t.TempDir(), "profiles.toml")
	file := fmt.Sprintf("[profiles.default.budget]\n%s\n[prices.%q]\n%s", budget, testModels[provider], testPrices)
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	return apptest.Settings{
		"PROFILES_FILE": path, "BOX_PROVIDER": provider, "BOX_MODEL": testModels[provider],
		"ANTHROPIC_API_KEY": modeltest.Key, "ANTHROPIC_BASE_URL": model.AnthropicURL, "OPENAI_API_KEY": modeltest.Key, "OPENAI_BASE_URL": model.OpenAIURL,
	}
}

func startMetered(t *testing.T, provider, budget string, script modeltest.Script, more ...apptest.Settings) (*apptest.Sark, *modeltest.Server) {
	t.Helper()
	t.Parallel()
	program, model := agenttest.Program(t, agent.Providers[provider].Program), modeltest.New(t, script)
	settings := meteredSettings(t, provider, budget, model)
	for _, m := range more {
		maps.Copy(settings, m)
	}
	return apptest.Start(t, settings, func(o *app.Options) { o.AgentProgram = program }), model
}

func usageOf(t *testing.T, s *apptest.Sark, query string) (usage client.Usage) {
	t.Helper()
	status, reply := s.Do("GET", "/api/usage?"+query, "")
	require.Equal(t, http.StatusOK, status, reply)
	require.NoError(t, json.Unmarshal([]byte(reply), &usage))
	return usage
}

// runaway never stops calling a tool, unless it is asked what it did.
func runaway(r modeltest.Request) modeltest.Reply {
	switch {
	case !strings.Contains(r.Prompt, "how far"):
		return modeltest.Reply{Shell: "echo lap >>laps"}
	case len(r.Results) == 0:
		return modeltest.Reply{Shell: "echo laps=$(wc -l <laps)"}
	}
	return modeltest.Reply{Text: r.Results[0]}
}

func TestRunawayLoopIsStopped(t *testing.T) {
	t.Parallel()
	for provider := range testModels {
		t.Run(provider, func(t *testing.T) {
			s, model := startMetered(t, provider, "per_turn = 0.25", runaway)
			turn := s.Ended("t", s.Say("t", "go").Turn)
			require.Equal(t, client.TurnStatusInterrupted, turn.Status, turn.Error)
			require.Contains(t, turn.Error, "This turn has spent $0.30, and the cap for a turn is $0.25.")
			require.Equal(t, []string{turn.Error}, s.Said("t", client.MessageKindNotice, 1))
			require.Empty(t, s.Said("t", client.MessageKindAgent, 1))
			require.Len(t, model.Requests(), 3)
			require.Equal(t, client.Spend{
				Metered: true, Cost: "$0.30", CostMicros: 3 * callCost, ModelCalls: 3, Tokens: client.Tokens{Input: 3000, CacheRead: 600, Output: 150},
			}, turn.Receipt.Spend)

			require.Contains(t, s.Ask("t", "how far did you get?"), "laps=3")
			require.Equal(t, 2*callCost, s.Ended("t", 2).Receipt.Spend.CostMicros)
			total := usageOf(t, s, "").Total
			require.Equal(t, []int64{2, 5 * callCost}, []int64{total.Turns, total.Spend.CostMicros})
		})
	}
}

func TestDailyCapHoldsAcrossThreadsAndOutlastsThem(t *testing.T) {
	s, model := startMetered(t, agent.ClaudeCode, "per_user_day = 0.45\nper_channel_day = 0.65", runaway)
	for _, id := range []string{"a", "b", "c"} {
		s.Post(id, client.Prompt{Text: "go", User: "ann"})
	}
	for _, id := range []string{"a", "b", "c"} {
		require.Contains(t, s.Ended(id, 1).Error, "The person who began this turn has spent $0.50 today, and their daily cap is $0.45.")
		s.Do("DELETE", "/api/threads/"+id, "")
	}
	require.Len(t, model.Requests(), 5)
	s.Await("the threads to be pruned", func() (gone bool) {
		s.Do("POST", "/api/prune", `{"olderThanSeconds":1}`)
		require.NoError(t, s.App.Service.Store.Pool().QueryRow(t.Context(), "SELECT NOT EXISTS (SELECT FROM threads)").Scan(&gone))
		return gone
	})
	s.Restart()

	turn := s.Ended("d", s.Post("d", client.Prompt{Text: "go", User: "ann"}).Turn)
	require.Contains(t, turn.Error, "their daily cap")
	require.Zero(t, turn.StartedAt)
	require.Empty(t, s.Thread("d").BoxId)

	turn = s.Ended("d", s.Post("d", client.Prompt{Text: "go", User: "ben"}).Turn)
	require.Contains(t, turn.Error, "This channel has spent $0.70 today, and its daily cap is $0.65.")
	rows := usageOf(t, s, "by=user").Rows
	require.Len(t, rows, 2)
	require.Equal(t, []any{"ann", 5 * callCost, "ben", 2 * callCost}, []any{rows[0].User, rows[0].Spend.CostMicros, rows[1].User, rows[1].Spend.CostMicros})
}

// curlModel is a command that calls the model as the agent does.
func curlModel(model, prompt string) string {
	return fmt.Sprintf(`curl -s "$ANTHROPIC_BASE_URL/v1/messages" -d '{"model":%q,"max_tokens":100,"stream":true,"messages":[{"role":"user","content":%q}]}'`, model, prompt)
}

func TestParallelCallsFromOneSandboxPassACapByOne(t *testing.T) {
	// The padding makes the request as long as the input that the scripted model reports.
	call := curlModel(testModels[agent.ClaudeCode], strings.Repeat("x", modeltest.InputTokens+modeltest.CachedTokens))
	s, model := startMetered(t, agent.ClaudeCode, "per_turn = 0.45", modeltest.Turns(map[string][]modeltest.Reply{
		"fan out": {{Shell: "for i in $(seq 20); do " + call + " >/dev/null & done; wait"}},
	}))
	turn := s.Ended("t", s.Say("t", "fan out").Turn)
	require.Contains(t, turn.Error, "the cap for a turn")
	require.Len(t, model.Requests(), 5)
	require.Equal(t, 5*callCost, turn.Receipt.Spend.CostMicros)
}

func pickAnotherModel(r modeltest.Request) modeltest.Reply {
	if len(r.Results) == 0 {
		return modeltest.Reply{Shell: curlModel("other-model", "hello") + " | head -c 300"}
	}
	return modeltest.Reply{Text: r.Results[0]}
}

func TestModelWithNoPriceIsRefusedUnderACap(t *testing.T) {
	s, model := startMetered(t, agent.ClaudeCode, "per_turn = 5", pickAnotherModel)
	require.Contains(t, s.Ask("t", "go"), "sark has no price for the model other-model")
	require.Len(t, model.Requests(), 2)
	require.True(t, s.Ended("t", 1).Receipt.Spend.Metered)
}

func TestAgentWhoseOwnModelHasNoPriceIsStoppedUnderACap(t *testing.T) {
	s, model := startMetered(t, agent.ClaudeCode, "per_turn = 5\n[prices.claude-sonnet-5-5]\n"+testPrices, runaway, apptest.Settings{"BOX_MODEL": "sonnet"})
	turn := s.Ended("t", s.Say("t", "go").Turn)
	require.Equal(t, "This thread has a spend cap, and sark has no price for the model claude-sonnet-5-6. Its operator must add one under [prices].", turn.Error)
	require.Empty(t, model.Requests(), "it must not fall back to the older model")
}

func TestModelWithNoPriceIsNotMetered(t *testing.T) {
	s, _ := startMetered(t, agent.ClaudeCode, "", pickAnotherModel)
	require.Contains(t, s.Ask("t", "go"), "message_start")
	for _, path := range []string{"/api/threads/t/turns", "/api/usage"} {
		_, reply := s.Do("GET", path, "")
		require.Contains(t, reply, `{"metered":false,"cost":"$0.20 and more that is not metered","modelCalls":3,"unpricedCalls":1,"pricedMicros":200000,"tokens":{"input":3000,`)
	}
}

func TestStoppedCallIsEstimatedAndReceiptSurvivesARestart(t *testing.T) {
	s, model := startMetered(t, agent.ClaudeCode, "", modeltest.Turns(map[string][]modeltest.Reply{
		"think": {{Shell: "curl -s http://Example.com/; curl -s https://192.0.2.1/; true"}, {Text: "never", Hold: make(chan struct{})}},
	}))
	s.Say("t", "think")
	s.Await("the second call", func() bool { return len(model.Requests()) >= 2 })
	s.Restart()
	s.Await("the agent to try again", func() bool { return len(model.Requests()) >= 3 })
	s.Do("POST", "/api/threads/t/interrupt", "")
	turn := s.Ended("t", 1)
	require.Equal(t, []string{"example.com"}, turn.Receipt.Hosts)
	require.Equal(t, []string{"192.0.2.1"}, turn.Receipt.RefusedHosts)
	require.Equal(t, turn.EndedAt-turn.OpenedAt, turn.Receipt.DurationMs)
	spend := turn.Receipt.Spend
	require.EqualValues(t, 2, spend.EstimatedCalls)
	require.Greater(t, spend.CostMicros, 2*callCost)
	require.Contains(t, spend.Cost, "about $")
	require.Equal(t, spend, usageOf(t, s, "").Total.Spend)
}

func TestSlackStatusShowsTheCost(t *testing.T) {
	slack := slacktest.New(t)
	s, _ := startMetered(t, agent.ClaudeCode, "per_channel_day = 0.15", runaway, apptest.Settings{
		"SLACK_API_URL": slack.APIURL(), "SLACK_BOT_TOKEN": slacktest.BotToken, "SLACK_SIGNING_SECRET": slacktest.SigningSecret, "ALLOWED_USERS": ann,
	})
	slack.AddUser(slacktest.User{ID: ann, Name: "Ann"})
	slack.DeliverTo(s.URL)
	w, thread := &slackWorld{Sark: s, tb: t, slack: slack}, slack.Thread("C1")
	thread.Ask(ann, "go")
	require.Regexp(t, `Stopped · (\w+ · )?\$0\.20`, w.settled(thread, 1).Shown())
	w.shown(thread, "This channel has spent $0.20 today")
	row := usageOf(t, s, "").Rows[0]
	require.Equal(t, []string{ann, "C1"}, []string{row.User, row.Channel})
}

func TestBoatIsNotMetered(t *testing.T) {
	w := newSlackWorld(t)
	thread := w.slack.Thread("C1")
	thread.Ask(ann, "ask-a")
	require.Contains(t, w.settled(thread, 1).Shown(), "not metered")
	_, reply := w.Do("GET", "/api/threads/"+thread.ID()+"/turns", "")
	require.Contains(t, reply, `"spend":{"metered":false,"cost":"not metered"}`)
	require.Equal(t, client.Spend{Cost: "not metered"}, usageOf(t, w.Sark, "").Total.Spend)

	for query, words := range map[string]string{"from=yesterday": "YYYY-MM-DD", "from=2031-01-02&to=2031-01-01": "must not be after", "by=thread": "by"} {
		status, reply := w.Do("GET", "/api/usage?"+query, "")
		require.Contains(t, []int{http.StatusBadRequest, http.StatusUnprocessableEntity}, status)
		require.Contains(t, reply, words)
	}
	w.Stop()
	w.Settings["PROFILES_FILE"] = meteredSettings(t, agent.ClaudeCode, "per_turn = 1", &modeltest.Server{})["PROFILES_FILE"]
	require.ErrorContains(t, w.TryStart(), "line 1: on Boat, spend is not metered")
}
