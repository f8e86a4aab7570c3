package httpapi

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

const defaultUsageDays = 30

// Spend is what some model calls came to.
type Spend struct {
	Metered        bool    `json:"metered" doc:"Whether sark knows the cost. It does not on Boat, or when a model has no price."`
	Cost           string  `json:"cost" doc:"The cost for people to read: an amount, or \"not metered\"." example:"$0.42"`
	CostMicros     *int64  `json:"costMicros,omitempty" doc:"The cost in millionths of a dollar. It is left out, and never 0, when it is not metered." example:"421500"`
	ModelCalls     int64   `json:"modelCalls,omitempty" doc:"How many model calls sark passed on."`
	UnpricedCalls  int64   `json:"unpricedCalls,omitempty" doc:"How many of them used something that has no price."`
	PricedMicros   int64   `json:"pricedMicros,omitempty" doc:"When there are such calls, the cost of all that did have a price."`
	EstimatedCalls int64   `json:"estimatedCalls,omitempty" doc:"How many are estimates, because they were cut off or are under way."`
	Tokens         *Tokens `json:"tokens,omitempty" doc:"Left out when sark saw no model call."`
}

// Tokens are counted once each.
type Tokens struct {
	Input      int64 `json:"input" doc:"Input that was neither read from the cache nor written to it."`
	Output     int64 `json:"output" doc:"Output, with reasoning."`
	CacheRead  int64 `json:"cacheRead" doc:"Input that was read from the cache."`
	CacheWrite int64 `json:"cacheWrite" doc:"Input that was written to it."`
}

func showSpend(s domain.Spend) Spend {
	shown := Spend{Metered: s.Metered(), Cost: s.CostText(), ModelCalls: s.Calls, UnpricedCalls: s.Unpriced, EstimatedCalls: s.Estimated}
	if shown.Metered {
		shown.CostMicros = new(int64(s.Cost))
	} else {
		shown.PricedMicros = int64(s.Cost)
	}
	if s.Calls > 0 {
		shown.Tokens = new(Tokens(s.Tokens))
	}
	return shown
}

// A Receipt is what a turn used and reached. On Boat, sark sees only the duration.
type Receipt struct {
	DurationMs   int64    `json:"durationMs,omitempty" doc:"From openedAt to endedAt, once the turn has ended."`
	Spend        Spend    `json:"spend" doc:"What its model calls came to."`
	Hosts        []string `json:"hosts,omitempty" nullable:"false" doc:"The hosts that the sandbox reached, or tried to, during the turn."`
	RefusedHosts []string `json:"refusedHosts,omitempty" nullable:"false" doc:"The hosts that it was kept from."`
	MoreHosts    bool     `json:"moreHosts,omitempty" doc:"True if there were over 64 of either, and the later ones are left out."`
	Branch       string   `json:"branch,omitempty" doc:"The last branch that it pushed." example:"sark/fix-export"`
	PullRequest  string   `json:"pullRequest,omitempty" doc:"The link to the last pull request that it opened or updated." example:"https://github.com/example/app/pull/7"`
}

func showReceipt(turn domain.Turn) Receipt {
	r := turn.Receipt
	shown := Receipt{
		Spend: showSpend(r.Spend), Hosts: r.Hosts, RefusedHosts: r.RefusedHosts, MoreHosts: r.MoreHosts, Branch: r.Branch, PullRequest: r.PullRequest,
	}
	if turn.Status.Over() {
		shown.DurationMs = millis(turn.EndedAt) - millis(turn.OpenedAt)
	}
	return shown
}

// Usage is the spend of some days.
type Usage struct {
	From  string     `json:"from" doc:"The first day, in UTC." example:"2030-01-01"`
	To    string     `json:"to" doc:"The last day." example:"2030-01-30"`
	Rows  []UsageRow `json:"rows" nullable:"false" doc:"In order of day, and then dearest first."`
	Total UsageRow   `json:"total" doc:"The sum of the rows."`
}

// A UsageRow is one sum. It has day, user and channel only if it is summed by them.
type UsageRow struct {
	Day     string `json:"day,omitempty" doc:"In UTC." example:"2030-01-15"`
	User    string `json:"user,omitempty" doc:"The id of whoever asked. It is left out for turns that name nobody." example:"U0123456789"`
	Channel string `json:"channel,omitempty" doc:"A Slack channel's id, or api for threads outside Slack." example:"C0123456789"`
	Turns   int64  `json:"turns" doc:"How many turns made their first model call then."`
	Spend   Spend  `json:"spend" doc:"What the model calls came to."`
}

type usageInput struct {
	From string   `query:"from" doc:"The first day, in UTC. The default makes 30 days." example:"2030-01-01"`
	To   string   `query:"to" doc:"The last day. The default is today." example:"2030-01-30"`
	By   []string `query:"by" enum:"day,user,channel" doc:"What to sum by, separated by commas. The default is all three."`
}

func (a *api) addUsage() {
	route(a, huma.Operation{
		OperationID: "getUsage", Method: http.MethodGet, Path: "/api/usage", Tags: []string{"Service"}, Summary: "Sum tokens and cost",
		Description: "Sums the model calls that have ended, also those of threads that were deleted or pruned. On Boat there are none, as sark cannot see them.",
	}, a.usage)
}

func readDay(name, text string, otherwise time.Time) (time.Time, error) {
	if text == "" {
		return otherwise, nil
	}
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return day, domain.Errorf(domain.Invalid, "%s must be a day, written as YYYY-MM-DD.", name)
	}
	return day, nil
}

func (a *api) usage(ctx context.Context, in *usageInput) (_ Usage, err error) {
	by := func(name string) bool { return len(in.By) == 0 || slices.Contains(in.By, name) }
	q := jobs.SpendQuery{ByDay: by("day"), ByUser: by("user"), ByChannel: by("channel")}
	if q.Last, err = readDay("to", in.To, domain.Day(time.Now())); err != nil {
		return Usage{}, err
	}
	if q.First, err = readDay("from", in.From, q.Last.AddDate(0, 0, 1-defaultUsageDays)); err != nil {
		return Usage{}, err
	}
	if q.First.After(q.Last) {
		return Usage{}, domain.Errorf(domain.Invalid, "from must not be after to, which is %s.", q.Last.Format(time.DateOnly))
	}
	totals, err := a.Service.Usage(ctx, q)
	usage := Usage{From: q.First.Format(time.DateOnly), To: q.Last.Format(time.DateOnly), Rows: make([]UsageRow, len(totals))}
	var sum domain.Spend
	for i, total := range totals {
		usage.Rows[i] = UsageRow{User: total.User, Channel: total.Channel, Turns: total.Turns, Spend: showSpend(total.Spend)}
		if q.ByDay {
			usage.Rows[i].Day = total.Day.Format(time.DateOnly)
		}
		usage.Total.Turns += total.Turns
		sum = sum.Plus(total.Spend)
	}
	usage.Total.Spend = showSpend(sum)
	return usage, err
}
