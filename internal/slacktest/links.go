package slacktest

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

var (
	markdownParser = goldmark.New(goldmark.WithExtensions(extension.Linkify)).Parser()
	webAddress     = regexp.MustCompile(`(?i)https?://\S+`)
)

// Fetchable lists the links that Slack may unfurl unless it is told not to, which an edit cannot do. It
// spares only one whose label is a part of its address, less the scheme.
func (m Message) Fetchable() []string {
	links := webAddress.FindAllString(m.Text, -1)
	walk(m.Blocks, func(o Object) {
		if o["type"] != "markdown" {
			return
		}
		source := []byte(str(o["text"]))
		_ = ast.Walk(markdownParser.Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
			var target, label []byte
			switch n := n.(type) {
			case *ast.AutoLink:
				target, label = n.URL(source), n.Label(source)
			case *ast.Image:
				target, label = n.Destination, []byte("an image")
			case *ast.Link:
				target = n.Destination
				for child := n.FirstChild(); child != nil; child = child.NextSibling() {
					if words, plain := child.(*ast.Text); plain {
						label = append(label, words.Value(source)...)
					} else {
						label = append(label, " styled "...)
					}
				}
			}
			link := string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(target))))
			if _, address, web := strings.Cut(link, "://"); entering && web && !strings.Contains(address, string(label)) {
				links = append(links, link)
			}
			return ast.WalkContinue, nil
		})
	})
	return links
}
