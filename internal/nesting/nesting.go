// Package nesting bounds how deep goldmark lets Markdown go. It visits every open block for each line, so
// without a bound a few kilobytes of list markers and blank lines take seconds.
package nesting

import (
	"slices"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Max is how many lists and quotes may be inside one another. Further markers are text.
const Max = 16

// BlockParsers returns goldmark's own, held to Max. None reads HTML, so a tag is text like any other.
func BlockParsers() []util.PrioritizedValue {
	parsers := slices.DeleteFunc(parser.DefaultBlockParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewHTMLBlockParser() })
	for i, p := range parsers {
		for _, container := range []parser.BlockParser{parser.NewListParser(), parser.NewBlockquoteParser()} {
			if p.Value == container {
				parsers[i].Value = bounded{container}
			}
		}
	}
	return parsers
}

type bounded struct{ parser.BlockParser }

func (b bounded) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		if n.Kind() == ast.KindListItem || n.Kind() == ast.KindBlockquote {
			depth++
		}
	}
	if depth >= Max {
		return nil, parser.NoChildren
	}
	return b.BlockParser.Open(parent, reader, pc)
}
