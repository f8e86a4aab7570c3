package web

import (
	"bytes"
	"html/template"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"github.com/sark/sark/internal/nesting"
)

// A short text can describe a huge page, with a wide table or a long link that it keeps referring to.
// Past these it is shown as it was typed.
const (
	maxTableCells = 20_000
	maxHTMLBytes  = 160 << 10
)

var converter = goldmark.New(
	// With no parser for HTML, tags are text like any other.
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(nesting.BlockParsers()...),
		parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), isRawHTML)...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	goldmark.WithExtensions(
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
		extension.Strikethrough, extension.Linkify, extension.TaskList,
	),
	goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(guarded{}, 0))),
)

func isRawHTML(p util.PrioritizedValue) bool { return p.Value == parser.NewRawHTMLParser() }

// markdown renders untrusted text. The result runs nothing, loads nothing, and links only to other sites.
func markdown(source string) template.HTML {
	var out cappedHTML
	if tableCells(source) <= maxTableCells && converter.Convert([]byte(source), &out) == nil {
		return template.HTML(out)
	}
	return template.HTML("<pre>" + template.HTMLEscapeString(source) + "</pre>")
}

// cappedHTML fails past maxHTMLBytes, which ends the rendering before the rest is made.
type cappedHTML []byte

func (h *cappedHTML) Write(p []byte) (int, error) {
	if len(*h)+len(p) > maxHTMLBytes {
		return 0, bytes.ErrTooLarge
	}
	*h = append(*h, p...)
	return len(p), nil
}

// tableCells is at least how many cells the source's tables have.
func tableCells(source string) (cells int) {
	columns := 0
	for line := range strings.Lines(source) {
		if strings.TrimSpace(line) == "" {
			columns = 0
		} else if strings.Contains(line, "-") {
			columns = max(columns, strings.Count(line, "|"))
		}
		cells += columns
	}
	return cells
}

// guarded renders the nodes that goldmark would let reach outside their message.
type guarded struct{}

func (guarded) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		r.Register(kind, renderLink)
	}
	r.Register(ast.KindHeading, renderHeading)
	r.Register(ast.KindFencedCodeBlock, renderFence)
}

var outward = regexp.MustCompile(`(?i)^(https?://[^/\\\s]|mailto:)`)

// renderLink also stands in for an image, whose mere loading could carry off what the agent has read.
func renderLink(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var target, label []byte
	switch n := node.(type) {
	case *ast.Link:
		target = util.URLEscape(n.Destination, true)
	case *ast.Image:
		target, label = util.URLEscape(n.Destination, true), []byte("Image: ")
	case *ast.AutoLink:
		target, label = util.URLEscape(n.URL(source), false), n.Label(source)
		if n.AutoLinkType == ast.AutoLinkEmail {
			target = append([]byte("mailto:"), target...)
		}
	}
	if !node.HasChildren() && node.Kind() != ast.KindAutoLink {
		label = append(label, target...)
	}
	opening, closing := `<span title="`, "</span>"
	if outward.Match(target) {
		opening, closing = `<a rel="noopener noreferrer nofollow" target="_blank" href="`, "</a>"
	}
	if entering {
		closing = opening + string(util.EscapeHTML(target)) + `">` + string(util.EscapeHTML(label))
	}
	_, err := w.WriteString(closing)
	return ast.WalkContinue, err
}

// renderHeading keeps a message's headings below the page's own.
func renderHeading(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	tag := "h3>"
	if heading, _ := node.(*ast.Heading); heading.Level > 2 {
		tag = "h4>"
	}
	if !entering {
		tag = "/" + tag
	}
	_, err := w.WriteString("<" + tag)
	return ast.WalkContinue, err
}

// renderFence marks the lines of a diff.
func renderFence(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	if !entering {
		_, err := w.WriteString("</code></pre>\n")
		return ast.WalkContinue, err
	}
	fence, _ := node.(*ast.FencedCodeBlock)
	_, _ = w.WriteString("<pre><code>")
	for i := range fence.Lines().Len() {
		segment := fence.Lines().At(i)
		line := string(util.EscapeHTML(segment.Value(source)))
		if string(fence.Language(source)) == "diff" && strings.HasPrefix(line, "+") {
			line = "<ins>" + line + "</ins>"
		} else if string(fence.Language(source)) == "diff" && strings.HasPrefix(line, "-") {
			line = "<del>" + line + "</del>"
		}
		_, _ = w.WriteString(line)
	}
	return ast.WalkContinue, nil
}
