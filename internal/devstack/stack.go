package devstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/devpg"
)

// Options say what a stack is for.
type Options struct {
	// Brief is for a stack that lasts for one command. It takes any port, and no Slack events.
	Brief  bool
	Logger *slog.Logger
}

// A Stack is sark and its database, running in this process.
type Stack struct {
	Address
	// Stopped is closed if the service ends by itself. Close says why.
	Stopped <-chan struct{}

	closers []func() error
}

// DatabaseDir is the folder of the stack's Postgres.
func DatabaseDir(dataDir string) string { return filepath.Join(dataDir, "postgres") }

// Start hosts the stack of adapted settings, or returns ErrHosted. ctx bounds only the start.
func Start(ctx context.Context, cfg config.Config, options Options) (*Stack, error) {
	s := &Stack{}
	if err := s.start(ctx, cfg, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, cfg config.Config, options Options) error {
	if err := Validate(cfg); err != nil {
		return err
	}
	lock, err := claim(cfg.DataDir)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, lock.Close)
	if cfg, err = withSecrets(cfg); err != nil {
		return err
	}
	if options.Brief && cfg.SlackBotToken != "" {
		// It would take events from the app's real service, and be gone before it had answered them.
		cfg.SlackAppToken, cfg.SlackSigningSecret = "", newSecret()
	}

	listener, err := listen(ctx, cfg.ListenAddr, options.Brief || !cfg.Given("LISTEN_ADDR"))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() error {
		_ = listener.Close() // the service closes it too, if it ran
		return nil
	})
	database, err := devpg.Start(ctx, DatabaseDir(cfg.DataDir), devpg.Options{})
	if errors.Is(err, devpg.ErrBusy) {
		return ErrHosted // a killed host's locks do not all fall at once
	} else if err != nil {
		return err
	}
	s.closers = append(s.closers, database.Close)
	cfg.DatabaseURL = database.URL()
	if err := cfg.Validate(); err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(cfg.DataDir, SecretsName), err)
	}

	service, err := app.New(ctx, cfg, app.Options{Listener: listener, Logger: options.Logger})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, service.Close)
	s.run(context.WithoutCancel(ctx), service)

	s.Address = Address{URL: config.LocalURL(listener.Addr().String()), Token: cfg.APIToken, Brief: options.Brief}
	content, err := json.Marshal(s.Address)
	if err != nil {
		return err
	}
	sign, err := publish(filepath.Join(cfg.DataDir, addressName), content)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, sign.Close)
	return nil
}

func (s *Stack) run(ctx context.Context, service *app.App) {
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	var err error
	go func() {
		defer close(stopped)
		err = service.Run(ctx)
	}()
	s.Stopped = stopped
	s.closers = append(s.closers, func() error {
		stop()
		<-stopped
		return err
	})
}

// Close stops the service and then its database. Active sandboxes run on, for the next host.
func (s *Stack) Close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	s.closers = nil
	return err
}

func listen(ctx context.Context, addr string, orAnyPort bool) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if orAnyPort && (errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES)) {
		return listen(ctx, "127.0.0.1:0", false)
	} else if err != nil {
		return nil, fmt.Errorf("LISTEN_ADDR: %w", err)
	}
	return listener, nil
}
