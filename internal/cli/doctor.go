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
	healthy := true
	for _, f := range doctor.Examine(ctx, cfg, c.Dev || cfg.DatabaseURL == "") {
		healthy = healthy && f.OK
		printFinding(f)
	}
	if !healthy {
		return errors.New("some checks failed")
	}
	return nil
}

func printFinding(f domain.Finding) {
	verdict := "ok"
	if !f.OK {
		verdict = "FAIL"
	}
	fmt.Printf("%-4s  %-14s %s\n", verdict, f.Subject, drive.Disarm(domain.Line(f.Detail, 1000)))
	if f.Remedy != "" {
		fmt.Printf("%20s %s\n", "to mend:", drive.Disarm(f.Remedy))
	}
}
