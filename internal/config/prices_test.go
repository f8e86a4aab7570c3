package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
)

func pricedCatalog(t *testing.T, text string) (config.Catalog, error) {
	path := filepath.Join(t.TempDir(), "profiles.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return config.Config{ProfilesFile: path, BoxBackend: config.BackendBwrap, BoxProvider: config.ProviderClaudeCode}.Catalog()
}

func TestDocumentedPricesMeanWhatTheySay(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/spend.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	catalog, err := pricedCatalog(t, example)
	require.NoError(t, err)
	require.Equal(t, domain.Budget{PerTurn: 5e6, PerUserDay: 50e6, PerChannelDay: 200e6}, catalog.Profiles.ByName[domain.DefaultProfile].Budget)

	for _, c := range []struct {
		model string
		usage domain.Usage
		want  domain.Money
	}{
		{"claude-opus-5-6", domain.Usage{Tokens: domain.Tokens{Input: 1000, Output: 100, CacheRead: 10_000}, Searches: 2}, 5000 + 2500 + 5000 + 20_000},
		{"claude-opus-5-6", domain.Usage{Tokens: domain.Tokens{CacheWrite: 3000}, LongWrites: 1000}, 12_500 + 10_000},
		{"gpt-6.3-astra", domain.Usage{Tokens: domain.Tokens{Input: 2000, CacheRead: 270_000, Output: 10}}, 4000 + 54_000 + 120},
		{"gpt-6.3-astra", domain.Usage{Tokens: domain.Tokens{Input: 2001, CacheRead: 270_000, Output: 10}}, 8004 + 108_000 + 180},
	} {
		cost, whole := catalog.Prices[c.model].Cost(c.usage)
		require.True(t, whole)
		require.Equal(t, c.want, cost, "%+v", c)
	}
}

func TestBadPriceOrCapNamesItsLine(t *testing.T) {
	t.Parallel()
	const rest = "output = 1\ncache_read = 1\ncache_write = 1\n"
	for text, words := range map[string]string{
		"\n[prices.\"m-1.5\"]\n" + rest:                              "line 2: this price needs input",
		"[prices.\"m-1.5\"]\ninput = -1\n" + rest:                    "line 2: a price is an amount",
		"[prices.m]\ninput = nan\n" + rest:                           "line 2: a price is an amount",
		"[prices.m]\ninput = inf\n" + rest:                           "line 2: a price is an amount",
		"[prices.m]\ninput = \"$3\"\n" + rest:                        "line 2",
		"[prices.m]\ninput = 1\n" + rest + "cache_reads = 1\n":       "line 6",
		"[prices.\"m-*\"]\ninput = 1\n" + rest:                       "line 1: a price is for one model",
		"\n[prices.m-1.5]\ninput = 1\n" + rest:                       `line 2: there is no such key as prices.m-1.5; a name with a dot in it goes in "quotes"`,
		"[profiles.default.budget]\nper_turn = 0\n":                  "line 2: a cap is an amount",
		"[profiles.default]\nbudget.per_turn = 1\n":                  "line 2: a cap needs prices",
		"[profiles.default]\nmodel = \"m-1\"\nbudget.per_turn = 1\n": `line 3: a cap needs a price, without which spend is not metered: add [prices."m-1"]`,
	} {
		_, err := pricedCatalog(t, text)
		require.ErrorContains(t, err, words, text)
	}
}
