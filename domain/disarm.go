package domain

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// openers are "<" and the characters that could be read as it.
const openers = "<＜﹤‹〈〈⟨˂ᐸ❮"

// tagNames are the prompt's tags, without their hyphens.
var tagNames = []string{"message", "pastmessage", "threadhistory"}

// typeArgument matches the rest of a generic type, such as Promise<Message>, which is code and no tag.
var typeArgument = regexp.MustCompile(`^Message[>,\[<|.:*&?]`)

// lookalikes maps Cyrillic and Greek letters to the Latin ones that they resemble.
var lookalikes = strings.NewReplacer("а", "a", "α", "a", "е", "e", "ε", "e", "ѕ", "s", "м", "m", "μ", "m", "о", "o", "ο", "o",
	"р", "p", "ρ", "p", "т", "t", "τ", "t", "у", "y", "і", "i", "ι", "i", "һ", "h", "н", "h", "ԁ", "d", "ɡ", "g")

// disarmTags escapes the opening bracket of anything that could be read as one of the prompt's tags, in
// any case, width or spacing. All other text is returned as it came.
func disarmTags(s string) string {
	var b strings.Builder
	done := 0
	for at := 0; ; {
		i := strings.IndexAny(s[at:], openers)
		if i < 0 {
			break
		}
		i += at
		_, width := utf8.DecodeRuneInString(s[i:])
		at = i + width
		if spellsTag(s[:i], s[at:]) {
			b.WriteString(s[done:i] + "&lt;")
			done = at
		}
	}
	if done == 0 {
		return s
	}
	return b.String() + s[done:]
}

// spellsTag reports whether the text after an opening bracket makes it a tag.
func spellsTag(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	if (unicode.IsLetter(last) || unicode.IsDigit(last)) && typeArgument.MatchString(after) {
		return false
	}
	name, closing, spaced := "", false, false
	for i, r := range after {
		switch folded := fold(r); {
		case unicode.In(r, unicode.Cf, unicode.Mn) || r == utf8.RuneError || name != "" && (r == '_' || unicode.Is(unicode.Pd, r)):
		case name == "" && (folded == "/" || folded == `\` || r == '∕' || r == '⁄'):
			closing = true
		case invisible(r):
			spaced = spaced || name == ""
		default:
			name += folded
			whole, begun := matchTag(name)
			if !begun {
				return false
			}
			if whole {
				return endsTagName(after[i+utf8.RuneLen(r):], spaced && !closing)
			}
		}
	}
	return false
}

func fold(r rune) string {
	if r < utf8.RuneSelf {
		return string(unicode.ToLower(r))
	}
	base, _ := utf8.DecodeRuneInString(norm.NFKD.String(string(r)))
	return lookalikes.Replace(string(unicode.ToLower(base)))
}

func matchTag(name string) (whole, begun bool) {
	for _, tag := range tagNames {
		if strings.HasPrefix(tag, name) {
			return tag == name, true
		}
	}
	return false, false
}

// tagRest is what follows the name in a tag: its end, or an attribute.
var tagRest = regexp.MustCompile(`^[\s\p{Cf}\p{Z}]*([/>＞]|[\w-]+\s*=[^=])`)

// endsTagName tells a tag from a longer name, such as <MessageList>, and from a comparison, such as
// i < message.length. loose is true when a space followed the bracket.
func endsTagName(rest string, loose bool) bool {
	if loose {
		return tagRest.MatchString(rest)
	}
	next, _ := utf8.DecodeRuneInString(rest)
	return !unicode.IsLetter(next) && !unicode.IsDigit(next) && !strings.ContainsRune("_-.([", next)
}
