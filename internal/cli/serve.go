package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/logging"
)

type serveCommand struct{}

func (serveCommand) Run(ctx context.Context, g *globals) error {
	cfg, err := g.settings()
	if err != nil {
		return err
	}
	if err := cfg.Validate(); err != nil {
		return err
	}
	logger := logging.Redacted(slog.New(slog.NewJSONHandler(os.Stderr, nil)), cfg.Secrets())
	slog.SetDefault(logger)

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.ListenAddr)
	if err != nil {
		return fmt.Errorf("LISTEN_ADDR: %w", err)
	}
	defer listener.Close()
	service, err := app.New(ctx, cfg, app.Options{Listener: listener, Logger: logger})
	if err != nil {
		return err
	}
	logger.InfoContext(ctx, "serving", "version", app.Version(), "url", "http://"+listener.Addr().String(),
		"backend", cfg.BoxBackend, "agent", cfg.BoxProvider, "api", cfg.APIToken != "", "slack", cfg.SlackBotToken != "")
	defer logger.InfoContext(ctx, "stopped")
	return errors.Join(service.Run(ctx), service.Close())
}
