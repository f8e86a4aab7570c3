package app

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/bwrap"
	"github.com/sark/sark/box/docker"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
)

// engines starts sandboxes with the engine that the settings name. It stops them with either, since one
// may still be running from before the settings changed.
type engines struct {
	bwrap  bwrap.Engine
	docker *docker.Engine
	// mayFallBack is set when `dev` or `drive` chose bubblewrap, and the user did not.
	mayFallBack bool
	useDocker   atomic.Bool
	logger      *slog.Logger
}

func newEngines(cfg config.Config, options Options) (*engines, error) {
	if !strings.HasPrefix(cfg.DockerHost, "unix://") && cfg.BoxBackend != config.BackendDocker {
		cfg.DockerHost = "unix://" + os.DevNull // An engine elsewhere cannot see the boxes, so it is never called.
	}
	containers, err := docker.New(docker.Config{
		Host: cfg.DockerHost, Image: cfg.BoxImage, Runtime: cfg.BoxRuntime,
		MemoryMB: cfg.BoxMemoryMB, CPUs: cfg.BoxCPUs, Processes: cfg.BoxProcesses,
	})
	if err != nil {
		return nil, err
	}
	e := &engines{
		bwrap: bwrap.Engine{Program: options.AgentProgram}, docker: containers,
		mayFallBack: !cfg.Given("BOX_BACKEND"), logger: options.Logger,
	}
	e.useDocker.Store(cfg.BoxBackend == config.BackendDocker)
	return e, nil
}

func (e *engines) Start(ctx context.Context, launch selfhost.Launch, ready <-chan struct{}) error {
	if e.useDocker.Load() {
		return e.docker.Start(ctx, launch, ready)
	}
	first := e.bwrap.Start(ctx, launch, ready)
	if first == nil || !e.mayFallBack || ctx.Err() != nil {
		return first
	}
	second := e.docker.Start(ctx, launch, ready)
	if domain.CodeOf(second) == domain.Permanent {
		return domain.Errorf(domain.Permanent, "Neither Docker nor bubblewrap starts a sandbox, and either would do. %s Or: %s",
			domain.Classify(second).Message, domain.Classify(first).Message).
			Because(errors.Join(domain.Classify(first).Cause, domain.Classify(second).Cause))
	}
	if second == nil && !e.useDocker.Swap(true) {
		e.logger.WarnContext(ctx, "bubblewrap cannot start a sandbox, so sark is using Docker", "error", first)
	}
	return second
}

func (e *engines) Stop(ctx context.Context, place selfhost.Place) error {
	return errors.Join(e.bwrap.Stop(ctx, place), e.docker.Stop(ctx, place))
}

func (e *engines) Alive(ctx context.Context, place selfhost.Place) (bool, error) {
	if alive, err := e.bwrap.Alive(ctx, place); alive || err != nil {
		return alive, err
	}
	return e.docker.Alive(ctx, place)
}

func (*engines) Owner() (uid, gid int) { return selfhost.Unprivileged() }

func (e *engines) Check(ctx context.Context, provider agent.Provider) []domain.Finding {
	if !e.useDocker.Load() {
		return nil
	}
	return e.docker.Check(ctx, provider)
}

func (e *engines) Close() error { return e.docker.Close() }
