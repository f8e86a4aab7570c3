package jobs

import (
	"context"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// stopAtCap ends a turn whose day's budget is spent, before it gets a box or a prompt. It reports whether it did.
func (c *change) stopAtCap(next domain.Action) (bool, error) {
	if next != domain.DoClaimSlot && next != domain.DoBeginSend || c.t.Run == nil {
		return false, nil
	}
	profile, _ := c.s.Profiles.Of(c.t) // The step itself reports a profile that is gone.
	if !profile.Budget.Daily() {
		return false, nil
	}
	spent, err := c.tx.Spent(c.ctx, domain.Day(c.now), c.t.Payer(profile.Budget))
	reason := profile.Budget.Reached(spent)
	if err != nil || reason == "" {
		return false, err
	}
	c.t.Abort(reason, c.now)
	return c.t.Run == nil, nil
}

// A SpendQuery selects days, and says what to sum by.
type SpendQuery = store.SpendQuery

// MaxTotals is the most sums in one answer.
const MaxTotals = 50_000

// Usage sums what model calls have cost, on all threads that there have ever been.
func (s *Service) Usage(ctx context.Context, q SpendQuery) ([]domain.Total, error) {
	totals, err := s.Store.SpendTotals(ctx, q, MaxTotals+1)
	if len(totals) > MaxTotals {
		return nil, domain.Errorf(domain.Invalid, "That makes over %d rows. Ask for fewer days, or sum by less.", MaxTotals)
	}
	return totals, err
}
