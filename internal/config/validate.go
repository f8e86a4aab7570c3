package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
)

const makeSecret = "make one with `openssl rand -hex 32`"

var (
	placeholder = regexp.MustCompile(`(?i)change[-_ ]?(me|this)|replace[-_ ]?(me|this|with)|placeholder|` +
		`(^|[-_])your[-_ ]|any[-_ ]long[-_ ]random|^<.*>$|^\$\{.*\}$|^\$\(.*\)$|\.\.\.|…|x{8}|^(todo|password\d*|secret)$`)
	slackID = regexp.MustCompile(`^[A-Z][A-Z0-9]+$`)
)

// problems gathers what is wrong, so that one attempt shows all of it. No message holds a value.
type problems []error

func (p *problems) addIf(wrong bool, format string, args ...any) {
	if wrong {
		*p = append(*p, fmt.Errorf(format, args...))
	}
}

// Validate returns every reason why the service must not start with these settings, one to a line.
func (c Config) Validate() error {
	var p problems
	c.checkAddresses(&p)
	c.checkCredentials(&p)
	c.checkSandbox(&p)
	c.checkDocker(&p)
	c.checkLimits(&p)
	c.checkGitHub(&p)
	c.checkSlack(&p)
	return errors.Join(p...)
}

func (c Config) checkAddresses(p *problems) {
	if c.DatabaseURL == "" {
		p.addIf(true, "DATABASE_URL is not set: give it a Postgres URL, or run `sark dev`, which starts its own")
	} else {
		_, err := pgconn.ParseConfig(c.DatabaseURL)
		p.addIf(err != nil, "DATABASE_URL is not a usable Postgres address: "+
			"write postgres://USER:PASSWORD@HOST:5432/NAME, with special characters percent-encoded")
	}
	_, port, _ := net.SplitHostPort(c.ListenAddr)
	_, err := strconv.ParseUint(port, 10, 16)
	p.addIf(err != nil, "LISTEN_ADDR must be a host and port, such as 127.0.0.1:8787")

	for _, s := range c.urls() {
		if s.value == "" {
			continue
		}
		u, err := url.Parse(s.value)
		p.addIf(err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsAny(s.value, "?#<> "),
			"%s must be an http:// or https:// URL, with no query", s.name)
	}
	if u, err := url.Parse(c.BoxBaseURL); err == nil {
		p.addIf(strings.HasSuffix("."+u.Hostname(), ".ascii.dev") || strings.HasSuffix(u.Path, "/api/box/v1"),
			"BOX_BASE_URL is the old Box API, and Box is now Boat: unset it, or use https://boat.dev/api/v1")
	}
}

func (c Config) checkCredentials(p *problems) {
	p.addIf(c.MCPTokenSecret == "", "MCP_TOKEN_SECRET is not set: %s", makeSecret)
	// These are the secrets that the operator makes up, and their least lengths.
	least := map[string]int{"MCP_TOKEN_SECRET": 32, "API_TOKEN": 16, "METRICS_TOKEN": 16, "ADMIN_PASSWORD": 12}
	for _, s := range c.credentials() {
		switch {
		case s.value == "":
		case placeholder.MatchString(s.value):
			p.addIf(true, "%s is still a placeholder: put the real value in", s.name)
		case len(s.value) < least[s.name]:
			p.addIf(true, "%s is shorter than %d bytes: %s", s.name, least[s.name], makeSecret)
		case least[s.name] > 0 && len(slices.Compact(slices.Sorted(slices.Values([]byte(s.value))))) < 5:
			p.addIf(true, "%s is too easy to guess: %s", s.name, makeSecret)
		case s.name != "ADMIN_PASSWORD" && s.name != "MCP_TOKEN_SECRET":
			p.addIf(strings.ContainsFunc(s.value, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '"' || r == '\'' }),
				"%s holds a space, a quote or a character outside ASCII: copy it again", s.name)
		}
	}
	p.addIf(c.MCPTokenSecret != "" && (c.MCPTokenSecret == c.APIToken || c.MCPTokenSecret == c.AdminPassword),
		"MCP_TOKEN_SECRET must differ from API_TOKEN and ADMIN_PASSWORD, whose holders could otherwise sign thread tokens")
	p.addIf(c.MetricsToken != "" && slices.Contains([]string{c.APIToken, c.AdminPassword, c.MCPTokenSecret}, c.MetricsToken),
		"METRICS_TOKEN must differ from the other secrets, whose powers a scraper would otherwise have")
}

func (c Config) checkSandbox(p *problems) {
	p.addIf(!slices.Contains([]string{BackendBoat, BackendBwrap, BackendDocker}, c.BoxBackend),
		"BOX_BACKEND must be boat, docker or bwrap")
	p.addIf(!slices.Contains([]string{ProviderClaudeCode, ProviderCodex, ProviderShell}, c.BoxProvider),
		"BOX_PROVIDER must be claude-code, codex or shell")
	boat := c.BoxBackend == BackendBoat
	p.addIf(boat && c.BoxAPIKey == "", "BOX_API_KEY is not set, and the boat backend needs it")
	p.addIf(boat && c.BoxProvider == ProviderShell, "BOX_PROVIDER=shell runs only in self-hosted sandboxes: set BOX_BACKEND to docker or bwrap")
	if boat && c.BoxEnvironment != "" {
		return // the environment may hold the model's credentials
	}
	p.addIf(c.BoxProvider == ProviderClaudeCode && c.AnthropicAPIKey == "",
		"ANTHROPIC_API_KEY is not set, and the claude-code agent needs it (BOX_PROVIDER chooses another agent)")
	p.addIf(c.BoxProvider == ProviderCodex && c.OpenAIAPIKey == "",
		"OPENAI_API_KEY is not set, and the codex agent needs it")
}

func (c Config) checkDocker(p *problems) {
	p.addIf(c.BoxBackend == BackendDocker && !strings.HasPrefix(c.DockerHost, "unix:///"),
		"DOCKER_HOST must be a socket on this machine, since sandboxes share sark's disk: write unix:///var/run/docker.sock")
	enough := c.BoxCPUs >= 0.1 && c.BoxCPUs <= 1024 // false for NaN
	p.addIf(!enough, "BOX_CPUS must be from 0.1 to 1024")
	p.addIf(c.BoxMemoryMB < 128, "BOX_MEMORY_MB must be at least 128")
	p.addIf(c.BoxProcesses < 64 || c.BoxProcesses > 1<<22, "BOX_PROCESSES must be from 64 to %d", 1<<22)
}

func (c Config) checkLimits(p *problems) {
	const day = 24 * 60 * 60
	for _, limit := range []struct {
		name        string
		value, most int
		why         string
	}{
		{"BOX_TTL_SECONDS", int(c.BoxTTL / time.Second), 30 * day, ""},
		{"IDLE_STOP_SECONDS", int(c.IdleStop / time.Second), 30 * day, ""},
		{"PROMPT_HARD_CAP_SECONDS", int(c.PromptHardCap / time.Second), day / 4, ", since a turn may start with 6 hours left on its token"},
		{"MAX_ACTIVE_BOXES", c.MaxActiveBoxes, 100_000, ""},
		{"MAX_ACTIVE_BOXES_PER_USER", c.MaxActiveBoxesPerUser, 100_000, ""},
		{"BOX_REQUESTS_PER_MINUTE", c.BoxRequestsPerMinute, 1_000_000_000, ""},
		{"MIN_FREE_DISK_MB", c.MinFreeDiskMB, 1_000_000_000, ""},
		{"MCP_CALLS_PER_MINUTE", c.MCPCallsPerMinute, 1_000_000_000, ""},
	} {
		p.addIf(limit.value < 1 || limit.value > limit.most, "%s must be from 1 to %d%s", limit.name, limit.most, limit.why)
	}
}

func (c Config) checkGitHub(p *problems) {
	p.addIf((c.GitHubAppID == "") != (c.GitHubAppKeyFile == ""), "GITHUB_APP_ID and GITHUB_APP_KEY_FILE go together: set both, or neither")
	if u, err := url.Parse(c.GitHubURL); err == nil {
		p.addIf(u.User != nil || u.Path != "", "GITHUB_URL must have no user and no path, like https://github.com")
	}
}

func (c Config) checkSlack(p *problems) {
	bot, signed, socket := c.SlackBotToken != "", c.SlackSigningSecret != "", c.SlackAppToken != ""
	p.addIf(bot && !signed && !socket, "SLACK_BOT_TOKEN needs SLACK_APP_TOKEN (for Socket Mode) or SLACK_SIGNING_SECRET (for HTTP events)")
	p.addIf(!bot && (signed || socket), "SLACK_BOT_TOKEN is not set, although SLACK_APP_TOKEN or SLACK_SIGNING_SECRET is")
	p.addIf(bot && !strings.HasPrefix(c.SlackBotToken, "xoxb-"), "SLACK_BOT_TOKEN must be the app's bot token, which starts with xoxb-")
	p.addIf(socket && !strings.HasPrefix(c.SlackAppToken, "xapp-"), "SLACK_APP_TOKEN must be an app-level token, which starts with xapp-")
	for _, list := range []struct {
		name, example string
		ids           []string
	}{
		{"ALLOWED_CHANNELS", "C0123456789", c.AllowedChannels},
		{"ALLOWED_USERS", "U0123456789", c.AllowedUsers},
		{"ALLOWED_TEAMS", "T0123456789", c.AllowedTeams},
	} {
		bad := slices.IndexFunc(list.ids, func(id string) bool { return !slackID.MatchString(id) })
		p.addIf(bad >= 0, "%s: item %d is not a Slack id; list ids such as %s, not names, with commas between them", list.name, bad+1, list.example)
	}
}
