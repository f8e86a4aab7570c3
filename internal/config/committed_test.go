package config_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/config"
)

func TestCommittedSettingsAreCaught(t *testing.T) {
	t.Parallel()
	check, err := filepath.Abs("../../.ci/no-settings")
	require.NoError(t, err)
	for _, c := range [][3]string{
		{".env.example", "# API_TOKEN=x\r\nAPI_TOKEN=\r\n", ""},
		{"docker-compose.yml", "PGPASSWORD: ${POSTGRES_PASSWORD:?set it}\nURL: postgres://sark@db/sark", ""},
		{".env", "API_TOKEN=hunter2", "settings file"},
		{"deploy/.env.production", "API_TOKEN=hunter2", "settings file"},
		{"deploy/sark.env", "API_TOKEN=hunter2", "settings file"},
		{".env.example", "ALLOWED_USERS = hunter2", ".env.example:1"},
		{"docker-compose.yml", "POSTGRES_PASSWORD: hunter2", "docker-compose.yml:1"},
		{"docker-compose.yml", "- API_TOKEN=${API_TOKEN:-hunter2}", "a default"},
		{"compose.yaml", "DATABASE_URL: postgres://sark:hunter2@db/sark", "a default"},
		{"Dockerfile", "ENV API_TOKEN=hunter2", "a default"},
		{"docs/a.md", "sk-ant-api03-" + strings.Repeat("hunter2", 9), "real key"},
	} {
		dir := t.TempDir()
		require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(c[0])), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, c[0]), []byte(c[1]), 0o600))
		cmd := exec.Command("sh", "-c", `git init -q && git add -f . && "$0"`, check)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
		output, err := cmd.CombinedOutput()
		require.Equal(t, c[2] == "", err == nil, "%v\n%s", c, output)
		require.Contains(t, string(output), c[2])
		require.NotContains(t, string(output), "hunter2")
	}
}

func TestNewEnvMakesSettingsThatTheExampleLacks(t *testing.T) {
	t.Parallel()
	validate := func(file string) error {
		values, err := config.ReadFile(file)
		require.NoError(t, err)
		values["DATABASE_URL"], values["BOX_PROVIDER"] = "postgres://sark@db/sark", "shell"
		cfg, err := config.Parse(values)
		require.NoError(t, err)
		return cfg.Validate()
	}
	require.ErrorContains(t, validate("../../.env.example"), "MCP_TOKEN_SECRET is not set")

	file := filepath.Join(t.TempDir(), "my settings")
	require.NoError(t, exec.Command("../../scripts/new-env.sh", file).Run())
	require.NoError(t, validate(file))
	require.Error(t, exec.Command("../../scripts/new-env.sh", file).Run(), "a second run would lose the database's password")
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}
