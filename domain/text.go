package domain

import "strings"

// Clean makes any bytes storable as text: NUL and invalid UTF-8 become U+FFFD.
func Clean(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Cut returns the first n characters of s, and whether there were more.
func Cut(s string, n int) (string, bool) {
	if len(s) <= n {
		return s, false
	}
	for i := range s {
		if n == 0 {
			return s[:i], true
		}
		n--
	}
	return s, false
}

// Line squeezes s onto one line of at most n characters, with an ellipsis where it was cut.
func Line(s string, n int) string {
	s = strings.Join(strings.Fields(s), " ")
	if _, more := Cut(s, n); !more {
		return s
	}
	s, _ = Cut(s, n-1)
	return s + "…"
}
