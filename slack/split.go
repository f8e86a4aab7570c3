package slack

import (
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/sark/sark/internal/nesting"
)

// codeFinder parses only as much Markdown as decides what is code. It has no HTML, as Slack has none.
var codeFinder = parser.NewParser(
	parser.WithBlockParsers(nesting.BlockParsers()...),
	parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 1)),
)

// visit calls f for each node of a document, in order.
func visit(source []byte, f func(ast.Node)) {
	_ = ast.Walk(codeFinder.Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			f(n)
		}
		return ast.WalkContinue, nil
	})
}

// A piece is a paragraph, a table or a fenced block: something best kept in one message.
type piece struct {
	// raw is the piece as it was written, perhaps inside a list or a quote.
	raw string
	// Any run of body's lines can stand alone between head and tail.
	head, body, tail string
}

func (p piece) isCode() bool { return p.tail != "" }

var (
	closingFence = regexp.MustCompile("^[ \t>]*(`{3,}|~{3,})[ \t\r]*(\n|$)")
	fenceRun     = regexp.MustCompile("`{3,}|~{3,}")
	tableStart   = regexp.MustCompile(`(?m)^.*\|.*\n[ \t|:]*-[ \t|:-]*\|[ \t|:-]*\r?\n`)
	paragraphEnd = regexp.MustCompile(`\n(?:[ \t\r]*\n)+`)
)

// pieces divides a document. Joined, their raw text is the document.
func pieces(markdown string) (all []piece) {
	source, done := []byte(markdown), 0
	visit(source, func(n ast.Node) {
		block, fenced := n.(*ast.FencedCodeBlock)
		if !fenced {
			return
		}
		start := strings.LastIndexByte(markdown[:block.Pos()], '\n') + 1
		opening, _, _ := strings.Cut(markdown[start:], "\n")
		end, fence := min(start+len(opening)+1, len(markdown)), fenceRun.FindString(opening)
		if n := block.Lines().Len(); n > 0 {
			end = block.Lines().At(n - 1).Stop
		}
		if closing := closingFence.FindString(markdown[end:]); strings.Contains(closing, fence) {
			end += len(closing)
		}
		if start < done {
			return
		}
		// The new fence outdoes any run inside, since a cut may move that to the start of a line.
		body := string(block.Lines().Value(source))
		fence = "```"
		for _, run := range fenceRun.FindAllString(body, -1) {
			if run[0] == '`' && len(run) >= len(fence) {
				fence = run + "`"
			}
		}
		language := strings.ReplaceAll(string(block.Language(source)), "`", "")
		all = append(all, prose(markdown[done:start])...)
		all, done = append(all, piece{raw: markdown[start:end], head: fence + language + "\n", body: body, tail: fence + "\n"}), end
	})
	return append(all, prose(markdown[done:])...)
}

func prose(markdown string) (all []piece) {
	for markdown != "" {
		paragraph := markdown
		if at := paragraphEnd.FindStringIndex(markdown); at != nil {
			paragraph = markdown[:at[1]]
		}
		p := piece{raw: paragraph, body: paragraph}
		if at := tableStart.FindStringIndex(paragraph); at != nil && at[0] > 0 {
			p = piece{raw: paragraph[:at[0]], body: paragraph[:at[0]]}
		} else if at != nil {
			p.head, p.body = paragraph[:at[1]], paragraph[at[1]:]
		}
		all, markdown = append(all, p), markdown[len(p.raw):]
	}
	return all
}

// split divides a document into parts that each stand alone and weigh at most limit. A fenced block or a
// table is cut only if no part could hold it; its fence is then closed and reopened, or its header repeated.
func split(markdown string, limit int) (parts []string) {
	if weigh(markdown) <= limit {
		return []string{markdown}
	}
	var part strings.Builder
	used := 0
	add := func(s string) { part.WriteString(s); used += weigh(s) }
	flush := func() {
		if strings.TrimSpace(part.String()) != "" {
			parts = append(parts, part.String())
		}
		part.Reset()
		used = 0
	}
	for _, p := range pieces(markdown) {
		if used > 0 && used+weigh(p.raw) <= limit {
			add(p.raw)
			continue
		}
		if weigh(p.head+p.tail) > limit/4 {
			p = piece{body: p.raw}
		}
		frame := weigh(p.head+p.tail) + 1
		if frame+weigh(p.body) <= limit || used > limit/2 {
			flush()
		}
		for rest := p.body; ; flush() {
			chunk := take(rest, limit-used-frame)
			if add(p.head + chunk); p.isCode() && chunk != "" && !strings.HasSuffix(chunk, "\n") {
				add("\n")
			}
			if add(p.tail); len(chunk) == len(rest) {
				break
			}
			rest = rest[len(chunk):]
		}
	}
	flush()
	return parts
}

// take returns the start of s that fits in room, ending at a line if it can, or else at a word.
func take(s string, room int) string {
	for i, c := range s {
		if room -= weight(c); room >= 0 {
			continue
		}
		for _, boundary := range []byte("\n ") {
			if at := strings.LastIndexByte(s[:i], boundary); at >= 0 {
				return s[:at+1]
			}
		}
		return s[:i]
	}
	return s
}

// weigh bounds the length that Slack will find s to have, once it is disarmed.
func weigh(s string) (n int) {
	for _, c := range s {
		n += weight(c)
	}
	return n
}

func weight(c rune) int {
	switch c {
	case '<':
		return len("&lt;")
	case '@':
		return 2
	}
	return utf16.RuneLen(c)
}
