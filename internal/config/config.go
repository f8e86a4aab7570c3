// Package config reads and checks sark's settings. docs/settings.md describes them for users.
package config

import (
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Values of BOX_BACKEND.
const (
	BackendBoat   = "boat"
	BackendBwrap  = "bwrap"
	BackendDocker = "docker"
)

// Values of BOX_PROVIDER.
const (
	ProviderClaudeCode = "claude-code"
	ProviderCodex      = "codex"
	ProviderShell      = "shell"
)

// Config holds every setting. To add one, give it a field here and a row in docs/settings.md.
// A duration is written in whole seconds.
type Config struct {
	DatabaseURL string `env:"DATABASE_URL"`
	ListenAddr  string `env:"LISTEN_ADDR" envDefault:"127.0.0.1:8787"`
	// PublicURL has no trailing slash. It is empty if unset: see PublicURLFor.
	PublicURL string `env:"PUBLIC_URL"`
	// DataDir is absolute.
	DataDir string `env:"SARK_DATA_DIR"`
	// ProfilesFile is what Catalog reads.
	ProfilesFile string `env:"PROFILES_FILE"`

	APIToken       string `env:"API_TOKEN"`
	AdminPassword  string `env:"ADMIN_PASSWORD"`
	MCPTokenSecret string `env:"MCP_TOKEN_SECRET"`
	MetricsToken   string `env:"METRICS_TOKEN"`

	BoxBackend           string `env:"BOX_BACKEND"`
	BoxAPIKey            string `env:"BOX_API_KEY"`
	BoxBaseURL           string `env:"BOX_BASE_URL" envDefault:"https://boat.dev/api/v1"`
	BoxEnvironment       string `env:"BOX_ENVIRONMENT"`
	BoxRequestsPerMinute int    `env:"BOX_REQUESTS_PER_MINUTE" envDefault:"8000"`
	TemplateBoxID        string `env:"TEMPLATE_BOX_ID"`

	DockerHost   string  `env:"DOCKER_HOST" envDefault:"unix:///var/run/docker.sock"`
	BoxImage     string  `env:"BOX_IMAGE" envDefault:"sark-sandbox"`
	BoxRuntime   string  `env:"BOX_RUNTIME"`
	BoxMemoryMB  int     `env:"BOX_MEMORY_MB" envDefault:"4096"`
	BoxCPUs      float64 `env:"BOX_CPUS" envDefault:"2"`
	BoxProcesses int     `env:"BOX_PROCESSES" envDefault:"2048"`

	BoxProvider      string `env:"BOX_PROVIDER" envDefault:"claude-code"`
	BoxModel         string `env:"BOX_MODEL"`
	AnthropicAPIKey  string `env:"ANTHROPIC_API_KEY"`
	AnthropicBaseURL string `env:"ANTHROPIC_BASE_URL"`
	OpenAIAPIKey     string `env:"OPENAI_API_KEY"`
	OpenAIBaseURL    string `env:"OPENAI_BASE_URL"`

	BoxTTL                time.Duration `env:"BOX_TTL_SECONDS" envDefault:"3600"`
	IdleStop              time.Duration `env:"IDLE_STOP_SECONDS" envDefault:"900"`
	PromptHardCap         time.Duration `env:"PROMPT_HARD_CAP_SECONDS" envDefault:"3600"`
	MaxActiveBoxes        int           `env:"MAX_ACTIVE_BOXES" envDefault:"50"`
	MaxActiveBoxesPerUser int           `env:"MAX_ACTIVE_BOXES_PER_USER" envDefault:"5"`
	MCPCallsPerMinute     int           `env:"MCP_CALLS_PER_MINUTE" envDefault:"120"`
	MinFreeDiskMB         int           `env:"MIN_FREE_DISK_MB" envDefault:"1024"`

	GitHubURL        string `env:"GITHUB_URL" envDefault:"https://github.com"`
	GitHubAppID      string `env:"GITHUB_APP_ID"`
	GitHubAppKeyFile string `env:"GITHUB_APP_KEY_FILE"`
	GitHubToken      string `env:"GITHUB_TOKEN"`

	SlackBotToken      string `env:"SLACK_BOT_TOKEN"`
	SlackSigningSecret string `env:"SLACK_SIGNING_SECRET"`
	SlackAppToken      string `env:"SLACK_APP_TOKEN"`
	// SlackAPIURL ends in a slash.
	SlackAPIURL     string   `env:"SLACK_API_URL" envDefault:"https://slack.com/api/"`
	AllowedChannels []string `env:"ALLOWED_CHANNELS"`
	AllowedUsers    []string `env:"ALLOWED_USERS"`
	AllowedTeams    []string `env:"ALLOWED_TEAMS"`

	given map[string]string
}

// Given reports whether the user chose the named setting's value, as against its default.
func (c Config) Given(name string) bool { return c.given[name] != "" }

// PublicURLFor returns PUBLIC_URL, or by default the URL of a listener bound to addr, a host and port.
func (c Config) PublicURLFor(addr string) string {
	if c.PublicURL != "" {
		return c.PublicURL
	}
	return LocalURL(addr)
}

// LocalURL returns the URL by which this machine reaches a listener bound to addr.
func LocalURL(addr string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + addr
}

type setting struct{ name, value string }

func (c Config) credentials() []setting {
	return []setting{
		{"API_TOKEN", c.APIToken},
		{"ADMIN_PASSWORD", c.AdminPassword},
		{"MCP_TOKEN_SECRET", c.MCPTokenSecret},
		{"METRICS_TOKEN", c.MetricsToken},
		{"BOX_API_KEY", c.BoxAPIKey},
		{"ANTHROPIC_API_KEY", c.AnthropicAPIKey},
		{"OPENAI_API_KEY", c.OpenAIAPIKey},
		{"GITHUB_TOKEN", c.GitHubToken},
		{"SLACK_BOT_TOKEN", c.SlackBotToken},
		{"SLACK_SIGNING_SECRET", c.SlackSigningSecret},
		{"SLACK_APP_TOKEN", c.SlackAppToken},
	}
}

func (c Config) urls() []setting {
	return []setting{
		{"PUBLIC_URL", c.PublicURL},
		{"BOX_BASE_URL", c.BoxBaseURL},
		{"ANTHROPIC_BASE_URL", c.AnthropicBaseURL},
		{"OPENAI_BASE_URL", c.OpenAIBaseURL},
		{"GITHUB_URL", c.GitHubURL},
		{"SLACK_API_URL", c.SlackAPIURL},
	}
}

// Secrets returns the values to redact from all that sark says, longest first. A password of under
// ten bytes, such as "postgres", is also an ordinary word, so it is listed only as it stands in a URL.
func (c Config) Secrets() []string {
	var secrets []string
	addPassword := func(password string) {
		if len(password) >= 10 {
			secrets = append(secrets, password)
		}
	}
	for _, s := range c.credentials() {
		if s.value != "" {
			secrets = append(secrets, s.value)
		}
	}
	if db, err := pgconn.ParseConfig(c.DatabaseURL); err == nil && db.Password != "" && c.DatabaseURL != "" {
		secrets = append(secrets, c.DatabaseURL)
		addPassword(db.Password)
	}
	for _, s := range append(c.urls(), setting{value: c.DatabaseURL}) {
		u, err := url.Parse(s.value)
		if err != nil {
			continue
		}
		if password, _ := u.User.Password(); password != "" {
			secrets = append(secrets, u.User.String()+"@")
			addPassword(password)
			addPassword(url.UserPassword("", password).String()[1:])
		}
	}
	slices.Sort(secrets)
	secrets = slices.Compact(secrets)
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}
