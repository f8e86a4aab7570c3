package slack

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// A raw angle bracket in Slack's text always belongs to a token; typed ones arrive as entities.
	token     = regexp.MustCompile(`<([^<>|]+)(?:\|([^<>]*))?>`)
	unescaper = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	escaper   = strings.NewReplacer("<", "&lt;", ">", "&gt;", "&", "&amp;")
)

// text decodes tokens, and entities exactly once.
func (r reader) text(markup string) string {
	var out strings.Builder
	end := 0
	for _, at := range token.FindAllStringSubmatchIndex(markup, -1) {
		label := ""
		if at[4] >= 0 {
			label = markup[at[4]:at[5]]
		}
		out.WriteString(unescaper.Replace(markup[end:at[0]]))
		out.WriteString(r.token(unescaper.Replace(markup[at[2]:at[3]]), unescaper.Replace(label)))
		end = at[1]
	}
	out.WriteString(unescaper.Replace(markup[end:]))
	return out.String()
}

func (r reader) token(target, label string) string {
	switch sigil, id := target[:1], target[1:]; {
	case sigil == "@" || sigil == "#":
		return sigil + cmp.Or(r(id), label, id)
	case strings.HasPrefix(target, "!date^"):
		return cmp.Or(label, id)
	case sigil == "!":
		return "@" + strings.TrimPrefix(cmp.Or(label, strings.TrimPrefix(id, "subteam^")), "@")
	}
	return link(label, target)
}

// link shows a label with its target, which a label could hide. Where Slack made a link of a typed word,
// such as main.py, it gives back the word.
func link(label, target string) string {
	switch target {
	case "", label, "http://" + label, "mailto:" + label, "tel:" + label:
		return label
	}
	if label == "" {
		return target
	}
	return label + " (" + target + ")"
}

func withoutMention(markup, self string) string {
	rest := strings.TrimLeftFunc(markup, unicode.IsSpace)
	if at := token.FindStringSubmatchIndex(rest); at != nil && at[0] == 0 && rest[at[2]:at[3]] == "@"+self {
		return strings.TrimLeft(rest[at[1]:], " \u00a0")
	}
	return markup
}

// addressees reports whether markup mentions self, and whether it mentions any other person or group.
func addressees(markup, self string) (us, others bool) {
	for _, match := range token.FindAllStringSubmatch(markup, -1) {
		if target := match[1]; target == "@"+self {
			us = true
		} else if target[0] == '@' || target[0] == '!' && !strings.HasPrefix(target, "!date^") {
			others = true
		}
	}
	return us, others
}

// isStop reports whether markup is one of the stop words alone, give or take a mention of self.
func isStop(markup, self string) bool {
	markup = token.ReplaceAllStringFunc(markup, func(t string) string { return withoutMention(t, self) })
	word := strings.TrimFunc(unescaper.Replace(markup), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	return slices.Contains([]string{"stop", "cancel", "abort", "halt"}, strings.ToLower(word))
}
