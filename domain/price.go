package domain

import (
	"fmt"
	"strings"
)

// MaxPrice and MaxCallTokens keep the cost of a call within an int64.
const (
	MaxPrice      Money = 10_000 * million
	MaxCallTokens       = 100 * million
	million             = 1_000_000
)

// NotMetered stands where a cost would, when sark does not know it.
const NotMetered = "not metered"

// Prices are the operator's, by the model's id as the vendor's API gets it. A model that was asked for in
// a way that changes its price has that after a colon, as in "some-model:fast".
type Prices map[string]Price

// A Price is for a million tokens of each kind.
type Price struct {
	Input, Output, CacheRead, CacheWrite Money
	// CacheWriteLong is for the vendor's longer-lived cache, and WebSearch for a thousand searches. Nil is no price.
	CacheWriteLong, WebSearch *Money
	// Long, if set, is the price of a call with more than LongAbove tokens of input.
	Long      *Price
	LongAbove int64
}

// Usage is what one model used in one call. No count is negative, or over MaxCallTokens.
type Usage struct {
	Tokens
	// LongWrites are among the cache writes.
	LongWrites, Searches int64
}

// Cost rounds up, so that no call is free for being small. If whole is false, something had no price,
// and the true cost is higher.
func (p Price) Cost(u Usage) (cost Money, whole bool) {
	search := p.WebSearch
	if p.Long != nil && u.Input+u.CacheRead+u.CacheWrite > p.LongAbove {
		p = *p.Long
	}
	sum := p.Input*Money(u.Input) + p.Output*Money(u.Output) + p.CacheRead*Money(u.CacheRead) + p.CacheWrite*Money(u.CacheWrite)
	if p.CacheWriteLong != nil {
		sum += (*p.CacheWriteLong - p.CacheWrite) * Money(min(u.LongWrites, u.CacheWrite))
	}
	cost = (sum + million - 1) / million
	if search != nil {
		cost += (*search*Money(u.Searches) + 999) / 1000
	}
	return cost, (u.LongWrites == 0 || p.CacheWriteLong != nil) && (u.Searches == 0 || search != nil)
}

// Ceiling is the most that so many tokens could cost, however they are cached.
func (p Price) Ceiling(input, output int64) (most Money) {
	for _, u := range []Usage{
		{Tokens: Tokens{Input: input}}, {Tokens: Tokens{CacheRead: input}},
		{Tokens: Tokens{CacheWrite: input}}, {Tokens: Tokens{CacheWrite: input}, LongWrites: input},
	} {
		u.Output = output
		cost, _ := p.Cost(u)
		most = max(most, cost)
	}
	return most
}

// String gives dollars and cents, with more digits for an amount that would otherwise look like nothing.
func (m Money) String() string {
	if m > 0 && m < million/100 {
		return strings.TrimRight(fmt.Sprintf("$0.%06d", int64(m)), "0")
	}
	cents := int64(m+5000) / 10_000
	return fmt.Sprintf("$%d.%02d", cents/100, cents%100)
}

// CostText is the cost as people are shown it.
func (s Spend) CostText() string {
	switch {
	case s.Unpriced > 0 && s.Cost > 0:
		return s.Cost.String() + " and more that is " + NotMetered
	case !s.Metered():
		return NotMetered
	case s.Estimated > 0:
		return "about " + s.Cost.String()
	}
	return s.Cost.String()
}
