package nesting_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/parser"

	"github.com/sark/sark/internal/nesting"
)

func render(t *testing.T, converter goldmark.Markdown, source string) string {
	t.Helper()
	var html strings.Builder
	require.NoError(t, converter.Convert([]byte(source), &html))
	return html.String()
}

func TestMarkersPastTheBoundAreText(t *testing.T) {
	t.Parallel()
	bounded := goldmark.New(goldmark.WithParser(parser.NewParser(parser.WithBlockParsers(nesting.BlockParsers()...))))
	for marker, tag := range map[string]string{"- ": "<ul>", "1. ": "<ol>", "> ": "<blockquote>"} {
		deepest := strings.Repeat(marker, nesting.Max) + "a\n" + strings.Repeat(" ", len(marker)*(nesting.Max-1)) + marker + "b\n\nc\n\n- d\n"
		require.Equal(t, render(t, goldmark.New(), deepest), render(t, bounded, deepest))

		html := render(t, bounded, strings.Repeat(marker, 1000)+"a")
		require.Equal(t, nesting.Max, strings.Count(html, tag))
		require.Equal(t, 1000-nesting.Max, strings.Count(strings.ReplaceAll(html, "&gt;", ">"), marker))
	}
}
