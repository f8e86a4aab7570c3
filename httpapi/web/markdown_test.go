package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
	"pgregory.net/rapid"
)

func TestMarkdown(t *testing.T) {
	const link = `<a rel="noopener noreferrer nofollow" target="_blank" href=`
	for source, want := range map[string]string{
		"a Vec<String>\nb":          "<p>a Vec&lt;String&gt;<br>\nb</p>",
		"<div>\n*a*":                "<p>&lt;div&gt;<br>\n<em>a</em></p>",
		"# Title":                   "<h3>Title</h3>",
		"https://a.test/?b=1&c=2":   "<p>" + link + `"https://a.test/?b=1&amp;c=2">https://a.test/?b=1&amp;c=2</a></p>`,
		"![](https://a.test/b.png)": "<p>" + link + `"https://a.test/b.png">Image: https://a.test/b.png</a></p>`,
		"[main](src/main.go)":       `<p><span title="src/main.go">main</span></p>`,
		"```diff\n-<a\n+b\n c\n```": "<pre><code><del>-&lt;a\n</del><ins>+b\n</ins> c\n</code></pre>",
		"```\"><b>\n-a\n```":        "<pre><code>-a\n</code></pre>",
	} {
		require.Equal(t, want, strings.TrimSpace(string(markdown(source))), source)
	}
}

func TestAShortTextMakesNoHugePage(t *testing.T) {
	for _, source := range []string{
		strings.Repeat("a|", 2500) + "\n" + strings.Repeat("-|", 2500) + "\n" + strings.Repeat("a\n", 2500),
		"[a]: https://a.test/" + strings.Repeat("b", 4000) + "\n\n" + strings.Repeat("[a] ", 1000),
	} {
		require.Equal(t, "<pre>"+source+"</pre>", string(markdown(source)))
	}
}

func TestMarkdownYieldsOnlyHarmlessElements(t *testing.T) {
	pieces := []string{
		"<script>", "<img src=x onerror=y>", "<", ">", "[a](", "![a](", ")", "[a]: ", "[a]", "javascript:b", "java&#115;cript:b", "data:text/html,b",
		"https://a.test/", "//a.test", "/river/", "a@b.test", `"`, "'", " ", "\n", "\n\n", "```", "`", "diff", "|a|\n|:-|\n", "- [x] ", "# ", "*", "~~", "\\",
	}
	elements := strings.Fields("p br hr a span em strong del ins code pre h3 h4 ul ol li input blockquote table thead tbody tr th td")
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 5, 40).Draw(t, "pieces"), "")
		for tokens := html.NewTokenizer(strings.NewReader(string(markdown(source)))); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			if token.Type != html.TextToken {
				require.Contains(t, elements, token.Data)
			}
			for _, attribute := range token.Attr {
				require.Contains(t, strings.Fields("href rel target title align start type checked disabled"), attribute.Key)
				if attribute.Key == "href" {
					require.Regexp(t, `^(https://|mailto:)`, attribute.Val)
				}
			}
		}
	})
}
