// Package app wires sark together. It alone picks the implementations.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi"
	"github.com/sark/sark/httpapi/web"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/logging"
	"github.com/sark/sark/internal/metrics"
	"github.com/sark/sark/jobs"
	"github.com/sark/sark/mcp"
	"github.com/sark/sark/migrations"
	"github.com/sark/sark/slack"
	"github.com/sark/sark/store"
)

// shutdownTimeout is how long requests get to finish when the service stops.
const shutdownTimeout = 10 * time.Second

// Options are what an App needs besides the settings.
type Options struct {
	// Listener is where the App serves. Its address is the default PUBLIC_URL. Run closes it.
	Listener net.Listener
	Logger   *slog.Logger

	// The rest have no setting, and are for tests.
	SweepEvery time.Duration
	// AgentProgram is the agent that bubblewrap sandboxes get, in place of the one on PATH.
	AgentProgram string
	// Network replaces the host's for sandboxes' egress.
	Network gateway.Network
}

// An App is one replica.
type App struct {
	Service *jobs.Service
	// PublicURL is where others reach it.
	PublicURL string

	config  config.Config
	catalog config.Catalog
	options Options
	store   *store.Store
	backend Backend
	metrics *metrics.Metrics
	mux     *http.ServeMux
	// door is nil when Slack is not set up.
	door  *slack.Door
	pages *web.Pages
}

// New migrates the database and makes a replica, which does nothing until Run. Close it afterwards.
func New(ctx context.Context, cfg config.Config, options Options) (_ *App, err error) {
	options.Logger = logging.Redacted(options.Logger, cfg.Secrets())
	a := &App{metrics: metrics.New(), config: cfg, options: options, PublicURL: cfg.PublicURLFor(options.Listener.Addr().String()), mux: http.NewServeMux()}
	defer func() {
		if err != nil {
			err = errors.Join(err, a.Close())
		}
	}()
	if a.catalog, err = cfg.Catalog(); err != nil {
		return nil, err
	}
	if err := migrations.Up(ctx, cfg.DatabaseURL); err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	if a.store, err = store.Open(ctx, cfg.DatabaseURL); err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	service, chat := a.serviceConfig(), NewSlack(cfg)
	if chat != nil {
		service.Chat = chat
	}
	if a.Service, err = jobs.New(service); err != nil {
		return nil, err
	}
	if chat != nil {
		a.door = slack.NewDoor(chat, a.Service, options.Logger)
		a.door.Mount(a.mux)
	}
	if err := a.claimBoxHome(ctx); err != nil {
		return nil, err
	}
	installation, err := a.store.InstallationID(ctx)
	if err != nil {
		return nil, err
	}
	tools := mcp.New(a.Service, Version(), options.Logger)
	a.backend, err = NewBackend(cfg, options, Wiring{
		PublicURL: a.PublicURL, Installation: installation, MCP: tools, Replicas: a.Service.Replicas,
		Profiles: a.catalog.Profiles, Prices: a.catalog.Prices, Ledger: a.store,
	})
	if err != nil {
		return nil, err
	}
	if err := a.checkEfforts(ctx); err != nil {
		return nil, err
	}
	a.Service.Use(a.backend)
	a.mux.Handle("/mcp", tools)
	a.mux.Handle("GET /metrics", a.metricsHandler())
	return a, a.mountPages()
}

func (a *App) serviceConfig() jobs.Config {
	cfg := a.config
	signer := domain.Signer(cfg.MCPTokenSecret)
	return jobs.Config{
		Store: a.store, Signer: signer, Redactor: domain.NewRedactor(cfg.Secrets()), Logger: a.options.Logger,
		Caps: domain.Caps{Total: cfg.MaxActiveBoxes, PerUser: cfg.MaxActiveBoxesPerUser},
		Policy: domain.Policy{
			IdleStop: cfg.IdleStop, RunCap: cfg.PromptHardCap, ToolCallsPerMinute: cfg.MCPCallsPerMinute,
			Registrar: signer.Registrar(a.agents() + " " + cfg.PublicURL),
		},
		SweepEvery: a.options.SweepEvery, Template: cfg.TemplateBoxID, Observer: a.metrics, Profiles: a.catalog.Profiles,
		WatchURL: a.watchURL(), ThreadsURL: a.PublicURL + "/thread?id=",
	}
}

// Run serves until ctx is done, and then shuts down without losing anything.
func (a *App) Run(ctx context.Context) error {
	server := &http.Server{
		Handler: a.handler(), MaxHeaderBytes: 64 << 10,
		// ReadTimeout ends with the request's body, so it cuts no stream short.
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(a.options.Logger.Handler(), slog.LevelWarn),
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.Service.Run(ctx) })
	if a.door != nil {
		group.Go(func() error { a.door.Run(ctx); return nil })
	}
	group.Go(func() error { return a.pages.Start(ctx) })
	group.Go(func() error {
		if err := server.Serve(a.options.Listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		if server.Shutdown(patience) != nil {
			return server.Close()
		}
		return nil
	})
	return group.Wait()
}

func (a *App) handler() http.Handler {
	api := httpapi.New(httpapi.Config{Service: a.Service, Token: a.config.APIToken, Health: a.health, Logger: a.options.Logger})
	a.mux.Handle("/", api)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			api.ServeHTTP(w, r) // The mux would take a thread id such as ".." for part of the path.
		} else {
			a.mux.ServeHTTP(w, r)
		}
	})
}

func (a *App) metricsHandler() http.Handler {
	disks := a.config.DataDir
	if a.config.BoxBackend == config.BackendBoat {
		disks = ""
	}
	return httpapi.GuardMetrics(a.config.MetricsToken, a.metrics.Handler(a.Service, disks))
}

func (a *App) health(context.Context) error {
	if !a.Service.Healthy() {
		return errors.New("this replica is starting, stopping, or out of touch with its database")
	}
	if a.door != nil {
		return a.door.Health()
	}
	return nil
}

// Close lets go of the backend and the database. Sandboxes and their runs go on.
func (a *App) Close() (err error) {
	if a.backend != nil {
		err = a.backend.Close()
	}
	if a.store != nil {
		a.store.Close()
	}
	return err
}

// Version is the one that the Go tools recorded in this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
