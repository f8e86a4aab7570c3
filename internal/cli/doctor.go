package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/doctor"
	"github.com/sark/sark/internal/drive"
)

type doctorCommand struct {
	Dev bool `help:"Check what 'sark dev' and 'sark drive' use. This is the default when DATABASE_URL is not set."`
}

func (c doctorCommand) Run(ctx context.Context, g *globals) error {
	cfg, err := g.settings()
	if err != nil {
		return err
	}
	findings, healthy, width := doctor.Examine(ctx, cfg, c.Dev || cfg.DatabaseURL == ""), true, 14
	for _, f := range findings {
		healthy, width = healthy && f.OK, max(width, len(f.Subject)+1)
	}
	for _, f := range findings {
		printFinding(f, width)
	}
	if !healthy {
		return errors.New("some checks failed")
	}
	return nil
}

func printFinding(f domain.Finding, width int) {
	verdict := "ok"
	if !f.OK {
		verdict = "FAIL"
	}
	fmt.Printf("%-4s  %-*s %s\n", verdict, width, f.Subject, drive.Disarm(domain.Line(f.Detail, 1000)))
	if f.Remedy != "" {
		fmt.Printf("%*s %s\n", width+6, "to mend:", drive.Disarm(f.Remedy))
	}
}
