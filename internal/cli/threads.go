package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/drive"
)

// threadsPage is the most threads that the API lists at once.
const threadsPage = 200

type threadsCommand struct {
	List threadsListCommand `cmd:"" default:"withargs" help:"List threads, most recently active first. This is the default."`
	Show threadsShowCommand `cmd:"" help:"Show a thread's state, turns and messages."`
}

type threadsListCommand struct {
	Phase     string `enum:",${phases}" default:"" placeholder:"PHASE" help:"Only threads in this phase: ${phases}."`
	Transport string `enum:",slack,memory" default:"" placeholder:"KIND" help:"Only slack threads, or only memory ones."`
	Prefix    string `placeholder:"TEXT" help:"Only threads whose id starts with this."`
	Limit     uint32 `default:"50" help:"The most threads to list, or 0 for all."`
	JSON      bool   `help:"Print a JSON array of the API's threads."`
	remote
}

func (c *threadsListCommand) Run(ctx context.Context, g *globals) error {
	return c.with(g, func(s *drive.Session) error {
		threads, more, err := c.fetch(ctx, s)
		if err != nil {
			return err
		}
		if err := c.print(threads); err != nil {
			return err
		}
		if more {
			s.Screen.Progress("There are more. --limit 0 lists them all.")
		}
		status, err := drive.Call[client.Status](ctx, s, func(api drive.API) (*http.Response, error) { return api.GetStatus(ctx) })
		if status.Paused {
			s.Screen.Progress("sark is paused: no turn starts until `sark resume`.")
		}
		return err
	})
}

// fetch keeps each thread as the API wrote it, since the generated types would turn null into "".
func (c *threadsListCommand) fetch(ctx context.Context, s *drive.Session) (threads []json.RawMessage, more bool, err error) {
	params := &client.ListThreadsParams{
		Phase: client.ListThreadsParamsPhase(c.Phase), Transport: client.ListThreadsParamsTransport(c.Transport), Prefix: c.Prefix, Limit: threadsPage,
	}
	for threads = []json.RawMessage{}; ; {
		if c.Limit > 0 {
			params.Limit = min(int64(c.Limit)-int64(len(threads)), threadsPage)
		}
		page, err := drive.Call[struct {
			Threads  []json.RawMessage
			PageInfo client.PageInfo
		}](ctx, s, func(api drive.API) (*http.Response, error) { return api.ListThreads(ctx, params) })
		threads, params.Cursor = append(threads, page.Threads...), page.PageInfo.NextCursor
		if err != nil || !page.PageInfo.HasMore || len(threads) == int(c.Limit) {
			return threads, page.PageInfo.HasMore, err
		}
	}
}

func (c *threadsListCommand) print(threads []json.RawMessage) error {
	if c.JSON {
		return printJSON(threads)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ACTIVE\tPHASE\tSANDBOX\tTURNS\tLAST TURN\tTHREAD")
	for _, raw := range threads {
		var t client.Thread
		if err := json.Unmarshal(raw, &t); err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n",
			when(t.LastActivityAt), t.Phase, cmp.Or(t.BoxState, "-"), t.Turn.Number, cmp.Or(t.Turn.Status, "-"), cell(t.ThreadId))
	}
	return errors.Join(table.Flush(), printText(text.String()))
}

func phaseNames() string {
	names := make([]string, len(domain.Phases))
	for i, phase := range domain.Phases {
		names[i] = string(phase)
	}
	return strings.Join(names, ", ")
}

func printText(text string) error {
	_, err := os.Stdout.WriteString(drive.Disarm(text))
	return err
}

// printJSON also escapes what JSON allows and a terminal would obey.
func printJSON(value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var safe strings.Builder
	for _, r := range string(encoded) {
		if drive.Obeyed(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err = fmt.Println(safe.String())
	return err
}

var spellBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, "\u2028", `\u2028`, "\u2029", `\u2029`)

// cell keeps a user's text to one cell of one line.
func cell(text string) string { return drive.Disarm(spellBreaks.Replace(text)) }

func when(millis int64) string { return time.UnixMilli(millis).Format(time.DateTime) }
