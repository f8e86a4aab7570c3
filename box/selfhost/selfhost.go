// Package selfhost is the box.Backend for sandboxes on sark's own machine. An Engine supplies the isolation.
//
// All its state is in the data folder:
//
//	boxes/ID/box.json      the Spec
//	boxes/ID/disk/         what the sandbox can write, under the paths that it sees; a fork copies this
//	boxes/ID/sockets/      the gateway and the runner's way in
//	boxes/ID/events.jsonl  every run, written by the service alone
//	boxes/ID/boot.json     present from start to archive
//	boxes/ID/token         the MCP token
//	templates/PROFILE/     the versions of a built template, each like an archived box, and their status
//	runners/               a copy of this executable
//	scratch/               boxes on their way in or out, cleared at start
package selfhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/box/github"
	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/flock"
)

// Config describes a self-hosted installation.
type Config struct {
	// DataDir is made if it is missing. Other parts of sark may share it.
	DataDir string
	Engine  Engine
	// Installation identifies the database.
	Installation string
	// MCP gets each box's calls, with that box's token as the bearer.
	MCP http.Handler
	// Provider is a key of agent.Providers.
	Provider string
	// Model is "" for the agent's default.
	Model string
	// Only the pair that Provider needs is used. An empty base URL means the vendor's own.
	AnthropicKey, AnthropicBaseURL string
	OpenAIKey, OpenAIBaseURL       string
	// Template is the id of an archived box that new boxes copy, or "".
	Template string
	// Profiles each have a Provider, Model and Template in place of those.
	Profiles domain.Profiles
	// Prices are the operator's. Ledger keeps each day's spend, and may be nil if no run has a daily cap.
	Prices domain.Prices
	Ledger meter.Ledger
	// GitHub is required if any profile has repositories.
	GitHub *github.Client
	// MinFreeBytes is the free space below which no new box is made.
	MinFreeBytes int64
	// Network replaces the host's for egress, in tests.
	Network gateway.Network
	Logger  *slog.Logger
}

// ErrLocked means that another process is using the data folder's sandboxes.
var ErrLocked = errors.New("another sark is using this data folder")

// A Backend is a box.Backend.
type Backend struct {
	config Config
	// gateway is what all boxes share, and models has each agent's API.
	gateway   gateway.Config
	models    map[string]*gateway.Model
	templates map[string]*template
	runner    string
	lock      *os.File
	hints     *hints

	ctx    context.Context
	cancel context.CancelFunc
	// background is the goroutines that may write to the data folder.
	background sync.WaitGroup
	closeOnce  sync.Once

	mu    sync.Mutex
	boxes map[string]*sandbox
}

var _ box.Backend = (*Backend)(nil)

// New locks the data folder, and serves the sandboxes that an earlier process left running.
func New(config Config) (_ *Backend, err error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.DataDir == "" || config.Engine == nil || config.MCP == nil {
		return nil, errors.New("selfhost: DataDir, Engine and MCP are required")
	}
	if config.DataDir, err = filepath.Abs(config.DataDir); err != nil {
		return nil, err
	}
	config.Profiles = config.withDefault()
	models := map[string]*gateway.Model{}
	for _, p := range config.Profiles.ByName {
		if models[p.Agent], err = config.model(p.Agent); err != nil {
			return nil, err
		}
	}
	b := &Backend{
		config:    config,
		gateway:   gateway.Config{MCP: config.MCP, Network: config.Network, Logger: config.Logger},
		models:    models,
		templates: map[string]*template{},
		hints:     newHints(),
		boxes:     map[string]*sandbox{},
	}
	if b.lock, err = lockFolder(config.DataDir); err != nil {
		return nil, err
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	if b.gateway.Meter, err = meter.New(b.ctx, config.Prices, config.Ledger, config.Logger); err != nil {
		return nil, errors.Join(fmt.Errorf("charging the model calls that were cut off: %w", err), b.Close())
	}
	if err := b.reopen(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the sandboxes in %s: %w", config.DataDir, err), b.Close())
	}
	b.keepTemplates()
	return b, nil
}

func (c Config) model(provider string) (*gateway.Model, error) {
	switch provider {
	case agent.ClaudeCode:
		return gateway.Anthropic(c.AnthropicBaseURL, c.AnthropicKey)
	case agent.Codex:
		return gateway.OpenAI(c.OpenAIBaseURL, c.OpenAIKey)
	case agent.Shell:
		return nil, nil
	}
	return nil, fmt.Errorf("BOX_PROVIDER is %q, and must be one of %s", provider, strings.Join(slices.Sorted(maps.Keys(agent.Providers)), ", "))
}

func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "boxes.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	// Close unlocks, but a killed process's lock falls with it too.
	if err = flock.Try(lock, fmt.Errorf("%s: %w", dir, ErrLocked)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (b *Backend) path(parts ...string) string {
	return filepath.Join(b.config.DataDir, filepath.Join(parts...))
}

func (b *Backend) reopen() (err error) {
	for _, dir := range []string{"boxes", "runners", "scratch"} {
		if err := os.MkdirAll(b.path(dir), 0o700); err != nil {
			return err
		}
	}
	if b.runner, err = installRunner(b.path("runners")); err != nil {
		return err
	}
	leftovers, err := os.ReadDir(b.path("scratch"))
	if err != nil {
		return err
	}
	b.background.Go(func() {
		for _, entry := range leftovers {
			b.discard(b.path("scratch", entry.Name()))
		}
	})
	entries, err := os.ReadDir(b.path("boxes"))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := os.Stat(b.path("boxes", entry.Name(), bootFile)); err != nil {
			continue
		}
		s, err := b.acquire(b.ctx, entry.Name())
		if err != nil {
			b.config.Logger.Error("could not reopen a box", "box", entry.Name(), "error", err)
			continue
		}
		s.release()
		b.background.Go(s.verify)
	}
	return nil
}

// Close stops serving the sandboxes and unlocks the data folder. The sandboxes run on.
func (b *Backend) Close() (err error) {
	b.closeOnce.Do(func() {
		var closing sync.WaitGroup
		for _, s := range b.known() {
			closing.Go(s.drain)
		}
		closing.Wait()
		b.cancel()
		for _, s := range b.known() {
			s.busy <- struct{}{} // Waits for a call that is under way. Later ones fail.
			s.release()
			_ = s.settle(context.Background())
		}
		b.background.Wait()
		// A child between fork and exec shares the lock, so closing alone might not drop it.
		err = errors.Join(syscall.Flock(int(b.lock.Fd()), syscall.LOCK_UN), b.lock.Close())
		if engine, ok := b.config.Engine.(io.Closer); ok {
			err = errors.Join(err, engine.Close())
		}
	})
	return err
}

func (b *Backend) known() []*sandbox {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.boxes))
}

// Desktop returns errors.ErrUnsupported: these sandboxes have no screen.
func (*Backend) Desktop(context.Context, string) (string, error) { return "", errors.ErrUnsupported }

// Efforts implements box.Backend.
func (b *Backend) Efforts(ctx context.Context) []string {
	return b.For(b.defaultProfile()).Efforts(ctx)
}
