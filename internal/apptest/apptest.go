// Package apptest runs sark inside a test, on real Postgres and River, and drives it through its API.
//
// A test binary that uses it needs
//
//	func TestMain(m *testing.M) { apptest.Main(m) }
package apptest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/pgtest"
)

// The secrets that a Sark has unless its Settings say otherwise.
const (
	APIToken    = "test-api-token-5f0c2b7d9e8a41c3b6d7"
	TokenSecret = "test-token-secret-8d1e4a7c0b3f46e9a2c5"
)

// Patience bounds every wait. It is far more than a working service needs on a loaded machine.
const Patience = 60 * time.Second

// Main lets the test binary serve as a sandbox's runner, and runs the tests with a Postgres server.
func Main(m *testing.M) int {
	agent.MainIfRunner()
	return pgtest.Main(m)
}

// Settings are environment variables. By default, sark has a new database and runs the shell agent in bubblewrap.
type Settings map[string]string

// OnBoat returns the settings for a Boat double, with more on top.
func OnBoat(boat *boattest.Server, more Settings) Settings {
	settings := Settings{
		"BOX_BACKEND": "boat", "BOX_BASE_URL": boat.URL, "BOX_API_KEY": boattest.APIKey,
		"BOX_PROVIDER": "claude-code", "ANTHROPIC_API_KEY": "dummy-model-key-for-boat",
	}
	maps.Copy(settings, more)
	return settings
}

// A Sark is one running replica. Its methods fail the test on anything unexpected.
type Sark struct {
	URL    string
	Client *client.ClientWithResponses
	App    *app.App
	// Settings are those of the next Start.
	Settings Settings

	tb      testing.TB
	http    *http.Client
	changes []func(*app.Options)
	addr    string
	stop    func()
}

// Start runs a replica until the test ends. Its sandboxes have no egress unless a change gives them some.
func Start(tb testing.TB, settings Settings, changes ...func(*app.Options)) *Sark {
	tb.Helper()
	s := &Sark{tb: tb, changes: changes, addr: "127.0.0.1:0", http: newHTTPClient()}
	s.Settings = Settings{
		"SARK_DATA_DIR": tb.TempDir(), "API_TOKEN": APIToken, "MCP_TOKEN_SECRET": TokenSecret, "BOX_BACKEND": "bwrap", "BOX_PROVIDER": "shell",
	}
	maps.Copy(s.Settings, settings)
	if s.Settings["DATABASE_URL"] == "" {
		s.Settings["DATABASE_URL"] = pgtest.URL(tb)
	}
	tb.Cleanup(s.cleanUp)
	s.Start()
	return s
}

// Attach drives a sark that runs in another process. The result has no App, and cannot be started or stopped.
func Attach(tb testing.TB, url string, settings Settings) *Sark {
	tb.Helper()
	s := &Sark{URL: url, Settings: settings, tb: tb, http: newHTTPClient()}
	s.connect(settings["API_TOKEN"])
	tb.Cleanup(s.http.CloseIdleConnections)
	return s
}

func newHTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
}

func (s *Sark) connect(token string) {
	s.tb.Helper()
	var err error
	s.Client, err = client.NewClientWithResponses(s.URL, client.WithToken(token), client.WithHTTPClient(s.http))
	require.NoError(s.tb, err)
}

// Replica starts another replica on the same database, with this one's address as the public one.
func (s *Sark) Replica() *Sark {
	s.tb.Helper()
	settings := maps.Clone(s.Settings)
	settings["PUBLIC_URL"] = s.App.PublicURL
	return Start(s.tb, settings, s.changes...)
}

// Start runs a stopped replica again, at the same address.
func (s *Sark) Start() {
	s.tb.Helper()
	require.NoError(s.tb, s.TryStart())
}

// TryStart is Start for a replica that may refuse to.
func (s *Sark) TryStart() error {
	s.tb.Helper()
	cfg, err := config.Parse(s.Settings)
	if err != nil {
		return err
	}
	listener, err := listen(s.addr)
	require.NoError(s.tb, err)
	s.addr = listener.Addr().String()
	s.URL = "http://" + s.addr
	options := app.Options{Listener: listener, Logger: s.logger(), Network: noNetwork}
	for _, change := range s.changes {
		change(&options)
	}
	replica, err := app.New(context.Background(), cfg, options)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	ran := make(chan error, 1)
	go func() { ran <- replica.Run(ctx) }()
	s.App, s.stop = replica, sync.OnceFunc(func() {
		s.http.CloseIdleConnections()
		cancel()
		require.NoError(s.tb, errors.Join(<-ran, replica.Close()))
	})
	s.connect(cfg.APIToken)
	s.Await("sark to be healthy", func() bool {
		status, _ := s.Do(http.MethodGet, "/health", "")
		return status == http.StatusOK
	})
	return nil
}

// listen waits out an outgoing connection that has been given a stopped replica's port.
func listen(addr string) (listener net.Listener, err error) {
	for deadline := time.Now().Add(Patience); ; time.Sleep(50 * time.Millisecond) {
		if listener, err = (&net.ListenConfig{}).Listen(context.Background(), "tcp", addr); err == nil || time.Now().After(deadline) {
			return listener, err
		}
	}
}

func (s *Sark) logger() *slog.Logger {
	level := slog.LevelInfo
	if _, benchmark := s.tb.(*testing.B); benchmark {
		level = slog.LevelWarn
	}
	return slog.New(slog.NewTextHandler(s.tb.Output(), &slog.HandlerOptions{Level: level}))
}

var noNetwork = gateway.Network{
	Resolve: func(context.Context, string) ([]netip.Addr, error) { return nil, errors.ErrUnsupported },
	Dial:    func(context.Context, netip.AddrPort) (net.Conn, error) { return nil, errors.ErrUnsupported },
}

// Stop shuts the replica down. Its sandboxes run on.
func (s *Sark) Stop() {
	if s.stop != nil {
		s.stop()
	}
}

// Restart is Stop and Start.
func (s *Sark) Restart() {
	s.tb.Helper()
	s.Stop()
	s.Start()
}

// cleanUp also ends self-hosted sandboxes, which would outlive the test.
func (s *Sark) cleanUp() {
	s.Stop()
	boxes, _ := os.ReadDir(filepath.Join(s.Settings["SARK_DATA_DIR"], "boxes"))
	if len(boxes) == 0 {
		return
	}
	cfg, err := config.Parse(s.Settings)
	require.NoError(s.tb, err)
	backend, err := app.NewBackend(cfg, app.Options{Logger: s.logger(), Network: noNetwork}, app.Wiring{MCP: http.NotFoundHandler()})
	require.NoError(s.tb, err)
	for _, entry := range boxes {
		err = errors.Join(err, backend.Delete(context.Background(), entry.Name()))
	}
	require.NoError(s.tb, errors.Join(err, backend.Close()))
}
