package slack

import (
	"cmp"
	"regexp"
	"strings"

	slackgo "github.com/slack-go/slack"
	"github.com/yuin/goldmark/ast"

	"github.com/sark/sark/domain"
)

const (
	// partLimit is a little under the 12,000 characters of Markdown that Slack takes in a message.
	partLimit = 11_500
	// maxParts is the most messages that one post becomes. A longer one is attached.
	maxParts = 5
	// previewChars is how much of a post its notification shows.
	previewChars = 200
	// wordJoiner is invisible, and keeps Slack from reading "@here" as a ping.
	wordJoiner = "\u2060"
)

var (
	groupPing = regexp.MustCompile(`(?i)<(!(?:channel|here|everyone|group|subteam))`)
	barePing  = regexp.MustCompile(`(?i)@((?:channel|here|everyone|group)\b)`)
	// openingBracket takes in the tokens that may stay: one person, a channel's name, a link.
	openingBracket = regexp.MustCompile(`\\\\|\\?<(?:[@#][UWCG][A-Z0-9]+>|https?://[^\s<>]+>|\s)?`)
	addressLike    = regexp.MustCompile(`\S*(://|\w\.\pL{2})\S*`)
)

// compose divides a post into the Markdown of its messages. If it is too long for that, there is one
// message with its start, and the whole must be attached.
func compose(markdown string) (parts []string, attach bool) {
	if strings.TrimSpace(markdown) == "" {
		return nil, false
	}
	if weigh(markdown) <= maxParts*partLimit {
		if parts = split(markdown, partLimit); len(parts) <= maxParts {
			return parts, false
		}
	}
	start, _ := domain.Cut(markdown, partLimit/2)
	return []string{cmp.Or(append(split(start, partLimit/4), "")...) + "\n\n_The whole text is attached._"}, true
}

// A content is what a message shows.
type content struct {
	// text is for its notification.
	text   string
	blocks []slackgo.Block
}

// option sends c with previews off, and with nothing left for Slack to turn into a link or a ping.
func (c content) option() slackgo.MsgOption {
	return slackgo.MsgOptionCompose(slackgo.MsgOptionText(c.text, false), slackgo.MsgOptionBlocks(c.blocks...),
		slackgo.MsgOptionParse(false), slackgo.MsgOptionDisableLinkUnfurl(), slackgo.MsgOptionDisableMediaUnfurl())
}

// render makes a message of one part. It can ping no group, whatever Slack takes to be code.
// An edit cannot turn previews off, so its links take a form that Slack does not unfurl.
func render(markdown string, edit bool) content {
	var blocks []slackgo.Block
	var pending strings.Builder
	flush := func() {
		if strings.TrimSpace(pending.String()) != "" {
			blocks = append(blocks, slackgo.NewMarkdownBlock("", disarm(pending.String(), edit)))
		}
		pending.Reset()
	}
	for _, p := range pieces(markdown) {
		if p.isCode() && groupPing.MatchString(p.body) {
			flush()
			blocks = append(blocks, literal(p.body))
		} else {
			pending.WriteString(p.raw)
		}
	}
	flush()
	return content{preview(markdown), blocks}
}

// preview is the start of a text, with no address for Slack to fetch.
func preview(text string) string {
	text, _ = domain.Cut(text, 4*previewChars)
	text = addressLike.ReplaceAllString(strings.ReplaceAll(text, "`", ""), "…")
	text = barePing.ReplaceAllString(domain.Line(text, previewChars), "@"+wordJoiner+"$1")
	return escaper.Replace(cmp.Or(text, "…"))
}

// literal shows code that spells a ping, unchanged: Slack reads no markup in rich text.
func literal(code string) slackgo.Block {
	block := &slackgo.RichTextPreformatted{Type: slackgo.RTEPreformatted}
	code, from := strings.TrimSuffix(code, "\n"), 0
	for _, at := range append(groupPing.FindAllStringIndex(code, -1), []int{len(code) - 1}) {
		block.Elements = append(block.Elements, slackgo.NewRichTextSectionTextElement(code[from:at[0]+1], nil))
		from = at[0] + 1
	}
	return slackgo.NewRichTextBlock("", block)
}

// disarm escapes what Slack would read as its own tokens, and leaves code alone unless it spells a ping.
func disarm(markdown string, edit bool) string {
	var out strings.Builder
	done := 0
	code := func(start, stop int) {
		if start >= done {
			out.WriteString(disarmProse(markdown[done:start], edit) + markdown[start:stop])
			done = stop
		}
	}
	visit([]byte(markdown), func(n ast.Node) {
		if span, isText := n.(*ast.Text); isText && n.Parent().Kind() == ast.KindCodeSpan {
			code(span.Segment.Start, span.Segment.Stop)
		} else if (n.Kind() == ast.KindFencedCodeBlock || n.Kind() == ast.KindCodeBlock) && n.Lines().Len() > 0 {
			code(n.Lines().At(0).Start, n.Lines().At(n.Lines().Len()-1).Stop)
		}
	})
	code(len(markdown), len(markdown))
	return groupPing.ReplaceAllString(out.String(), "&lt;$1")
}

func disarmProse(markdown string, edit bool) string {
	if edit {
		markdown = quietLinks(markdown)
	}
	markdown = openingBracket.ReplaceAllStringFunc(markdown, func(match string) string {
		if match == "<" || match == `\<` {
			return "&lt;"
		}
		return match
	})
	return barePing.ReplaceAllString(markdown, "@"+wordJoiner+"$1")
}
