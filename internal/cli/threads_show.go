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
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/drive"
)

type threadsShowCommand struct {
	ID    string `arg:"" help:"The thread's id."`
	Steps bool   `help:"Show the agent's tool calls too."`
	JSON  bool   `help:"Print the API's thread, turns and messages as one JSON object."`
	remote
}

// Validate is called by the parser, so that its errors count as wrong usage.
func (c *threadsShowCommand) Validate() error {
	return errors.Join(c.remote.Validate(), domain.CheckThreadID(c.ID))
}

// A dossier is all that the API says of a thread.
type dossier struct {
	Thread   json.RawMessage  `json:"thread"`
	Turns    []client.Turn    `json:"turns"`
	Messages []client.Message `json:"messages"`
}

func (c *threadsShowCommand) Run(ctx context.Context, g *globals) error {
	return c.with(g, func(s *drive.Session) (err error) {
		var d dossier
		var t client.Thread
		if d.Thread, err = drive.Call[json.RawMessage](ctx, s, func(api drive.API) (*http.Response, error) { return api.GetThread(ctx, c.ID) }); err != nil {
			return err
		}
		if err := json.Unmarshal(d.Thread, &t); err != nil {
			return err
		} else if !t.Exists {
			return fmt.Errorf("there is no thread %q; `sark threads` lists them", c.ID)
		}
		if d.Turns, err = c.turns(ctx, s); err != nil {
			return err
		}
		if d.Messages, err = c.messages(ctx, s); err != nil {
			return err
		}
		if c.JSON {
			return printJSON(d)
		}
		return printText(describeThread(t) + describeTurns(d.Turns) + describeMessages(d.Messages))
	})
}

func (c *threadsShowCommand) turns(ctx context.Context, s *drive.Session) ([]client.Turn, error) {
	all, params := []client.Turn{}, &client.ListTurnsParams{}
	for {
		page, err := drive.Call[client.TurnList](ctx, s, func(api drive.API) (*http.Response, error) { return api.ListTurns(ctx, c.ID, params) })
		if err != nil || len(page.Turns) == 0 {
			return all, err
		}
		all = append(all, page.Turns...)
		params.After = all[len(all)-1].Number
	}
}

func (c *threadsShowCommand) messages(ctx context.Context, s *drive.Session) ([]client.Message, error) {
	all, params := []client.Message{}, &client.ListMessagesParams{Kind: []client.ListMessagesParamsKind{"user", "context", "agent", "notice"}}
	if c.Steps {
		params.Kind = append(params.Kind, "step")
	}
	for {
		page, err := drive.Call[client.MessageList](ctx, s, func(api drive.API) (*http.Response, error) { return api.ListMessages(ctx, c.ID, params) })
		if all = append(all, page.Messages...); err != nil || !page.HasMore {
			return all, err
		}
		params.After = all[len(all)-1].Seq
	}
}

func describeThread(t client.Thread) string {
	var text strings.Builder
	for _, row := range [][2]string{
		{"Thread", t.ThreadId}, {"Transport", string(t.Transport)}, {"Fork of", t.ForkedFrom},
		{"Phase", string(t.Phase)}, {"Waiting", t.Delay}, {"Queued", count(t.Queued, "message", "messages")},
		{"Sandbox", strings.TrimSpace(t.BoxId + " " + t.BoxState)}, {"Active", when(t.LastActivityAt)}, {"Error", t.LastError},
	} {
		if row[1] != "" {
			fmt.Fprintf(&text, "%-10s %s\n", row[0], cell(row[1]))
		}
	}
	return text.String()
}

func describeTurns(turns []client.Turn) string {
	span := func(from, to int64) string {
		if from == 0 || to == 0 {
			return "-"
		}
		return (time.Duration(to-from) * time.Millisecond).String()
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nTURN\tOPENED\tSTATUS\tWAITED\tRAN\tTOOLS\tCOST\tNOTE")
	for _, t := range turns {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%d\t%s\t%s\n", t.Number, when(t.OpenedAt), t.Status,
			span(t.OpenedAt, t.StartedAt), span(t.StartedAt, t.EndedAt), t.ToolCalls, t.Receipt.Spend.Cost, cell(cmp.Or(t.Error, t.Delay, t.Activity, "-")))
	}
	_ = table.Flush() // A Builder takes everything.
	return text.String()
}

// describeMessages indents every line of a message, so that none can pass for another's heading.
func describeMessages(messages []client.Message) string {
	var text strings.Builder
	for _, m := range messages {
		heading := strings.TrimSpace(string(m.Kind) + " " + cmp.Or(m.UserName, m.User, m.Tool))
		if m.Dropped {
			heading += " (dropped)"
		}
		fmt.Fprintf(&text, "\n%s  %s\n", when(m.CreatedAt), cell(heading))
		for line := range strings.Lines(drive.Text(m)) {
			fmt.Fprintf(&text, "    %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	return text.String()
}
