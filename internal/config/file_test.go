package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sark/sark/internal/config"
)

func save(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const clean = "A=one\n# it's a comment\n\nB=\"twö\"\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		require.NoError(t, err)
		return encoded
	}
	for name, content := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":             "\uFEFF" + clean,
		"joined files":    "\uFEFFA=one\n\uFEFFB=twö",
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"spaces":          "  A = one \t\n \n\texport  B\u00a0=\u00a0'twö' ",
		"comments":        "A=one # see #3\nB='twö' # isn't 'three'",
		"Latin-1 comment": "# caf\xe9\n" + clean,
		"repeated":        "A=old\n" + clean,
	} {
		values, err := config.ReadFile(save(t, "env", content))
		require.NoError(t, err, name)
		require.Equal(t, map[string]string{"A": "one", "B": "twö"}, values, name)
	}
}

func TestValuesArriveAsWritten(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		`pa$WORD${X}$(y)`: `pa$WORD${X}$(y)`,
		`"pa$WORD\$X"`:    `pa$WORD$X`,
		`'pa$WORD\n\'`:    `pa$WORD\n\`,
		`a#b=c\d`:         `a#b=c\d`,
		`#a`:              `#a`,
		`it's`:            `it's`,
		`"say \"hi\""`:    `say "hi"`,
		`"a # b\nc\\"`:    "a # b\nc\\",
		"\"two\nlines\"":  "two\nlines",
		``:                ``,
		`""`:              ``,
		` # fill in #1`:   ``,
	} {
		values, err := config.ReadFile(save(t, "env", "A="+written+"\nB=b\n"))
		require.NoError(t, err, written)
		require.Equal(t, map[string]string{"A": want, "B": "b"}, values, written)
	}
}

func TestBadLinesAreNamedAndNeverEchoed(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"hunter2":           "expected NAME=value",
		"A-B=hunter2":       "expected NAME=value",
		`A="hunter2`:        "not closed",
		`A='hunter2' extra`: "text follows",
		"A=“hunter2”":       "curly",
		"A=hunter2\xe9":     "UTF-8",
		"A\x00=\x00hunter2": "UTF-8",
	} {
		_, err := config.ReadFile(save(t, "env", "# first\nOK=1\n"+line+"\nNEXT=hunter2\n"))
		require.ErrorContains(t, err, "line 3: ", line)
		require.ErrorContains(t, err, want, line)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err := config.ReadFile("/dev/zero")
	require.ErrorContains(t, err, "too large")
}

func TestAnyGeneratedSecretSurvives(t *testing.T) {
	t.Parallel()
	path := save(t, "env", "")
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Za-z0-9$#{}()=+/:@!%&*-]{1,40}`).Draw(t, "secret")
		quote := rapid.SampledFrom([]string{"", `"`, "'"}).Draw(t, "quote")
		end := rapid.SampledFrom([]string{"", "\n", "\r\n", "  # note\n"}).Draw(t, "end")
		require.NoError(t, os.WriteFile(path, []byte("A="+quote+secret+quote+end), 0o600))
		values, err := config.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, map[string]string{"A": secret}, values)
	})
}
