// Package meter prices the model calls that pass a gateway, and holds them to their caps.
//
// A call is charged an estimate before it leaves, in its run's receipt and in the ledger, and the true
// amount when it ends. So a crash leaves the estimate. Under a cap, a call leaves only if the cap would
// not be reached even if all those under way cost their most. So a cap is passed by one call at most.
package meter

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

const (
	ledgerTimeout = 5 * time.Second
	ledgerRetry   = 250 * time.Millisecond
)

// A Ledger keeps each day's spend. Its writes may be repeated.
type Ledger interface {
	OpenCharge(ctx context.Context, estimate domain.Charge) error
	CloseCharge(ctx context.Context, actual domain.Charge) error
	OpenCharges(ctx context.Context) ([]domain.Charge, error)
	// Spent leaves out open charges.
	Spent(ctx context.Context, day time.Time, account domain.Account) (domain.Spent, error)
}

// A Run is what calls are charged to. Two values for one run must be equal.
type Run interface {
	Account() domain.Account
	// Add puts facts on the run's receipt, and returns that.
	Add(facts domain.Receipt) domain.Receipt
}

// A Meter serves all of an installation's sandboxes, which are in one process.
type Meter struct {
	prices domain.Prices
	// ledger is nil where there is no database, and so no daily cap.
	ledger Ledger
	logger *slog.Logger
	// life ends with the process's service.
	life context.Context

	mu   sync.Mutex
	open map[*Call]struct{}
	// closed is closed and replaced when a call ends.
	closed chan struct{}
}

// New returns a meter that works until life ends. It closes the charges that an earlier one left open.
func New(life context.Context, prices domain.Prices, ledger Ledger, logger *slog.Logger) (*Meter, error) {
	m := &Meter{prices: prices, ledger: ledger, logger: logger, life: life, open: map[*Call]struct{}{}, closed: make(chan struct{})}
	if ledger == nil {
		return m, nil
	}
	charges, err := ledger.OpenCharges(life)
	for i := 0; err == nil && i < len(charges); i++ {
		err = ledger.CloseCharge(life, charges[i])
	}
	return m, err
}

// A Call is a model call that may leave. Write a successful reply's body to it, and End it whatever happens.
type Call struct {
	*Reply
	meter   *Meter
	run     Run
	charge  domain.Charge
	ceiling domain.Money
}

// Begin waits until a call may leave, which includes waiting out an outage of the ledger. A refusal is a
// *domain.Error. One for a cap also goes on the receipt, which stops the run.
func (m *Meter) Begin(ctx context.Context, run Run, request Request) (*Call, error) {
	account := run.Account()
	if account.Budget.Capped() {
		if refusal := m.screen(run, request); refusal != "" {
			return nil, domain.Errorf(domain.Invalid, "%s", refusal)
		}
	}
	c := &Call{Reply: NewReply(request), meter: m, run: run, ceiling: request.ceiling(m.prices)}
	c.charge = domain.Charge{ID: rand.Text(), User: account.User, Channel: account.Channel, Spend: NewReply(request).Spend(m.prices)}
	for {
		var refusal string
		var wait <-chan struct{}
		err := m.persist(ctx, func(ctx context.Context) (err error) {
			refusal, wait, err = m.admit(ctx, c, account)
			return err
		})
		if err != nil {
			return nil, err
		} else if refusal != "" {
			run.Add(domain.Receipt{Refusal: refusal})
			return nil, domain.Errorf(domain.Invalid, "%s", refusal)
		} else if wait == nil {
			break
		}
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if m.ledger != nil {
		if err := m.persist(ctx, func(ctx context.Context) error { return m.ledger.OpenCharge(ctx, c.charge) }); err != nil {
			c.close(domain.Spend{})
			return nil, err
		}
	}
	return c, nil
}

// screen refuses a capped run's call if it has no price, or if the run is being stopped.
func (m *Meter) screen(run Run, request Request) (refusal string) {
	receipt, lacking := run.Add(domain.Receipt{}), request.unpriced(m.prices)
	if receipt.Refusal != "" || lacking == "" {
		return receipt.Refusal
	}
	m.logger.Warn("refused a model call under a spend cap, as it has no price", "lacking", lacking)
	refusal = "This thread has a spend cap, and sark has no price for " + lacking + ". Its operator must add one under [prices]."
	if receipt.Calls == 0 {
		// This is the agent's own model. Unless it is stopped, Claude Code goes on to try older ones.
		run.Add(domain.Receipt{Refusal: refusal})
	}
	return refusal
}

const unpricedRefusal = "Stopped, because this thread has a spend cap and a model call used something that has no price. " +
	"Files are kept. sark's log tells its operator what to add under [prices]."

// admit opens a call, unless it returns a refusal or something to wait for. The lock covers the ledger's
// answer, so that a call which is ending counts there, or as open, or both.
func (m *Meter) admit(ctx context.Context, c *Call, account domain.Account) (refusal string, wait <-chan struct{}, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c.charge.Day = domain.Day(time.Now())
	if budget := account.Budget; budget.Capped() {
		var spent domain.Spent
		if budget.Daily() {
			if spent, err = m.ledger.Spent(ctx, c.charge.Day, account); err != nil {
				return "", nil, err
			}
		}
		atMost, own := m.underWay(c, spent)
		spent.Turn = own.Cost
		if refusal = budget.Reached(spent); refusal == "" && own.Unpriced > 0 {
			refusal = unpricedRefusal
		}
		if refusal != "" {
			return refusal, nil, nil
		} else if budget.Reached(atMost) != "" {
			return "", m.closed, nil
		}
	}
	m.open[c] = struct{}{}
	c.charge.First = c.run.Add(domain.Receipt{Spend: c.charge.Spend}).Calls == 1
	return "", nil, nil
}

// underWay returns the most that open calls could bring spent to, and the run's spend without its open calls.
func (m *Meter) underWay(c *Call, spent domain.Spent) (atMost domain.Spent, own domain.Spend) {
	own = c.run.Add(domain.Receipt{}).Spend
	for other := range m.open {
		add := func(shared bool, sum *domain.Money) {
			if shared {
				*sum = min(*sum+other.ceiling, boundless)
			}
		}
		add(other.run == c.run, &spent.Turn)
		add(other.charge.User == c.charge.User, &spent.UserDay)
		add(other.charge.Channel == c.charge.Channel, &spent.ChannelDay)
		if other.run == c.run {
			own = own.Minus(other.charge.Spend)
		}
	}
	spent.Turn += own.Cost
	return spent, own
}

// End charges the call. billed is false if the vendor turned it down, or never got it.
func (c *Call) End(billed bool) {
	actual := domain.Spend{Calls: 1}
	if billed {
		actual = c.Spend(c.meter.prices)
	} else {
		actual.Unpriced = c.charge.Spend.Unpriced
	}
	if actual.Unpriced > 0 && len(c.meter.prices) > 0 { // An operator who sets no prices needs no telling.
		c.meter.logger.Warn("a model call used something that has no price", "price", c.priceKey(""),
			"longCacheWrites", c.usage.LongWrites, "webSearches", c.usage.Searches, "otherModels", c.otherModels())
	}
	c.close(actual)
}

func (c *Call) otherModels() (models []string) {
	for _, s := range c.steps {
		if s.model != "" {
			models = append(models, s.model)
		}
	}
	return models
}

func (c *Call) close(actual domain.Spend) {
	m, charge := c.meter, c.charge
	if charge.Spend = actual; m.ledger != nil {
		// If the service stops first, the estimate stands.
		_ = m.persist(m.life, func(ctx context.Context) error { return m.ledger.CloseCharge(ctx, charge) })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c.run.Add(domain.Receipt{Spend: actual.Minus(c.charge.Spend)})
	delete(m.open, c)
	close(m.closed)
	m.closed = make(chan struct{})
}

// persist tries something on the ledger until it works or ctx ends. It cuts no try short for ctx, which
// would leave the outcome in doubt.
func (m *Meter) persist(ctx context.Context, try func(context.Context) error) error {
	for first := true; ; first = false {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), ledgerTimeout)
		err := try(limited)
		cancel()
		if err == nil {
			return nil
		} else if first {
			m.logger.Warn("a model call is waiting for the database", "error", err)
		}
		if !clock.Sleep(ctx, ledgerRetry) {
			return ctx.Err()
		}
	}
}
