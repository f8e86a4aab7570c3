package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/drive"
)

type pruneCommand struct {
	OlderThan age  `required:"" placeholder:"AGE" help:"Only threads that have been quiet for this long, such as 30d, 8w or 12h."`
	DryRun    bool `help:"List the threads, and destroy nothing."`
	Strays    bool `help:"Also destroy the old sandboxes that belong to no thread."`
	remote
}

// An age is in seconds.
type age int64

var (
	ageFormat = regexp.MustCompile(`^(\d{1,9}) ?([shdw])$`)
	ageUnits  = map[string]age{"s": 1, "h": 3600, "d": 86_400, "w": 7 * 86_400}
)

// UnmarshalText takes no "m": whoever meant months would lose everything older than a few minutes.
func (a *age) UnmarshalText(text []byte) error {
	if parts := ageFormat.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text)))); parts != nil {
		n, _ := strconv.Atoi(parts[1])
		if *a = age(n) * ageUnits[parts[2]]; *a > 0 && *a <= 36_500*ageUnits["d"] {
			return nil
		}
	}
	return errors.New("give a whole number of weeks, days, hours or seconds, from 1s to 36500d, as in 8w, 30d or 12h")
}

func (c *pruneCommand) Run(ctx context.Context, g *globals) error {
	return c.with(g, func(s *drive.Session) error {
		var total pruneTotal
		err := c.batches(ctx, s, &total)
		if err == nil || total.threads+total.boxes > 0 {
			fmt.Fprintln(os.Stderr, total.summary(c.DryRun))
		}
		if err == nil && total.left > 0 {
			err = fmt.Errorf("%s could not be destroyed yet; sark keeps trying while it runs, and its log says why", count(total.left, "sandbox", "sandboxes"))
		}
		return err
	})
}

func (c *pruneCommand) batches(ctx context.Context, s *drive.Session, total *pruneTotal) error {
	request := client.Prune{OlderThanSeconds: int64(c.OlderThan), DryRun: c.DryRun, Strays: c.Strays}
	for {
		batch, err := drive.Call[client.PruneResult](ctx, s, func(api drive.API) (*http.Response, error) { return api.Prune(ctx, request) })
		if err != nil {
			return err
		}
		total.kept, total.left = total.kept+batch.Kept, total.left+batch.BoxesLeft
		var lines strings.Builder
		for _, t := range batch.Threads {
			if total.threads++; t.BoxId != "" {
				total.boxes++
			}
			note := ""
			if t.Deleted {
				note = " (deleted)"
			}
			fmt.Fprintf(&lines, "%s  %s%s\n", when(t.LastActivityAt), cell(t.ThreadId), note)
		}
		for _, id := range batch.Strays {
			if c.Strays {
				total.boxes++
				fmt.Fprintf(&lines, "%s (a sandbox of no thread)\n", id)
			} else {
				total.strays++
			}
		}
		if _, err := os.Stdout.WriteString(lines.String()); err != nil || !batch.PageInfo.HasMore {
			return err
		}
		request.Cursor = batch.PageInfo.NextCursor
	}
}

type pruneTotal struct{ threads, boxes, kept, left, strays int64 }

func (t pruneTotal) summary(dryRun bool) string {
	verb := "Destroyed"
	if dryRun {
		verb = "Would destroy"
	}
	text := fmt.Sprintf("%s %s and %s.", verb, count(t.threads, "thread", "threads"), count(t.boxes-t.left, "sandbox", "sandboxes"))
	if t.kept > 0 {
		text += fmt.Sprintf(" Kept %s: in use, or the template.", count(t.kept, "old thread", "old threads"))
	}
	if t.strays > 0 {
		text += fmt.Sprintf(" Kept %s that no thread has: see --strays.", count(t.strays, "old sandbox", "old sandboxes"))
	}
	return text
}
