package slack

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/internal/slacktest"
)

// sent is the message that Slack would get for one part.
func sent(t require.TestingT, markdown string, edit bool) slacktest.Message {
	c := render(markdown, edit)
	raw, err := json.Marshal(c.blocks)
	require.NoError(t, err)
	m := slacktest.Message{Text: c.text}
	require.NoError(t, json.Unmarshal(raw, &m.Blocks))
	return m
}

func TestRender(t *testing.T) {
	t.Parallel()
	for markdown, want := range map[string]string{
		"**a** & x < y, <@U0ANN> <https://a.test/?b&c>": "**a** & x < y, <@U0ANN> <https://a.test/?b&c>",
		"Vec<T> but `Vec<T>` and `@here`":               "Vec&lt;T> but `Vec<T>` and `@here`",
		"<!channel> \\<!here> <\\!everyone> @here":      "&lt;!channel> &lt;!here> &lt;\\!everyone> @\u2060here",
		"<div>\n```html\n<!DOCTYPE html><b>\n```":       "&lt;div>\n```html\n<!DOCTYPE html><b>\n```",
		"```go\nsay(\"<!channel> <!here>\")\n```\nok":   "say(\"<!channel> <!here>\")\nok",
		"`<!subteam^S1>`":                               "`&lt;!subteam^S1>`",
	} {
		m := sent(t, markdown, false)
		require.Equal(t, want, m.Shown())
		require.False(t, m.Pings(), markdown)
	}
}

func TestEditsCarryNoLinkThatUnfurls(t *testing.T) {
	t.Parallel()
	m := sent(t, "[PR](https://a.test/1), https://b.test/x. `https://c.test` <https://d.test|e>", true)
	require.Equal(t, "PR ([a.test/1](https://a.test/1)), [b.test/x](https://b.test/x). `https://c.test` e ([d.test](https://d.test))", m.Shown())
	require.NotContains(t, m.Text, ".test")
	for markdown, want := range map[string]string{
		"[A game](https://a.test/Go_(game))": "A game ([a.test/Go](https://a.test/Go_(game)))",
		"(see https://a.test/my_repo/*a*/b)": "(see [a.test/my_repo/](https://a.test/my_repo/*a*/b))",
		"[`a.go`](https://a.test/a.go)":      "[`a.go`]([a.test/a.go](https://a.test/a.go))",
		`[z](https://a.test "title")`:        `[z]([a.test](https://a.test) "title")`,
		"[z][1]\n\n[1]: https://a.test":      "[z][1]\n\n[1]: [a.test](https://a.test)",
		"![a](https://a.test/a.png)":         "a ([a.test/a.png](https://a.test/a.png))",
		"Done!<https://a.test>":              "Done![a.test](https://a.test)",
		"[z](&#104;ttps&#58;//a.test)":       "[z](&#104;ttps&#58;//a.test)",
	} {
		require.NotEmpty(t, sent(t, markdown, false).Fetchable(), markdown)
		m := sent(t, markdown, true)
		require.Empty(t, m.Fetchable(), markdown)
		require.Equal(t, want, strings.ReplaceAll(m.Shown(), wordJoiner, ""))
	}
}

func TestNoSpellingOfALinkUnfurlsInAnEdit(t *testing.T) {
	t.Parallel()
	fragment := rapid.SampledFrom([]string{
		"https://a.test/", "HTTP://b.test", "x", "[", "]", "](", "(", ")", "[1]", ": ", "<", ">", "|", "!", "\\", "`", "_", "*", "&amp;", `"`, " ", "\n", "\n\n", "@here",
	})
	rapid.Check(t, func(t *rapid.T) {
		m := sent(t, strings.Join(rapid.SliceOfN(fragment, 0, 30).Draw(t, "text"), ""), true)
		require.Empty(t, m.Fetchable(), m.Shown())
	})
}

func TestSplitRepeatsFencesAndHeaders(t *testing.T) {
	t.Parallel()
	table := "| a | b |\n|---|---|\n" + strings.Repeat("| 1 | 2 |\n", 30)
	code := "1. Run:\n\n   ~~~py\n" + strings.Repeat("   a**b # note\n     x < y\n", 20) + "   ~~~\n"
	rows, lines := 0, ""
	for _, part := range split(table+"\n"+code, 120) {
		for _, p := range pieces(part) {
			if p.isCode() {
				require.Equal(t, "```py\n", p.head)
				lines += p.body
			} else if n := strings.Count(p.raw, "| 1 | 2 |"); n > 0 {
				require.Equal(t, "| a | b |\n|---|---|\n", p.head)
				rows += n
			}
		}
	}
	require.Equal(t, 30, rows)
	require.Equal(t, strings.Repeat("a**b # note\n  x < y\n", 20), lines)
}

func TestSplitKeepsProseAndCode(t *testing.T) {
	t.Parallel()
	line := rapid.StringMatching(`[a-z*#<😀][a-z *#<&😀]{0,12}`)
	rapid.Check(t, func(t *rapid.T) {
		var document, wantProse, wantCode, gotProse, gotCode string
		for range rapid.IntRange(1, 8).Draw(t, "blocks") {
			body := strings.Join(rapid.SliceOfN(line, 1, 30).Draw(t, "lines"), "\n") + "\n"
			if fence := rapid.SampledFrom([]string{"", "```", "~~~", "````"}).Draw(t, "fence"); fence == "" {
				body = "w" + strings.ReplaceAll(body, "\n", "\nw") + "\n\n"
				document, wantProse = document+body, wantProse+body
			} else {
				document, wantCode = document+fence+"go\n"+body+fence+"\n", wantCode+body
			}
		}
		for _, part := range split(document, rapid.IntRange(140, 400).Draw(t, "limit")) {
			for _, p := range pieces(part) {
				if p.isCode() {
					require.Len(t, fenceRun.FindAllString(p.raw, -1), 2, "an open fence in %q", part)
					gotCode += p.body
				} else {
					gotProse += p.raw
				}
			}
		}
		require.Equal(t, wantCode, gotCode)
		require.Equal(t, strings.Fields(wantProse), strings.Fields(gotProse))
	})
}

func TestComposeAttachesAVeryLongPost(t *testing.T) {
	t.Parallel()
	parts, attach := compose("```\n" + strings.Repeat("line\n", 100_000))
	require.True(t, attach)
	require.Len(t, parts, 1)
	require.Equal(t, 2, strings.Count(parts[0], "```"))
}

func checkParts(t require.TestingT, markdown string) {
	const limit = 100
	whole := ""
	for _, p := range pieces(markdown) {
		whole += p.raw
	}
	require.Equal(t, markdown, whole)
	for _, part := range split(markdown, limit) {
		require.True(t, utf8.ValidString(part))
		require.LessOrEqual(t, utf8.RuneCountInString(disarm(part, false)), limit)
		edit := sent(t, part, true)
		require.False(t, sent(t, part, false).Pings() || edit.Pings(), "%q pings", part)
		require.Empty(t, edit.Fetchable(), "%q unfurls in an edit", part)
	}
}

func TestAnyMarkdownFitsAndPingsNobody(t *testing.T) {
	t.Parallel()
	fragment := rapid.SampledFrom([]string{
		"<!channel>", "<!subteam^S1|x>", "<", "!here>", "\\", "`", "```", "~~~", "\n", "\n\n", "\r\n", "> ", "- ", "    ", "\t", "|a|\n|-|\n", "é😀", "@here", "[", "](https://a.test)",
	})
	rapid.Check(t, func(t *rapid.T) { checkParts(t, strings.Join(rapid.SliceOfN(fragment, 0, 120).Draw(t, "text"), "")) })
}

func FuzzMarkdown(f *testing.F) {
	f.Add("- a\n  ```go\n  <!here>\n  ```\n> ~~~\n> b\n\n|a|\n|-|\n" + strings.Repeat("|`<b>`|\n", 20))
	f.Add("[a](https://a.test/b_(c) \"d\") <https://e.test|f> ![`g`][1]\n\n[1]: https://h.test")
	f.Add(strings.Repeat("- ", 40) + "```\n<!here>" + strings.Repeat("\n", 40))
	f.Fuzz(func(t *testing.T, markdown string) { checkParts(t, strings.ToValidUTF8(markdown, "?")) })
}

func BenchmarkCompose(b *testing.B) {
	for _, paragraphs := range []int{2, 500, 12_000} {
		markdown := strings.Repeat("Some *prose* with `code` and a <b>tag</b>.\n\n```go\nx := y << 2\n```\n\n", paragraphs)
		b.Run(fmt.Sprint(len(markdown), "B"), func(b *testing.B) {
			for b.Loop() {
				parts, _ := compose(markdown)
				render(parts[0], false)
			}
		})
	}
}

func BenchmarkComposeDeepList(b *testing.B) {
	markdown := strings.Repeat("- ", 2750) + "a" + strings.Repeat("\n", 5500)
	for b.Loop() {
		parts, _ := compose(markdown)
		render(parts[0], false)
	}
}
