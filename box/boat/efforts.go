package boat

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// A catalog holds the configured model's efforts once they are known.
type catalog struct {
	once    sync.Once
	efforts []string
}

// Efforts asks Boat's catalogue once, and uses the published figures if that fails.
func (b *Backend) Efforts(ctx context.Context) []string {
	b.catalog.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		efforts, listed := b.listedEfforts(ctx)
		if !listed {
			efforts = publishedEfforts(b.config.Provider, b.config.Model)
		}
		b.catalog.efforts = efforts
	})
	return slices.Clone(b.catalog.efforts)
}

// listedEfforts reads the catalogue, which is beside the versioned API and takes no key.
func (b *Backend) listedEfforts(ctx context.Context) (efforts []string, listed bool) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(b.config.BaseURL, "/v1")+"/provider-models", nil)
	if err != nil || b.budget.spend(ctx, ordinary) != nil {
		return nil, false
	}
	reply, err := b.client.Do(req)
	if err != nil {
		return nil, false
	}
	defer func() { _ = reply.Body.Close() }()
	var providers map[string]struct {
		Default string
		Models  []struct {
			ID              string
			ReasoningEffort struct{ Supported []string }
		}
	}
	_ = json.NewDecoder(io.LimitReader(reply.Body, maxReplyBytes)).Decode(&providers) // what does not parse is not listed
	provider := providers[b.config.Provider]
	for _, model := range provider.Models {
		if model.ID == cmp.Or(b.config.Model, provider.Default) {
			return model.ReasoningEffort.Supported, true
		}
	}
	return nil, false
}

// publishedEfforts is the catalogue of October 2026. A model that it lacks gets the efforts that all share.
func publishedEfforts(provider, model string) []string {
	all := []string{"none", "low", "medium", "high", "xhigh", "max"}
	switch cmp.Or(model, map[string]string{claudeCode: "sonnet", codex: "gpt-5.6-terra"}[provider]) {
	case "haiku":
		return nil
	case "claude-fable-5-1", "claude-fable-5", "opus-5-5", "opus-5", "opus", "claude-sonnet-5-5",
		"gpt-6.1-sol", "gpt-6-astra", "gpt-6-luna", "gpt-6-sol":
		return all[1:]
	case "sonnet", "opusplan", "gpt-5.3-codex":
		return all[1:5]
	case "gpt-5.6-terra", "gpt-5.6-sol", "gpt-5.6-luna":
		return all
	case "gpt-5.5", "gpt-5.4", "gpt-5.4-mini":
		return all[:5]
	default:
		return all[1:4]
	}
}
