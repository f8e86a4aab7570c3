package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/boat"
	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
)

// A Backend is a sandbox backend that must be closed.
type Backend interface {
	box.Backend
	io.Closer
}

// Wiring is what a backend needs from the rest of sark.
type Wiring struct {
	PublicURL, Installation string
	MCP                     http.Handler
	Replicas                func() int
	Profiles                domain.Profiles
	Prices                  domain.Prices
	Ledger                  meter.Ledger
}

// NewBackend makes the backend that the settings name.
func NewBackend(cfg config.Config, options Options, w Wiring) (Backend, error) {
	switch cfg.BoxBackend {
	case config.BackendBoat:
		return asBackend(boat.New(boat.Config{
			BaseURL: cfg.BoxBaseURL, APIKey: cfg.BoxAPIKey, Environment: cfg.BoxEnvironment, Template: cfg.TemplateBoxID,
			Provider: cfg.BoxProvider, Model: cfg.BoxModel, TTL: cfg.BoxTTL, Profiles: w.Profiles,
			AnthropicAPIKey: cfg.AnthropicAPIKey, AnthropicBaseURL: cfg.AnthropicBaseURL,
			OpenAIAPIKey: cfg.OpenAIAPIKey, OpenAIBaseURL: cfg.OpenAIBaseURL,
			MCPURL: w.PublicURL + "/mcp", Installation: w.Installation, PublicURL: w.PublicURL,
			RequestsPerMinute: cfg.BoxRequestsPerMinute, Replicas: w.Replicas, Logger: options.Logger,
		}))
	case config.BackendBwrap, config.BackendDocker:
		engine, err := newEngines(cfg, options)
		if err != nil {
			return nil, err
		}
		return newSelfHosted(cfg, options, w, engine)
	}
	return nil, fmt.Errorf("BOX_BACKEND is %q, and must be boat, docker or bwrap", cfg.BoxBackend)
}

func newSelfHosted(cfg config.Config, options Options, w Wiring, engine selfhost.Engine) (Backend, error) {
	hub, err := newGitHub(cfg)
	if err != nil {
		return nil, err
	}
	return asBackend(selfhost.New(selfhost.Config{
		DataDir: cfg.DataDir, Engine: engine, MCP: w.MCP, Provider: cfg.BoxProvider, Model: cfg.BoxModel, Template: cfg.TemplateBoxID,
		Installation: w.Installation, Prices: w.Prices, Ledger: w.Ledger,
		AnthropicKey: cfg.AnthropicAPIKey, AnthropicBaseURL: cfg.AnthropicBaseURL,
		OpenAIKey: cfg.OpenAIAPIKey, OpenAIBaseURL: cfg.OpenAIBaseURL,
		MinFreeBytes: int64(cfg.MinFreeDiskMB) << 20, Profiles: w.Profiles, GitHub: hub, Network: options.Network, Logger: options.Logger,
	}))
}

// asBackend keeps a nil pointer from becoming a Backend that is not nil.
func asBackend[B Backend](backend B, err error) (Backend, error) {
	if err != nil {
		return nil, err
	}
	return backend, nil
}

// folderIDFile names a data folder, wherever it is moved to.
const folderIDFile = "folder-id"

// claimBoxHome refuses to run where the database's threads would not find their boxes.
func (a *App) claimBoxHome(ctx context.Context) (err error) {
	ours, path := config.BackendBoat, filepath.Join(a.config.DataDir, folderIDFile)
	if a.config.BoxBackend != config.BackendBoat {
		if ours, err = folderID(path); err != nil {
			return fmt.Errorf("SARK_DATA_DIR: %w", err)
		}
	}
	switch home, err := a.Service.ClaimBoxHome(ctx, ours); {
	case err != nil || home == ours:
		return err
	case home == config.BackendBoat:
		return errors.New("this database's threads have their sandboxes on Boat: set BOX_BACKEND=boat, or use another database")
	case ours == config.BackendBoat:
		return errors.New("this database's threads have self-hosted sandboxes: set BOX_BACKEND as it was, or use another database")
	default:
		return fmt.Errorf("this database's threads have their sandboxes in another data folder, and self-hosted sandboxes allow one replica: "+
			"set SARK_DATA_DIR to that folder, or if it is lost for good, write %s into %s", home, path)
	}
}

func folderID(path string) (string, error) {
	raw, err := os.ReadFile(path) //nolint:gosec // The operator chose the folder.
	if id := strings.TrimSpace(string(raw)); id != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	id := "folder-" + strings.ToLower(rand.Text())
	return id, os.WriteFile(path, []byte(id+"\n"), 0o600)
}
