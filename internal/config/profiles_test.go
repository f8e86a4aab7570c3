package config_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/config"
)

func catalog(t *testing.T, text string, settings values) (config.Catalog, error) {
	t.Helper()
	cfg := sound(t, settings)
	cfg.ProfilesFile = save(t, "my profiles.toml", text)
	return cfg.Catalog()
}

func TestProfileFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const text = `[channels]
C0123456789 = ["shop"]

[profiles.shop]
repositories = [" acme/shop.git"]
instructions = "Écris en français."
setup = '''
cd shop
make \
  deps
'''
`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), wide, strings.TrimSpace(text)} {
		c, err := catalog(t, saved, values{"BOX_MODEL": "opus", "TEMPLATE_BOX_ID": "bx_1"})
		require.NoError(t, err)
		require.Equal(t, domain.Profile{
			Name: "shop", Repositories: []domain.Repository{{Owner: "acme", Name: "shop"}}, Setup: "cd shop\nmake \\\n  deps",
			Refresh: 6 * time.Hour, Agent: "claude-code", Model: "opus", Instructions: "Écris en français.", Egress: []string{},
		}, c.Profiles.ByName["shop"])
		require.Equal(t, "bx_1", c.Profiles.ByName["default"].Template)
		require.Nil(t, c.Profiles.ByName["default"].Egress)
		require.Equal(t, []string{"shop"}, c.Profiles.Allowed(&domain.Place{Channel: "C0123456789"}))
		require.Equal(t, []string{"default"}, c.Profiles.Allowed(nil))
	}
}

func TestAMistakeInAProfileNamesItsLine(t *testing.T) {
	t.Parallel()
	const head = "# Ours\n[profiles.shop]\n"
	for text, want := range map[string]string{
		head + `repos = []`:                                      "line 3: there is no such key as profiles.shop.repos",
		head + "[profile.other]":                                 "line 3: there is no such key as profile.other",
		head + `repositories = "acme/shop"`:                      "line 3: this is the wrong kind of value",
		head + `repositories = ["https://secret@example.com/x"]`: "line 3: repository 1 must be written as owner/name",
		head + `repositories = ["a/shop", "b/Shop"]`:             "line 3: two repositories are called Shop",
		head + `repositories = ["acme/.."]`:                      "line 3: repository 1",
		head + `egress = ["a.com", "https://example.com"]`:       "line 3: host 2 must be like",
		head + `egress = ["a.com, b.com"]`:                       "line 3: host 1 must be like",
		head + `model = “opus”`:                                  "line 3: this line has curly quotes",
		head + "model\u00a0= 'opus'":                             "line 3: this line has a no-break space",
		head + "instructions = '\xe9'":                           "line 3: this is not UTF-8",
		head + "model = 'a'\nmodel = 'b'":                        "line 4:",
		head + "[profiles.shop]":                                 "line 3:",
		head + "```":                                             "line 3: this line is a Markdown fence",
		head + `agent = "claude"`:                                "line 3: agent must be",
		head + `agent = "codex"`:                                 "line 3: codex needs OPENAI_API_KEY",
		head + "setup = 'x'\ntemplate = 'bx_1'":                  "line 4: sark builds this profile's template",
		head + "setup = 'x'\nrefresh_minutes = 0":                "line 4: refresh_minutes must be",
		head + "[profiles.'My Shop']":                            "line 3: a profile's name is",
		head + "[channels]\n'#shop' = ['shop']":                  `line 4: "#shop" must be a Slack channel's id`,
		head + "[channels]\napi = ['shpo']":                      `line 4: there is no profile "shpo"`,
	} {
		_, err := catalog(t, text, nil)
		require.ErrorContains(t, err, "my profiles.toml, "+want, text)
		require.NotContains(t, err.Error(), "secret")
	}
	for _, line := range []string{"repositories = ['a/b']", "setup = 'x'", "egress = []", "image = 'x'", "agent = 'shell'"} {
		_, err := catalog(t, head+line, values{"BOX_API_KEY": "dummy"})
		require.ErrorContains(t, err, "line 3: ", "Boat cannot honour %s", line)
	}
}

func TestTheDocumentedProfilesLoad(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/profiles.md")
	require.NoError(t, err)
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(page, -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		_, err := catalog(t, string(example[1]), nil)
		require.NoError(t, err)
	}
}
