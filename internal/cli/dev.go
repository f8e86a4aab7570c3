package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/devstack"
	"github.com/sark/sark/internal/drive"
	"github.com/sark/sark/internal/logging"
)

type devCommand struct{}

func (devCommand) Run(ctx context.Context, g *globals) error {
	cfg, err := g.settings()
	if err != nil {
		return err
	}
	cfg, notes := devstack.Adapt(cfg)
	screen := &drive.Screen{Err: os.Stderr}
	for _, note := range notes {
		screen.Progress(note)
	}
	logger := logging.Redacted(slog.New(slog.NewTextHandler(os.Stderr, nil)), cfg.Secrets())
	slog.SetDefault(logger)

	stack, err := hostWhenFree(ctx, cfg, logger, screen)
	if err != nil {
		return err
	}
	backend := cfg.BoxBackend
	if backend == config.BackendBwrap && !cfg.Given("BOX_BACKEND") {
		backend = "self-hosted" // Docker stands in if bubblewrap cannot start.
	}
	fmt.Printf("sark is running at %s, with the %s agent in %s sandboxes.\n", stack.URL, cfg.BoxProvider, backend)
	fmt.Printf("Its generated API token and admin password are in %s.\n", filepath.Join(cfg.DataDir, devstack.SecretsName))
	fmt.Println(`In another terminal, try: sark drive --thread demo "uname -a"`)
	select {
	case <-ctx.Done():
	case <-stack.Stopped:
	}
	return stack.Close()
}

// hostWhenFree waits out any `sark drive` that is hosting the stack.
func hostWhenFree(ctx context.Context, cfg config.Config, logger *slog.Logger, screen *drive.Screen) (*devstack.Stack, error) {
	for ; ctx.Err() == nil; time.Sleep(devstack.RetryPause) {
		if other, found := devstack.Find(cfg.DataDir); found && !other.Brief {
			return nil, fmt.Errorf("`sark dev` is already running on %s, at %s", cfg.DataDir, other.URL)
		} else if found {
			screen.Progress("Waiting for a `sark drive` to finish with the data folder.")
			continue
		}
		if stack, err := devstack.Start(ctx, cfg, devstack.Options{Logger: logger}); !errors.Is(err, devstack.ErrHosted) {
			return stack, err
		}
	}
	return nil, ctx.Err()
}
