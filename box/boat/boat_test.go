package boat

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/internal/boattest"
)

const patience = time.Minute

type bundle struct {
	*Backend
	t    testing.TB
	boat *boattest.Server
}

func validConfig() Config {
	return Config{
		APIKey: boattest.APIKey, AnthropicAPIKey: "anthropic-key", OpenAIAPIKey: "openai-key",
		MCPURL: "http://sark.invalid/mcp", PublicURL: "http://sark.invalid", Installation: "one",
		RequestsPerMinute: 1_000_000, Logger: slog.New(slog.DiscardHandler),
	}
}

func setup(t testing.TB, options boattest.Options, changes ...func(*Config)) bundle {
	config, boat := validConfig(), boattest.New(t, options)
	config.BaseURL = boat.URL
	return bundle{Backend: &Backend{config: config}, t: t, boat: boat}.restart(changes...)
}

// restart returns a backend that remembers nothing, on the same account.
func (b bundle) restart(changes ...func(*Config)) bundle {
	config := b.config
	for _, change := range changes {
		change(&config)
	}
	backend, err := New(config)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = backend.Close() })
	b.Backend = backend
	return b
}

func newSpec() box.Spec {
	return box.Spec{Key: rand.Text(), Env: map[string]string{"SLACK_THREAD_ID": "thread"}}
}

func (b bundle) create(spec box.Spec) *boattest.Box {
	b.t.Helper()
	id, err := b.Create(b.t.Context(), spec)
	require.NoError(b.t, err)
	return b.boat.Box(id)
}

func (b bundle) start(x *boattest.Box) box.Run {
	b.t.Helper()
	run, err := b.Prompt(b.t.Context(), x.ID, boxtest.NewPrompt("go"))
	require.NoError(b.t, err)
	return run
}

func (b bundle) await(what string, done func() bool) {
	b.t.Helper()
	require.Eventually(b.t, done, patience, 2*time.Millisecond, what)
}

// hold is an agent that works until it is stopped.
func hold(run *boattest.Run) { <-run.Done() }

func takeStep(run *boattest.Run) {
	var step boxtest.Step
	_, words, _ := strings.Cut(run.Prompt, "\n")
	_, _ = fmt.Sscanf(words, "%s %q %q", &step.Op, &step.Name, &step.Text)
	var output string
	switch step.Op {
	case boxtest.Write:
		_, _ = run.Bash("printf " + step.Text + " >" + step.Name)
	case boxtest.Read:
		output, _ = run.Bash("cat " + step.Name)
	case boxtest.Getenv:
		output, _ = run.Bash("printenv " + step.Name)
	case boxtest.Post:
		_ = run.Post(step.Text)
	case boxtest.Sleep:
		hold(run)
	case boxtest.Fail:
		run.Fail("it broke")
	}
	run.Say("Result: " + output)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	const lag = 30 * time.Millisecond
	for provider, options := range map[string]boattest.Options{
		claudeCode: {Agent: takeStep, BootTime: lag, StopTime: lag, EventLag: lag, SettleLag: lag},
		codex:      {Agent: takeStep},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			boxtest.Run(t, func(t *testing.T, mcp http.Handler) boxtest.Harness {
				sark := httptest.NewServer(mcp)
				t.Cleanup(sark.Close)
				b := setup(t, options, func(c *Config) { c.Provider, c.MCPURL = provider, sark.URL })
				return boxtest.Harness{
					Backend: b.Backend,
					Restart: func() box.Backend { return b.restart().Backend },
					Say:     func(step boxtest.Step) string { return fmt.Sprintf("%s %q %q", step.Op, step.Name, step.Text) },
				}
			})
		})
	}
}

func TestNewNamesTheSettingToMend(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Config){
		"now Boat: unset it, or set it to " + DefaultBaseURL: func(c *Config) { c.BaseURL = "https://ascii.dev/api/box/v1" },
		"old Box API":             func(c *Config) { c.BaseURL = "https://boat.dev/api/box/v1/" },
		"BOX_BASE_URL must be":    func(c *Config) { c.BaseURL = "boat.dev" },
		"BOX_API_KEY is not set":  func(c *Config) { c.APIKey = "" },
		"BOX_API_KEY holds":       func(c *Config) { c.APIKey = "boat_key\r" },
		"BOX_PROVIDER":            func(c *Config) { c.Provider = "shell" },
		"TEMPLATE_BOX_ID":         func(c *Config) { c.Template = "My Template" },
		"BOX_TTL_SECONDS":         func(c *Config) { c.TTL = 31 * 24 * time.Hour },
		"BOX_REQUESTS_PER_MINUTE": func(c *Config) { c.RequestsPerMinute = 1 },
	} {
		config := validConfig()
		change(&config)
		_, err := New(config)
		require.ErrorContains(t, err, want)
	}
}
