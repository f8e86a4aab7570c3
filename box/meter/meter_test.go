package meter_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/pgtest"
	"github.com/sark/sark/migrations"
	"github.com/sark/sark/store"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type run struct {
	account domain.Account
	mu      sync.Mutex
	receipt domain.Receipt
}

func (r *run) Account() domain.Account { return r.account }

func (r *run) Add(facts domain.Receipt) domain.Receipt {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.receipt = r.receipt.With(facts)
	return r.receipt
}

func newLedger(t *testing.T) *store.Store {
	t.Parallel()
	url := pgtest.URL(t)
	require.NoError(t, migrations.Up(t.Context(), url))
	ledger, err := store.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(ledger.Close)
	return ledger
}

func newMeter(t *testing.T, ledger meter.Ledger) *meter.Meter {
	m, err := meter.New(t.Context(), domain.Prices{"m": {Output: 1e6}}, ledger, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return m
}

// begin starts a call that can cost up to 100.
func begin(ctx context.Context, m *meter.Meter, r *run, more string) (*meter.Call, error) {
	request, err := meter.ReadRequest(meter.Messages, []byte(`{"model":"m","max_tokens":100`+more+`}`))
	if err != nil {
		return nil, err
	}
	return m.Begin(ctx, r, request)
}

func end(call *meter.Call, cost int) {
	_, _ = fmt.Fprintf(call, `{"usage":{"output_tokens":%d}}`, cost)
	call.End(true)
}

func total(t *testing.T, ledger *store.Store) domain.Total {
	totals, err := ledger.SpendTotals(t.Context(), store.SpendQuery{Last: time.Now().AddDate(0, 0, 1)}, 10)
	require.NoError(t, err)
	require.Len(t, totals, 1)
	return totals[0]
}

func TestRacingCallsPassACapByOneCallAtMost(t *testing.T) {
	t.Parallel()
	for name, budget := range map[string]domain.Budget{"turn": {PerTurn: 1000}, "user": {PerUserDay: 1000}, "channel": {PerChannelDay: 1000}} {
		t.Run(name, func(t *testing.T) {
			ledger := newLedger(t)
			m, runs := newMeter(t, ledger), make([]*run, 16)
			var callers sync.WaitGroup
			for i := range runs {
				runs[i] = &run{account: domain.Account{User: "ann", Channel: fmt.Sprint(i), Budget: budget}}
				switch name {
				case "turn":
					runs[i] = runs[0]
				case "channel":
					runs[i].account = domain.Account{User: fmt.Sprint(i), Channel: "C1", Budget: budget}
				}
				callers.Go(func() {
					for random := rand.New(rand.NewPCG(1, uint64(i))); ; {
						call, err := begin(t.Context(), m, runs[i], "")
						if err != nil {
							return
						}
						end(call, 1+random.IntN(100))
					}
				})
			}
			callers.Wait()
			sum := total(t, ledger)
			require.True(t, sum.Cost >= 1000 && sum.Cost < 1100, "spent %d", sum.Cost)
			for _, r := range runs {
				require.Contains(t, r.receipt.Refusal, "Stopped at a spend cap")
			}
		})
	}
}

func TestCallsRunSideBySideUntilTheyCouldReachACap(t *testing.T) {
	m, r := newMeter(t, newLedger(t)), &run{account: domain.Account{Budget: domain.Budget{PerUserDay: 250}}}
	var calls []*meter.Call
	for range 3 {
		call, err := begin(t.Context(), m, r, "")
		require.NoError(t, err)
		calls = append(calls, call)
	}
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := begin(brief, m, r, "")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = begin(t.Context(), m, &run{account: domain.Account{User: "ben", Budget: r.account.Budget}}, "")
	require.NoError(t, err)

	go end(calls[0], 10)
	_, err = begin(t.Context(), m, r, "")
	require.NoError(t, err)
	require.Empty(t, r.Add(domain.Receipt{}).Refusal)
}

func TestYesterdayDoesNotCount(t *testing.T) {
	ledger := newLedger(t)
	require.NoError(t, ledger.OpenCharge(t.Context(), domain.Charge{ID: "old", Day: domain.Day(time.Now()).AddDate(0, 0, -1), Spend: domain.Spend{Calls: 1, Cost: 500}}))
	_, err := begin(t.Context(), newMeter(t, ledger), &run{account: domain.Account{Budget: domain.Budget{PerUserDay: 1}}}, "")
	require.NoError(t, err)
	require.EqualValues(t, 500, total(t, ledger).Cost)
}

func TestWhatHasNoPriceCannotBeSpentUnderACap(t *testing.T) {
	m, r := newMeter(t, newLedger(t)), &run{account: domain.Account{Budget: domain.Budget{PerTurn: 1e6}}}
	for more, words := range map[string]string{`,"speed":"fast"`: "the model m:fast", `,"tools":[{"type":"web_search_1"}]`: "web_search"} {
		fresh := &run{account: r.account}
		for _, options := range []string{more, ""} {
			_, err := begin(t.Context(), m, fresh, options)
			require.ErrorContains(t, err, words, "a refusal of the first call stops the run")
		}
	}
	call, err := begin(t.Context(), m, r, "")
	require.NoError(t, err)
	_, err = begin(t.Context(), m, r, `,"speed":"fast"`)
	require.ErrorContains(t, err, "the model m:fast")
	require.Empty(t, r.receipt.Refusal, "a refusal of a later one does not")
	_, _ = fmt.Fprint(call, `{"usage":{"output_tokens":1,"inference_geo":"us"}}`)
	call.End(true)
	_, err = begin(t.Context(), m, r, "")
	require.ErrorContains(t, err, "something that has no price")
	require.NotEmpty(t, r.receipt.Refusal)
}

// A lossyLedger commits each write, and loses every other reply.
type lossyLedger struct {
	*store.Store
	writes atomic.Int64
}

func (l *lossyLedger) lose(err error) error {
	if l.writes.Add(1)%2 == 1 {
		return errors.New("the connection broke")
	}
	return err
}

func (l *lossyLedger) OpenCharge(ctx context.Context, c domain.Charge) error {
	return l.lose(l.Store.OpenCharge(ctx, c))
}

func (l *lossyLedger) CloseCharge(ctx context.Context, c domain.Charge) error {
	return l.lose(l.Store.CloseCharge(ctx, c))
}

func TestACallIsChargedOnceThoughRepliesAreLost(t *testing.T) {
	ledger, r := newLedger(t), &run{}
	call, err := begin(t.Context(), newMeter(t, &lossyLedger{Store: ledger}), r, "")
	require.NoError(t, err)
	end(call, 7)
	newMeter(t, ledger)
	want := domain.Spend{Calls: 1, Cost: 7, Tokens: domain.Tokens{Output: 7}}
	require.Equal(t, want, r.receipt.Spend)
	require.Equal(t, want, total(t, ledger).Spend)
}
