// Package devstack runs sark with no set-up: its own Postgres, generated secrets, and a loopback port.
// One process at a time hosts a data folder's stack, and others find it through that folder.
package devstack

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/flock"
)

// SecretsName is the file in the data folder that keeps the generated secrets. Only the stack reads it,
// so they never become the secrets of `sark serve`, or go to another server.
const SecretsName = "dev.env"

// Adapt returns cfg as the stack uses it, less its secrets and database, and a note on each choice that
// the user might not expect.
func Adapt(cfg config.Config) (config.Config, []string) {
	var notes []string
	if cfg.DatabaseURL != "" {
		// In a developer's shell it often belongs to another program.
		notes = append(notes, "Only `sark serve` uses DATABASE_URL. This uses the database in the data folder, which has threads of its own.")
	}
	if host, port, err := net.SplitHostPort(cfg.ListenAddr); err == nil && !IsLoopback(host) {
		cfg.ListenAddr = net.JoinHostPort("127.0.0.1", port)
		notes = append(notes, "Listening on loopback only; `sark serve` listens on other addresses.")
	}
	if !cfg.Given("BOX_BACKEND") && cfg.BoxAPIKey == "" {
		cfg.BoxBackend = config.BackendBwrap
	}
	if !cfg.Given("BOX_PROVIDER") && cfg.BoxBackend != config.BackendBoat &&
		cfg.AnthropicAPIKey == "" && cfg.OpenAIAPIKey == "" && cfg.SlackBotToken == "" {
		cfg.BoxProvider = config.ProviderShell
		notes = append(notes, "No model key is set, so the shell agent runs each message as a command. Set ANTHROPIC_API_KEY for Claude Code.")
	}
	return cfg, notes
}

// Validate is Config.Validate for adapted settings: it passes over what the stack supplies itself.
func Validate(cfg config.Config) error {
	cfg.DatabaseURL = "postgres://127.0.0.1"
	cfg.MCPTokenSecret = cmp.Or(cfg.MCPTokenSecret, newSecret())
	return cfg.Validate()
}

// IsLoopback reports whether host names this machine alone.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// withSecrets fills in the secrets that cfg lacks from the data folder, generating them the first time.
// The caller holds the host's lock.
func withSecrets(cfg config.Config) (config.Config, error) {
	path := filepath.Join(cfg.DataDir, SecretsName)
	kept, err := config.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cfg, err
	}
	var content strings.Builder
	changed := false
	for _, secret := range []struct {
		name  string
		field *string
	}{{"API_TOKEN", &cfg.APIToken}, {"ADMIN_PASSWORD", &cfg.AdminPassword}, {"MCP_TOKEN_SECRET", &cfg.MCPTokenSecret}} {
		value := kept[secret.name]
		if value == "" {
			value, changed = newSecret(), true
		}
		*secret.field = cmp.Or(*secret.field, value)
		fmt.Fprintf(&content, "%s=%s\n", secret.name, value)
	}
	if !changed {
		return cfg, nil
	}
	f, err := publish(path, []byte(content.String()))
	if err != nil {
		return cfg, fmt.Errorf("keep the generated secrets: %w", err)
	}
	return cfg, f.Close()
}

func newSecret() string {
	var b [24]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x", b)
}

// publish puts content at path whole, for its owner's eyes only. It returns the file, open and locked.
func publish(path string, content []byte) (*os.File, error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return nil, err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), flock.Try(f, ErrHosted)); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(f.Name()))
	}
	return f, nil
}
