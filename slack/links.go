package slack

import (
	"cmp"
	"regexp"
	"strings"
)

const (
	// An address holds nothing that could end a link or start code, and its parentheses are in pairs.
	addressChar = `[^\x00-\x20\x7f<>\[\]()|\\` + "`"
	addressPair = `\(` + addressChar + `]*\)`
	addressBody = `(?:https?|ftp)://(?:` + addressChar + `]|` + addressPair + `)*`
)

var (
	// anyLink matches a link in one of three forms, or else the middle of one in any other form.
	anyLink = regexp.MustCompile(`(?i)([\\!]?)(?:\[([^\[\]]*)\]\((` + addressBody + `)\)|<(` + addressBody + `)(?:\|([^<>\[\]]*))?>|(` +
		addressBody + `(?:` + addressChar + `.,;:!?*_~"']|` + addressPair + `)))|\][(:]|://`)
	// plainStart is as much of an address as Markdown shows unchanged.
	plainStart = regexp.MustCompile(`^(?:[\pL\pN]+(?:_[\pL\pN]+)*|[./:?=#%+-])*`)
)

// quietLinks labels each link in prose with its own address less the scheme, which Slack documents as never
// unfurling. A link that it cannot relabel stops being one.
func quietLinks(prose string) string {
	return anyLink.ReplaceAllStringFunc(prose, func(link string) string {
		match := anyLink.FindStringSubmatch(link)
		before, label, target := match[1], match[2]+match[5], cmp.Or(match[3], match[4], match[6])
		if target == "" {
			return link[:1] + wordJoiner + link[1:]
		}
		if before == "!" && match[3] != "" {
			before = "" // Slack shows an image as a link.
		} else if before != "" {
			before += wordJoiner
		}
		_, address, _ := strings.Cut(target, "://")
		link = "[" + plainStart.FindString(address) + "](" + target + ")"
		if label == "" || label == target {
			return before + link
		}
		return before + quietLinks(label) + " (" + link + ")"
	})
}
