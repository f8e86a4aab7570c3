// Package boat runs sandboxes on Boat (boat.dev), through its HTTP API.
package boat

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// The defaults of a Config.
const (
	DefaultBaseURL           = "https://boat.dev/api/v1"
	DefaultTTL               = time.Hour
	DefaultRequestsPerMinute = 8000
)

const (
	claudeCode = "claude-code"
	codex      = "codex"

	maxTTL               = 30 * 24 * time.Hour
	minRequestsPerMinute = 60
)

var (
	sandboxID    = regexp.MustCompile(`^bx_[0-9a-z]+$`)
	snapshotName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
)

// A Config sets up a Backend. APIKey, MCPURL and Installation are required.
type Config struct {
	BaseURL string
	APIKey  string
	// Environment names a Boat environment. Without one, a box gets none of the account's secrets.
	Environment string
	// Template is a stopped sandbox's id or a saved snapshot's name.
	Template string
	// Provider is "claude-code", the default, or "codex".
	Provider string
	Model    string
	// Profiles each have a Template, Provider and Model in place of those.
	Profiles domain.Profiles

	// A box gets only its provider's key and base URL.
	AnthropicAPIKey, AnthropicBaseURL string
	OpenAIAPIKey, OpenAIBaseURL       string

	// TTL is how long after its start Boat archives a box that has no run going.
	TTL time.Duration
	// MCPURL is where a box reaches sark's MCP server.
	MCPURL string
	// Installation identifies the database, and PublicURL tells it from its copies. Both label each box.
	Installation string
	PublicURL    string

	// RequestsPerMinute is the most that all replicas together ask of Boat.
	RequestsPerMinute int
	// Replicas returns the number of live replicas. Every request calls it, so it must not block.
	Replicas func() int
	Logger   *slog.Logger
}

// A Backend is a box.Backend on Boat. What it remembers only saves requests.
type Backend struct {
	config  Config
	catalog catalog
	*shared
}

// shared is what all profiles have in common.
type shared struct {
	views map[string]*Backend
	// site is the label value that stands for PublicURL.
	site   string
	client *http.Client
	budget *budget

	crowd  crowd
	notes  runNotes
	recent recentStarts
}

var _ box.Backend = (*Backend)(nil)

// New checks config, and makes no request.
func New(config Config) (*Backend, error) {
	config.BaseURL = strings.TrimRight(cmp.Or(config.BaseURL, DefaultBaseURL), "/")
	config.Provider = cmp.Or(config.Provider, claudeCode)
	config.TTL = cmp.Or(config.TTL, DefaultTTL)
	config.RequestsPerMinute = cmp.Or(config.RequestsPerMinute, DefaultRequestsPerMinute)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Replicas == nil {
		config.Replicas = func() int { return 1 }
	}
	if err := config.validate(); err != nil {
		return nil, err
	}
	site := sha256.Sum256([]byte(strings.TrimRight(config.PublicURL, "/")))
	b := &Backend{config: config, shared: &shared{
		views:  map[string]*Backend{},
		site:   hex.EncodeToString(site[:8]),
		client: newClient(),
		budget: newBudget(config.RequestsPerMinute, config.Replicas),
	}}
	return b, b.addViews()
}

// Close drops idle connections. Boxes and their runs carry on.
func (b *Backend) Close() error {
	b.client.CloseIdleConnections()
	return nil
}

func (c Config) validate() error {
	base, err := url.Parse(c.BaseURL)
	switch {
	case err != nil || base.Host == "" || (base.Scheme != "https" && base.Scheme != "http"):
		return fmt.Errorf("BOX_BASE_URL must be a URL such as %s", DefaultBaseURL)
	case base.Hostname() == "ascii.dev" || strings.HasSuffix(base.Path, "/api/box/v1"):
		return fmt.Errorf("BOX_BASE_URL names the old Box API, which is now Boat: unset it, or set it to %s", DefaultBaseURL)
	case c.APIKey == "":
		return errors.New("BOX_API_KEY is not set: create a key in the Boat dashboard")
	case strings.ContainsFunc(c.APIKey, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("BOX_API_KEY holds a space or a character that no key has: copy it again")
	case c.Provider != claudeCode && c.Provider != codex:
		return fmt.Errorf("BOX_PROVIDER is %q, but on Boat it must be %s or %s", c.Provider, claudeCode, codex)
	case c.Template != "" && !sandboxID.MatchString(c.Template) && !snapshotName.MatchString(c.Template):
		return fmt.Errorf("TEMPLATE_BOX_ID is %q, which is neither a sandbox id (bx_…) nor a saved snapshot's name", c.Template)
	case c.TTL < time.Second || c.TTL > maxTTL:
		return fmt.Errorf("BOX_TTL_SECONDS must be from 1 to %.0f", maxTTL.Seconds())
	case c.RequestsPerMinute < minRequestsPerMinute:
		return fmt.Errorf("BOX_REQUESTS_PER_MINUTE must be at least %d", minRequestsPerMinute)
	case c.MCPURL == "" || c.Installation == "":
		return errors.New("boat: Config needs MCPURL and Installation")
	}
	return nil
}

// modelAccess returns the provider's prefix for environment variables, its key and its base URL.
func (c Config) modelAccess() (prefix, key, baseURL string) {
	if c.Provider == codex {
		return "OPENAI", c.OpenAIAPIKey, c.OpenAIBaseURL
	}
	return "ANTHROPIC", c.AnthropicAPIKey, c.AnthropicBaseURL
}
