package drive_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/internal/drive"
)

func TestDisarm(t *testing.T) {
	t.Parallel()
	require.Equal(t, "a\n\tb\\rc\\x1b[2J\\u009b\\u202e\uFFFD 👩‍💻", drive.Disarm("a\r\n\tb\rc\x1b[2J\u009b\u202e\x9b 👩‍💻"))
	rapid.Check(t, func(t *rapid.T) {
		safe := drive.Disarm(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
		require.False(t, strings.ContainsFunc(safe, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }))
		require.Equal(t, safe, drive.Disarm(safe))
	})
}
