package boat

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/boattest"
)

func put(t testing.TB, x *boattest.Box, name, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(x.Home, name)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(x.Home, name), []byte(text), 0o600))
}

func contents(t testing.TB, x *boattest.Box, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(x.Home, name))
	require.NoError(t, err)
	return string(text)
}

func TestBoxGetsOnlyItsProvidersKey(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	require.True(t, x.NoEnv)
	require.Equal(t, map[string]string{"SLACK_THREAD_ID": "thread", "SLACK_MCP_URL": b.config.MCPURL, "ANTHROPIC_API_KEY": "anthropic-key"}, x.Env())

	x = b.restart(func(c *Config) {
		c.Provider, c.Environment, c.OpenAIBaseURL = codex, boattest.KnownEnvironment, "http://model.invalid"
	}).create(newSpec())
	require.False(t, x.NoEnv)
	require.Equal(t, boattest.KnownEnvironment, x.Environment)
	require.Equal(t, map[string]string{
		"SLACK_THREAD_ID": "thread", "SLACK_MCP_URL": b.config.MCPURL, "OPENAI_API_KEY": "openai-key", "OPENAI_BASE_URL": "http://model.invalid",
	}, x.Env())
}

func TestRepeatedCreateFindsItsBox(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(bundle) bundle{
		"at once":          func(b bundle) bundle { return b },
		"with a new key":   func(b bundle) bundle { b.config.AnthropicAPIKey = "rotated"; return b },
		"after a day down": func(b bundle) bundle { b.boat.ForgetKeys(); b.boat.Boxes()[1].Archive(); return b.restart() },
		"after a day's outage": func(b bundle) bundle {
			b.boat.ForgetKeys()
			b.recent.fresh = time.Now().Add(-25 * time.Hour)
			return b
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, spec := setup(t, boattest.Options{}), newSpec()
			b.create(newSpec())
			b.boat.Inject(boattest.Fault{Op: boattest.Create, Times: 1, LoseReply: true})
			_, err := b.Create(t.Context(), spec)
			require.Equal(t, domain.Unsure, domain.CodeOf(err))
			require.Equal(t, 1, b.boat.Count(boattest.List), "only the first create pays for a lookup")

			x := meanwhile(b).create(spec)
			require.Len(t, b.boat.Boxes(), 2)
			require.Same(t, b.boat.Boxes()[1], x)
		})
	}
}

func TestRepeatedCreateReplacesADeletedBoxOnce(t *testing.T) {
	t.Parallel()
	b, spec := setup(t, boattest.Options{}), newSpec()
	b.create(spec).Delete()
	second := b.create(spec)
	require.Equal(t, "idle", second.State())
	require.Same(t, second, b.create(spec))
	require.Len(t, b.boat.Boxes(), 2)
}

func TestRepeatedForkOutlivesItsSource(t *testing.T) {
	t.Parallel()
	b, spec := setup(t, boattest.Options{}), newSpec()
	parent := b.create(newSpec())
	parent.Archive()
	spec.From = parent.ID
	child := b.create(spec)
	parent.Delete()
	require.Same(t, child, b.create(spec))
}

func TestTemplates(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	template := b.boat.NewBox(nil)
	put(t, template, "stack.txt", "go")
	with := func(name string) bundle { return b.restart(func(c *Config) { c.Template = name }) }
	refused := func(name, want string) {
		_, err := with(name).Create(t.Context(), newSpec())
		require.Equal(t, domain.Permanent, domain.CodeOf(err))
		require.Contains(t, domain.Classify(err).Message, want)
		require.Contains(t, with(name).checkTemplate(t.Context()).Remedy, "TEMPLATE_BOX_ID")
	}

	refused(template.ID, "no snapshot")
	template.Archive()
	b.boat.SaveSnapshot("my-stack", template)
	for _, name := range []string{template.ID, "my-stack"} {
		require.Equal(t, "go", contents(t, with(name).create(newSpec()), "stack.txt"))
		require.True(t, with(name).checkTemplate(t.Context()).OK)
	}
	template.Expire()
	for _, name := range []string{template.ID, "bx_22222222", "no-such-stack"} {
		refused(name, "missing or has expired")
	}

	spec := newSpec()
	spec.From = template.ID
	_, err := b.Create(t.Context(), spec)
	require.ErrorIs(t, err, box.ErrGone)
}

func TestActiveListsOnlyThisSite(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	var want []box.Listing
	for range pageSize + 1 {
		spec := newSpec()
		want = append(want, box.Listing{ID: b.create(spec).ID, Key: spec.Key})
	}
	b.boat.NewBox(nil)
	b.restart(func(c *Config) { c.PublicURL = "http://copy.invalid" }).create(newSpec())
	b.restart(func(c *Config) { c.Installation = "two" }).create(newSpec())

	active, err := b.Active(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, want, active)
}

func TestResumeRenewsTheModelKey(t *testing.T) {
	t.Parallel()
	b, spec := setup(t, boattest.Options{}), newSpec()
	spec.Env["SLACK_THREAD_ID"] = strings.Repeat("é", domain.MaxThreadIDBytes/2)
	x := b.create(spec)
	want := x.Env()
	want["ANTHROPIC_API_KEY"] = "rotated"
	x.Break()
	require.NoError(t, b.restart(func(c *Config) { c.AnthropicAPIKey = "rotated" }).Resume(t.Context(), x.ID))
	require.Equal(t, want, x.Env())
}

func TestEnvSurvivesLabels(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		env := rapid.MapOf(rapid.StringMatching(`[A-Z_]{1,9}`), rapid.StringN(0, 400, -1)).Draw(t, "env")
		require.Equal(t, env, envFromLabels(envLabels(env)))
	})
}

func TestArchiveWaitsForTheSnapshot(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{StopTime: time.Hour})
	x := b.create(newSpec())
	done := make(chan error, 1)
	go func() { done <- b.Archive(t.Context(), x.ID) }()
	b.await("two looks at the box", func() bool { return b.boat.Count(boattest.Get) >= 2 })
	require.Empty(t, done)
	require.Equal(t, domain.Unavailable, domain.CodeOf(b.Resume(t.Context(), x.ID)), "a resume waits for the stop")
	x.Archive()
	require.NoError(t, <-done)
}

func TestDeleteOfAGoneBoxWithANarrowKey(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	b.boat.Inject(boattest.Fault{Op: boattest.Delete, Status: http.StatusForbidden, Code: "api_key_sandbox_forbidden"})
	require.Equal(t, domain.Permanent, domain.CodeOf(b.Delete(t.Context(), x.ID)))
	x.Delete()
	require.NoError(t, b.Delete(t.Context(), x.ID))
}
