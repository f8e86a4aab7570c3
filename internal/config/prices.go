package config

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/sark/sark/domain"
)

// A priceEntry is in dollars. docs/spend.md describes it.
type priceEntry struct {
	tokenPrices
	WebSearch *float64 `toml:"web_search"`
	Long      *struct {
		tokenPrices
		Above int64 `toml:"above"`
	} `toml:"long_context"`
}

type tokenPrices struct {
	Input          *float64 `toml:"input"`
	Output         *float64 `toml:"output"`
	CacheRead      *float64 `toml:"cache_read"`
	CacheWrite     *float64 `toml:"cache_write"`
	CacheWriteLong *float64 `toml:"cache_write_long"`
}

func prices(entries map[string]priceEntry, doc *document) domain.Prices {
	all := domain.Prices{}
	for _, model := range slices.Sorted(maps.Keys(entries)) {
		e, at := entries[model], "prices."+model+"."
		doc.addIf(model == "" || strings.ContainsAny(model, " \t*"), at, "a price is for one model, by its exact id")
		p := e.price(at, doc)
		p.WebSearch = amount(e.WebSearch, at+"web_search", doc)
		if long := e.Long; long != nil {
			doc.addIf(long.Above < 1, at+"long_context.above", "long_context needs above, the number of input tokens past which it applies")
			p.Long, p.LongAbove = new(long.price(at+"long_context.", doc)), long.Above
		}
		all[model] = p
	}
	return all
}

func (e tokenPrices) price(at string, doc *document) domain.Price {
	required := func(dollars *float64, name string) domain.Money {
		doc.addIf(dollars == nil, at+name, "this price needs %s, in dollars for a million tokens", name)
		if price := amount(dollars, at+name, doc); price != nil {
			return *price
		}
		return 0
	}
	return domain.Price{
		Input: required(e.Input, "input"), Output: required(e.Output, "output"),
		CacheRead: required(e.CacheRead, "cache_read"), CacheWrite: required(e.CacheWrite, "cache_write"),
		CacheWriteLong: amount(e.CacheWriteLong, at+"cache_write_long", doc),
	}
}

func amount(dollars *float64, key string, doc *document) *domain.Money {
	if dollars == nil {
		return nil
	}
	millionths := math.Round(*dollars * 1e6)
	ok := *dollars == 0 || millionths >= 1 && millionths <= float64(domain.MaxPrice)
	doc.addIf(!ok, key, "a price is an amount of dollars from 0 to %d", domain.MaxPrice/1e6)
	if !ok {
		return nil
	}
	return new(domain.Money(millionths))
}

// claudeAlias matches a name such as "opus", which only Claude Code can turn into a model's id.
var claudeAlias = regexp.MustCompile(`^[a-z]+(\[\w+\])?$`)

// checkBudgets refuses each cap that is known not to be enforceable.
func (c Config) checkBudgets(profiles domain.Profiles, prices domain.Prices, doc *document) {
	for _, name := range slices.Sorted(maps.Keys(profiles.ByName)) {
		p, key := profiles.ByName[name], "profiles."+name+".budget"
		model, _, _ := strings.Cut(p.Model, "[")
		_, priced := prices[model]
		switch {
		case !p.Budget.Capped() || p.Agent == ProviderShell:
		case c.BoxBackend == BackendBoat:
			doc.addIf(true, key, "on Boat, spend is not metered, so sark cannot honour a cap")
		case model == "" || p.Agent == ProviderClaudeCode && claudeAlias.MatchString(p.Model):
			doc.addIf(len(prices) == 0, key, "a cap needs prices, without which spend is not metered: add a [prices.\"MODEL\"] for each model that the agent uses")
		default:
			doc.addIf(!priced, key, "a cap needs a price, without which spend is not metered: add [prices.%q]", model)
		}
	}
}
