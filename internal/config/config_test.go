package config_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/config"
)

type values = map[string]string

func sound(t *testing.T, changes values) config.Config {
	t.Helper()
	all := values{
		"DATABASE_URL":      "postgres://sark@127.0.0.1/sark",
		"MCP_TOKEN_SECRET":  "6f1d0c2b9a8e7d4c5b3a2918f7e6d5c4",
		"ANTHROPIC_API_KEY": "sk-ant-dummy",
	}
	maps.Copy(all, changes)
	cfg, err := config.Parse(all)
	require.NoError(t, err)
	return cfg
}

func TestPrecedence(t *testing.T) {
	dir := filepath.Dir(save(t, config.FileName, "BOX_MODEL=data\nAPI_TOKEN=data\nTEMPLATE_BOX_ID=data\nIDLE_STOP_SECONDS=5"))
	file := save(t, "named", "BOX_MODEL=file\nAPI_TOKEN=file\nSARK_DATA_DIR=~/"+filepath.Base(dir))
	t.Chdir(filepath.Dir(save(t, ".env", "ANTHROPIC_BASE_URL=http://127.0.0.1:1")))

	cfg, err := config.Load([]string{"BOX_MODEL=environment", "IDLE_STOP_SECONDS=", "HOME=" + filepath.Dir(dir)}, file)
	require.NoError(t, err)
	require.Equal(t, []string{"environment", "file", "data", dir}, []string{cfg.BoxModel, cfg.APIToken, cfg.TemplateBoxID, cfg.DataDir})
	require.Equal(t, 900*time.Second, cfg.IdleStop)
	require.Empty(t, cfg.AnthropicBaseURL)
	require.True(t, cfg.Given("BOX_MODEL"))
	require.False(t, cfg.Given("BOX_PROVIDER"))

	_, err = config.Load(nil, filepath.Join(dir, "missing"))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestParse(t *testing.T) {
	t.Setenv("BOX_MODEL", "from the process")
	cfg, err := config.Parse(nil)
	require.NoError(t, err)
	require.Empty(t, cfg.BoxModel)
	require.Equal(t, config.BackendDocker, cfg.BoxBackend)
	require.Equal(t, "http://127.0.0.1:80", cfg.PublicURLFor("[::]:80"))

	cfg = sound(t, values{
		"BOX_API_KEY": " boat_1\r", "ALLOWED_USERS": " U1 , U2,", "PUBLIC_URL": "https://sark.test/", "SLACK_API_URL": "http://127.0.0.1/api",
	})
	require.NoError(t, cfg.Validate())
	require.Equal(t, config.BackendBoat, cfg.BoxBackend)
	require.Equal(t, []string{"U1", "U2"}, cfg.AllowedUsers)
	require.Equal(t, "https://sark.test", cfg.PublicURLFor("[::]:80"))
	require.Equal(t, "http://127.0.0.1/api/", cfg.SlackAPIURL)

	_, err = config.Parse(values{"IDLE_STOP_SECONDS": "15m", "MAX_ACTIVE_BOXES": "1,000", "BOX_TTL_SECONDS": "99999999999999"})
	require.ErrorContains(t, err, "IDLE_STOP_SECONDS must be a whole number")
	require.ErrorContains(t, err, "MAX_ACTIVE_BOXES must be a whole number")
	require.ErrorContains(t, err, "BOX_TTL_SECONDS is out of range")
}

func TestValidateNamesTheSettingAndNotItsValue(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"DATABASE_URL", "postgres://sark:hunter2@db:port/sark", "not a usable"},
		{"LISTEN_ADDR", "localhost", "host and port"},
		{"PUBLIC_URL", "sark.test", "http://"},
		{"MCP_TOKEN_SECRET", "hunter2", "shorter than 32"},
		{"MCP_TOKEN_SECRET", strings.Repeat("ab", 20), "easy to guess"},
		{"MCP_TOKEN_SECRET", "change-me-to-something-long-and-random", "placeholder"},
		{"API_TOKEN", "$(openssl rand -hex 24)", "placeholder"},
		{"API_TOKEN", "6f1d0c2b9a8e7d4c5b3a2918f7e6d5c4", "must differ"},
		{"ADMIN_PASSWORD", "hunter2", "shorter than 12"},
		{"ANTHROPIC_API_KEY", "sk-ant-...", "placeholder"},
		{"ANTHROPIC_API_KEY", `"sk-ant-hunter2"`, "a quote"},
		{"BOX_BASE_URL", "https://ascii.dev/api/box/v1/", "https://boat.dev/api/v1"},
		{"BOX_BACKEND", "podman", "boat, docker or bwrap"},
		{"DOCKER_HOST", "ssh://builder", "on this machine"},
		{"BOX_CPUS", "NaN", "from 0.1"},
		{"BOX_MEMORY_MB", "4", "at least 128"},
		{"BOX_PROCESSES", "-1", "from 64"},
		{"PROMPT_HARD_CAP_SECONDS", "21601", "1 to 21600"},
		{"MAX_ACTIVE_BOXES", "100001", "1 to 100000"},
		{"MCP_CALLS_PER_MINUTE", "-7", "from 1"},
		{"SLACK_BOT_TOKEN", "xoxb-hunter2", "SLACK_SIGNING_SECRET"},
		{"SLACK_APP_TOKEN", "xoxb-hunter2", "xapp-"},
		{"ALLOWED_CHANNELS", "C1,#general", "item 2"},
	} {
		err := sound(t, values{c[0]: c[1]}).Validate()
		require.ErrorContains(t, err, c[0], c)
		require.ErrorContains(t, err, c[2], c)
		require.NotContains(t, err.Error(), c[1])
	}
	require.ErrorContains(t, sound(t, values{"BOX_API_KEY": "k", "BOX_PROVIDER": "shell"}).Validate(), "self-hosted")
	require.NoError(t, sound(t, values{"BOX_API_KEY": "k", "BOX_ENVIRONMENT": "ci", "ANTHROPIC_API_KEY": ""}).Validate())
	require.NoError(t, sound(t, values{"PROMPT_HARD_CAP_SECONDS": "21600", "MAX_ACTIVE_BOXES": "100000"}).Validate())

	empty, err := config.Parse(nil)
	require.NoError(t, err)
	require.Regexp(t, `^DATABASE_URL .*\nMCP_TOKEN_SECRET .*\nANTHROPIC_API_KEY .*$`, empty.Validate().Error())
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	secrets := sound(t, values{"DATABASE_URL": "postgres://sark:long%40password@db/sark", "SLACK_APP_TOKEN": "xapp-1"}).Secrets()
	require.Subset(t, secrets, []string{"long@password", "long%40password", "xapp-1", "sk-ant-dummy"})
	require.NotContains(t, secrets, "")
	require.Contains(t, sound(t, values{"DATABASE_URL": "host=db password='a long password'"}).Secrets(), "a long password")

	secrets = sound(t, values{"DATABASE_URL": "postgres://postgres:postgres@db/sark"}).Secrets()
	require.Contains(t, secrets, "postgres:postgres@")
	require.NotContains(t, secrets, "postgres")
}

func TestTheManualHasEverySetting(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	require.Contains(t, config.Names(), "DATABASE_URL")
	for _, name := range config.Names() {
		require.Contains(t, string(manual), "| `"+name+"` |")
	}
}
