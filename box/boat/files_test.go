package boat

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/boattest"
)

func TestRegisterMergesIntoClaudeCodesSettings(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	put(t, x, ".claude.json", "\uFEFF"+`{"id": 12345678901234567890,`+"\r\n"+`"mcpServers": {"computer": {"command": "c"}, "slack": {"command": "old"}},
		"projects": {"/work": {"trusted": true, "mcpServers": {"slack": {"command": "shadow"}}}, "/odd": 1}}`)
	put(t, x, ".claude/settings.json", `{"model": "opus", "permissions": {"allow": ["Bash", {"odd": 1}], "deny": ["WebFetch"]}}`)
	for _, token := range []string{"first", "second"} {
		require.NoError(t, b.Register(t.Context(), x.ID, token))
	}
	require.JSONEq(t, `{"id": 12345678901234567890, "projects": {"/work": {"trusted": true, "mcpServers": {}}, "/odd": 1}, "mcpServers": {"computer": {"command": "c"},
		"slack": {"type": "http", "url": "http://sark.invalid/mcp", "headers": {"Authorization": "Bearer second"}, "alwaysLoad": true}}}`, contents(t, x, ".claude.json"))
	require.Contains(t, contents(t, x, ".claude.json"), "12345678901234567890")
	require.JSONEq(t, `{"model": "opus", "permissions": {"allow": ["Bash", {"odd": 1}, "mcp__slack"], "deny": ["WebFetch"]}}`, contents(t, x, ".claude/settings.json"))
	require.Empty(t, x.Commands())
	require.Equal(t, 3, b.boat.Count(boattest.Write))
}

func TestRegisterMergesIntoCodexsSettings(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{}, func(c *Config) { c.Provider = codex })
	x := b.create(newSpec())
	put(t, x, ".codex/config.toml", "model = 'mine'\r\nmcp_servers = { computer = { command = 'c' }, slack = { bearer_token_env_var = 'OLD' } }\r\n[projects.\"/a.b\"]\r\nlimit = 3\r\n")
	require.NoError(t, b.Register(t.Context(), x.ID, "token"))

	var got object
	require.NoError(t, toml.Unmarshal([]byte(contents(t, x, ".codex/config.toml")), &got))
	require.Equal(t, object{"model": "mine", "projects": object{"/a.b": object{"limit": int64(3)}}, "mcp_servers": object{
		"computer": object{"command": "c"},
		"slack":    object{"url": "http://sark.invalid/mcp", "http_headers": object{"Authorization": "Bearer token"}, "default_tools_approval_mode": "approve"},
	}}, got)
}

func TestRegisterSetsBrokenSettingsAside(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	for _, broken := range []string{`{"half": `, `[1]`, `{} trailing`} {
		x := b.create(newSpec())
		put(t, x, ".claude.json", broken)
		require.NoError(t, b.Register(t.Context(), x.ID, "token"))
		require.Equal(t, "token", x.MCP().Token)
		require.Equal(t, broken, contents(t, x, ".claude.json.broken"))
	}
}

func TestRegisterNeverTakesAFailedReadForAMissingFile(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	fresh, used := b.create(newSpec()), b.create(newSpec())
	put(t, used, ".claude.json", `{"mine":1}`)
	b.boat.Inject(boattest.Fault{Op: boattest.Read, Status: http.StatusInternalServerError})

	require.Equal(t, domain.Unavailable, domain.CodeOf(b.Register(t.Context(), used.ID, "token")))
	require.JSONEq(t, `{"mine":1}`, contents(t, used, ".claude.json"))
	require.NoError(t, b.Register(t.Context(), fresh.ID, "token"), "a 500 may be how Boat reports a missing file")
	require.Equal(t, "token", fresh.MCP().Token)
}

func TestRegisterIsRetriedThroughALongBoot(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{BootTime: time.Hour, HoldLimit: time.Millisecond})
	require.Equal(t, domain.Unavailable, domain.CodeOf(b.Register(t.Context(), b.create(newSpec()).ID, "token")))
	require.Zero(t, b.boat.Count(boattest.Write))
}

func TestLargeFilesTravelInPieces(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x, content := b.create(newSpec()), make([]byte, 2*pieceBytes+1)
	_, _ = rand.Read(content)
	path, err := b.WriteFile(t.Context(), x.ID, "1/it's $(big) *.bin", content)
	require.NoError(t, err)

	back, err := b.ReadFile(t.Context(), x.ID, path, int64(len(content)))
	require.NoError(t, err)
	require.True(t, bytes.Equal(content, back))
	_, err = b.ReadFile(t.Context(), x.ID, path, int64(len(content)-1))
	require.Equal(t, domain.TooLarge, domain.CodeOf(err))
	left, err := filepath.Glob(x.Home + ".tmp/*")
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestPaths(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	put(t, x, "empty.txt", "")
	for path, want := range map[string]domain.Code{
		"~/empty.txt": "", "/home/user/empty.txt": "", "": domain.Invalid, "../other": domain.Invalid, "a\x00": domain.Invalid, "it's": domain.NotFound,
	} {
		_, err := b.ReadFile(t.Context(), x.ID, path, 1)
		require.Equal(t, want, domain.CodeOf(err), path)
	}
	for _, name := range []string{"", ".", "../up", "/rooted"} {
		_, err := b.WriteFile(t.Context(), x.ID, name, nil)
		require.Equal(t, domain.Invalid, domain.CodeOf(err), name)
	}
}
