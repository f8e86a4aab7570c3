package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"text/tabwriter"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/drive"
)

type usageCommand struct {
	By   []client.GetUsageParamsBy `enum:"day,user,channel" default:"day,user,channel" placeholder:"KEYS" help:"What to sum by: any of day, user and channel, with commas. The default is all three."`
	From string                    `placeholder:"YYYY-MM-DD" help:"The first day, in UTC. The default makes 30 days."`
	To   string                    `placeholder:"YYYY-MM-DD" help:"The last day. The default is today."`
	JSON bool                      `help:"Print the API's answer."`
	remote
}

func (c *usageCommand) Run(ctx context.Context, g *globals) error {
	return c.with(g, func(s *drive.Session) error {
		// The generated types would turn a cost that is left out into 0.
		raw, err := drive.Call[json.RawMessage](ctx, s, func(api drive.API) (*http.Response, error) {
			return api.GetUsage(ctx, &client.GetUsageParams{From: c.From, To: c.To, By: c.By})
		})
		if err != nil {
			return err
		} else if c.JSON {
			return printJSON(raw)
		}
		var usage client.Usage
		if err := json.Unmarshal(raw, &usage); err != nil {
			return err
		}
		if len(usage.Rows) == 0 {
			return printText(fmt.Sprintf("sark saw no model call from %s to %s (UTC). On Boat, spend is not metered.\n", usage.From, usage.To))
		}
		s.Screen.Progress(fmt.Sprintf("From %s to %s, in UTC.", usage.From, usage.To))
		return c.print(usage)
	})
}

func (c *usageCommand) print(usage client.Usage) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	figures := func(row client.UsageRow) {
		tokens := row.Spend.Tokens
		fmt.Fprintf(table, "%d\t%d\t%d\t%d\t%d\t%s\n", row.Turns, tokens.Input, tokens.CacheRead, tokens.CacheWrite, tokens.Output, row.Spend.Cost)
	}
	for _, key := range c.By {
		fmt.Fprint(table, strings.ToUpper(string(key)), "\t")
	}
	fmt.Fprintln(table, "TURNS\tINPUT\tCACHE READ\tCACHE WRITE\tOUTPUT\tCOST")
	for _, row := range usage.Rows {
		keys := map[client.GetUsageParamsBy]string{"day": row.Day, "user": row.User, "channel": row.Channel}
		for _, key := range c.By {
			fmt.Fprint(table, cell(cmp.Or(keys[key], "-")), "\t")
		}
		figures(row)
	}
	fmt.Fprint(table, "TOTAL", strings.Repeat("\t", len(c.By)))
	figures(usage.Total)
	return errors.Join(table.Flush(), printText(text.String()))
}
