package domain

import (
	"fmt"
	"time"
)

// An Account says who pays for a run, and how much they may. Its tags are a storage format.
type Account struct {
	// User is "" for all API callers who name none, and Channel is NoChannel outside Slack.
	User    string `json:"user,omitempty"`
	Channel string `json:"channel,omitempty"`
	Budget  Budget `json:"budget,omitzero"`
}

// Payer returns the account of the thread's newest turn.
func (t *Thread) Payer(budget Budget) Account {
	account := Account{User: t.Turn.Requester.ID, Channel: NoChannel, Budget: budget}
	if t.Slack != nil {
		account.Channel = t.Slack.Channel
	}
	return account
}

// Day is the start of the day that spend at a time counts toward. Days are UTC's.
func Day(at time.Time) time.Time { return at.UTC().Truncate(24 * time.Hour) }

// Spent is what counts against each of a Budget's caps.
type Spent struct {
	Turn, UserDay, ChannelDay Money
}

// Capped reports whether the budget has any cap.
func (b Budget) Capped() bool { return b != Budget{} }

// Daily reports whether the budget has a cap that other threads spend toward.
func (b Budget) Daily() bool { return b.PerUserDay > 0 || b.PerChannelDay > 0 }

// Reached says, for the thread, which cap is used up. It is "" if none is.
func (b Budget) Reached(spent Spent) string {
	const tomorrow = "Files are kept: send a message after midnight UTC to carry on."
	for _, c := range []struct {
		limit  int64
		spent  Money
		format string
	}{
		{b.PerChannelDay, spent.ChannelDay, "This channel has spent %s today, and its daily cap is %s. " + tomorrow},
		{b.PerUserDay, spent.UserDay, "The person who began this turn has spent %s today, and their daily cap is %s. " + tomorrow},
		{b.PerTurn, spent.Turn, "This turn has spent %s, and the cap for a turn is %s. Files are kept: send a message to carry on."},
	} {
		if c.limit > 0 && c.spent >= Money(c.limit) {
			return "Stopped at a spend cap. " + fmt.Sprintf(c.format, c.spent, Money(c.limit))
		}
	}
	return ""
}

// A Charge is one model call in the ledger.
type Charge struct {
	// ID is unique to the call.
	ID            string
	Day           time.Time
	User, Channel string
	// First marks a turn's first call, by which turns are counted.
	First bool
	Spend Spend
}

// A Total is the spend of some turns. Of Day, User and Channel, only those that it was summed by are set.
type Total struct {
	Day           time.Time
	User, Channel string
	Turns         int64
	Spend
}
