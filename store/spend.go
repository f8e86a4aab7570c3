package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// OpenCharge records a model call's estimate. It may be repeated.
func (s *Store) OpenCharge(ctx context.Context, c domain.Charge) error {
	raw, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return s.q.OpenCharge(ctx, db.OpenChargeParams{ID: c.ID, Charge: raw})
}

// CloseCharge adds what a call came to into its day's sums, if it is still open.
func (s *Store) CloseCharge(ctx context.Context, c domain.Charge) error {
	tokens := c.Spend.Tokens
	row := db.CloseChargeParams{
		ID: c.ID, Day: c.Day, UserID: c.User, Channel: c.Channel,
		Calls: c.Spend.Calls, Unpriced: c.Spend.Unpriced, Estimated: c.Spend.Estimated, Cost: int64(c.Spend.Cost),
		Input: tokens.Input, Output: tokens.Output, CacheRead: tokens.CacheRead, CacheWrite: tokens.CacheWrite,
	}
	if c.First {
		row.Turns = 1
	}
	return s.q.CloseCharge(ctx, row)
}

// OpenCharges returns those that have not been closed.
func (r Reader) OpenCharges(ctx context.Context) ([]domain.Charge, error) {
	rows, err := r.q.ListOpenCharges(ctx)
	return decodeAll(rows, err, func(raw []byte) (c domain.Charge, err error) {
		err = json.Unmarshal(raw, &c)
		return c, err
	})
}

// Spent sums a day's closed charges for an account's user, and for its channel.
func (r Reader) Spent(ctx context.Context, day time.Time, account domain.Account) (domain.Spent, error) {
	row, err := r.q.GetSpent(ctx, db.GetSpentParams{Day: day, UserID: account.User, Channel: account.Channel})
	return domain.Spent{UserDay: domain.Money(row.ByUser), ChannelDay: domain.Money(row.ByChannel)}, err
}

// A SpendQuery selects days, both included, and says what to sum by.
type SpendQuery struct {
	First, Last              time.Time
	ByDay, ByUser, ByChannel bool
}

// SpendTotals returns the first sums, in order of day and then dearest first.
func (r Reader) SpendTotals(ctx context.Context, q SpendQuery, limit int) ([]domain.Total, error) {
	rows, err := r.q.SumSpend(ctx, db.SumSpendParams{
		FirstDay: q.First, LastDay: q.Last, ByDay: q.ByDay, ByUser: q.ByUser, ByChannel: q.ByChannel, RowLimit: small(limit),
	})
	return decodeAll(rows, err, func(row db.SumSpendRow) (domain.Total, error) {
		return domain.Total{Day: row.OnDay, User: row.OfUser, Channel: row.InChannel, Turns: row.Turns, Spend: domain.Spend{
			Calls: row.Calls, Cost: domain.Money(row.Cost), Unpriced: row.Unpriced, Estimated: row.Estimated,
			Tokens: domain.Tokens{Input: row.Input, Output: row.Output, CacheRead: row.CacheRead, CacheWrite: row.CacheWrite},
		}}, nil
	})
}
