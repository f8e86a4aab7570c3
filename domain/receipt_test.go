package domain_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/domain"
)

func TestReceiptStaysSmallWhateverASandboxDoes(t *testing.T) {
	t.Parallel()
	var crowded domain.Receipt
	for i := range domain.MaxReceiptHosts - 4 {
		name := fmt.Sprintf("%0253d", i)
		crowded = crowded.With(domain.Receipt{Hosts: []string{name}, RefusedHosts: []string{name}})
	}
	huge := strings.Repeat("a", 60_000)
	crowded = crowded.With(domain.Receipt{Hosts: []string{huge}, PullRequest: huge})
	host := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-zA-Z.]{1,8}`))
	rapid.Check(t, func(t *rapid.T) {
		r := crowded
		for _, name := range rapid.SliceOfN(host, 5, 15).Draw(t, "hosts") {
			r = r.With(domain.Receipt{Hosts: []string{name}, RefusedHosts: []string{name}, Branch: name})
			require.True(t, r.Equal(r.With(domain.Receipt{Hosts: []string{name}})), "a repeat is no news")
		}
		require.LessOrEqual(t, len(r.Hosts), domain.MaxReceiptHosts)
		require.False(t, strings.ContainsAny(strings.Join(r.Hosts, ""), "<>@\nABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		encoded, err := json.Marshal(r)
		require.NoError(t, err)
		require.Less(t, len(encoded), 40<<10)
	})
}

func TestCostIsNeverShownAsNothing(t *testing.T) {
	t.Parallel()
	for want, spend := range map[string]domain.Spend{
		"$0.00": {Calls: 1}, "$0.000001": {Calls: 1, Cost: 1}, "$0.0042": {Calls: 1, Cost: 4200}, "$1235.00": {Calls: 1, Cost: 1_234_995_000},
		"about $0.01": {Calls: 1, Cost: 10_000, Estimated: 1}, "not metered": {Calls: 1, Unpriced: 1},
	} {
		require.Equal(t, want, spend.CostText())
	}
	require.Equal(t, "not metered", domain.Spend{}.CostText())
	cost, _ := domain.Price{Input: 1}.Cost(domain.Usage{Tokens: domain.Tokens{Input: 1}})
	require.EqualValues(t, 1, cost)
}

func TestDaysAreUTCs(t *testing.T) {
	t.Parallel()
	require.Equal(t, time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC), domain.Day(time.Date(2030, 1, 1, 20, 0, 0, 0, time.FixedZone("", -5*3600))))
}

func TestThreadIsToldOfACapThatTheAgentShruggedOff(t *testing.T) {
	t.Parallel()
	thread, now := &domain.Thread{}, time.Now()
	thread.OpenTurn(now)
	thread.Started("run", "", 0, now)
	thread.Account(domain.Receipt{Refusal: "At the cap."}, now)
	require.True(t, thread.Interrupting)
	thread.Ended(domain.Outcome{Status: domain.TurnFinished, Answer: "Half done."}, now)
	require.Len(t, thread.Changes.Added, 2)
	require.Equal(t, "At the cap.", thread.Changes.Added[1].Text)
}
