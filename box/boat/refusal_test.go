package boat

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/boattest"
)

func TestRefusalsAreClassified(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	for _, c := range []struct {
		status     int
		code       string
		asks, wait time.Duration
		want       domain.Code
		says       string
	}{
		{429, "rate_limited", 42 * time.Second, 42 * time.Second, domain.Unavailable, "starts"},
		{429, "limit_reached", 0, 30 * time.Second, domain.Unavailable, "plan"},
		{429, "IP_RATE_LIMIT_EXCEEDED", 7 * time.Second, 7 * time.Second, domain.Unavailable, "limiting"},
		{429, "trial_compute_limit_reached", time.Hour, 0, domain.Permanent, "paid plan"},
		{503, "out_of_capacity", 9 * time.Second, 9 * time.Second, domain.Unavailable, "no machine"},
		{409, "idempotency_in_progress", 0, 3 * time.Second, domain.Unavailable, "starting"},
		{409, "boat_starting", 0, time.Second, domain.Unavailable, "starting"},
		{409, "sandbox_starting", 0, time.Second, domain.Unavailable, "starting"},
		{500, "", 0, 0, domain.Unsure, "trouble"},
		{502, "box_direct_failed", 0, 0, domain.Unsure, "trouble"},
		{401, "unauthorized", 0, 0, domain.Permanent, "BOX_API_KEY"},
		{403, "api_key_expired", 0, 0, domain.Permanent, "expired"},
		{403, "api_key_action_forbidden", 0, 0, domain.Permanent, "BOX_API_KEY"},
		{402, "billing_required", 0, 0, domain.Permanent, "billing"},
		{400, "trial_auto_stop_required", 0, 0, domain.Permanent, "BOX_TTL_SECONDS"},
		{400, "unknown_environment", 0, 0, domain.Permanent, "BOX_ENVIRONMENT"},
		{409, "provider_not_configured", 0, 0, domain.Permanent, "ANTHROPIC_API_KEY"},
		{400, "something_new", 0, 0, domain.Permanent, "something_new"},
		{404, "", 0, 0, domain.Permanent, "BOX_BASE_URL"},
	} {
		b.boat.Inject(boattest.Fault{Op: boattest.Create, Times: 1, Status: c.status, Code: c.code, RetryAfter: c.asks})
		_, err := b.Create(t.Context(), newSpec())
		got := domain.Classify(err)
		require.Equal(t, c.want, got.Code, c.code)
		require.Equal(t, c.wait, got.RetryAfter, c.code)
		require.Contains(t, got.Message, c.says)
		require.NotContains(t, got.Message, "upstream detail")
		require.ErrorContains(t, err, "upstream detail")
	}
}

func TestEveryCallFindsOutWhatBecameOfTheBox(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	calls := map[string]func(context.Context, string) error{
		"register": func(ctx context.Context, id string) error { return b.Register(ctx, id, "token") },
		"prompt": func(ctx context.Context, id string) error {
			_, err := b.Prompt(ctx, id, box.Prompt{Text: "go", Conversation: "earlier"})
			return err
		},
		"read":    func(ctx context.Context, id string) error { _, err := b.ReadFile(ctx, id, "a", 1); return err },
		"write":   func(ctx context.Context, id string) error { _, err := b.WriteFile(ctx, id, "a", nil); return err },
		"desktop": func(ctx context.Context, id string) error { _, err := b.Desktop(ctx, id); return err },
	}
	for i, fate := range []struct {
		befall func(*boattest.Box)
		want   error
	}{
		{(*boattest.Box).Archive, box.ErrArchived},
		{(*boattest.Box).Break, box.ErrArchived},
		{(*boattest.Box).Cancel, box.ErrGone},
		{(*boattest.Box).Delete, box.ErrGone},
		{(*boattest.Box).Expire, box.ErrGone},
	} {
		for name, call := range calls {
			x := b.create(newSpec())
			fate.befall(x)
			require.ErrorIs(t, call(t.Context(), x.ID), fate.want, fmt.Sprint(name, i))
			if err := b.Resume(t.Context(), x.ID); err != nil {
				require.ErrorIs(t, err, fate.want)
			} else {
				require.Equal(t, "idle", x.State())
			}
		}
	}
}

func TestA404WithNoEnvelopeIsNotALostBox(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	b.boat.Inject(boattest.Fault{Status: http.StatusNotFound})
	require.Equal(t, domain.Unavailable, domain.CodeOf(b.Resume(t.Context(), x.ID)))
	require.Equal(t, domain.Unavailable, domain.CodeOf(b.Register(t.Context(), x.ID, "token")))
}

func TestAPromptThatCouldNotConnectIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(untrusted.Close)
	b := setup(t, boattest.Options{}, func(c *Config) { c.BaseURL = untrusted.URL })
	_, err := b.Prompt(t.Context(), "bx_22222222", boxtest.NewPrompt("go"))
	require.Equal(t, domain.Unavailable, domain.CodeOf(err))
}

func TestCheck(t *testing.T) {
	t.Parallel()
	for remedy, b := range map[string]bundle{
		"BOX_API_KEY":       setup(t, boattest.Options{}, func(c *Config) { c.APIKey = "wrong" }),
		"BOX_BASE_URL":      setup(t, boattest.Options{}, func(c *Config) { c.BaseURL += "/v2" }),
		"billing":           setup(t, boattest.Options{Unpaid: true}),
		"BOX_TTL_SECONDS":   setup(t, boattest.Options{Trial: true}, func(c *Config) { c.TTL = 3 * time.Hour }),
		"ANTHROPIC_API_KEY": setup(t, boattest.Options{}, func(c *Config) { c.AnthropicAPIKey = "" }),
	} {
		var remedies []string
		for _, finding := range b.Check(t.Context()) {
			if !finding.OK {
				remedies = append(remedies, finding.Remedy)
			}
		}
		require.Len(t, remedies, 1, remedy)
		require.Contains(t, remedies[0], remedy)
		require.Empty(t, b.boat.Boxes())
	}
}

func TestEfforts(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{}, func(c *Config) { c.Model = "claude-next" })
	for range 2 {
		require.Equal(t, []string{"medium", "max"}, b.Efforts(t.Context()))
	}
	require.Equal(t, 1, b.boat.Count(boattest.Catalog))
	require.Empty(t, b.restart(func(c *Config) { c.Model = "haiku" }).Efforts(t.Context()))

	b.boat.Inject(boattest.Fault{Status: http.StatusNotFound})
	require.Equal(t, []string{"low", "medium", "high"}, b.restart().Efforts(t.Context()))
	require.Equal(t, []string{"low", "medium", "high", "xhigh"}, b.restart(func(c *Config) { c.Model = "" }).Efforts(t.Context()))
}
