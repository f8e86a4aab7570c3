package drive

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/sark/sark/httpapi/client"
)

// A Screen keeps replies and progress apart, so that a pipe gets only the replies.
type Screen struct {
	Out, Err io.Writer

	last string
}

// Reply prints something that the agent said.
func (s *Screen) Reply(m client.Message) error {
	_, err := fmt.Fprintln(s.Out, Disarm(Text(m)))
	return err
}

// Text is a message's text, with a line for its file and for each choice.
func Text(m client.Message) string {
	text := strings.TrimRight(m.Text, "\r\n")
	if file := m.File; file.Url != "" {
		text = strings.TrimLeft(fmt.Sprintf("%s\n[file %s, %d bytes: %s]", text, file.Name, file.Size, file.Url), "\n")
	}
	for _, choice := range m.Choices {
		text += "\n[choice: " + choice + "]"
	}
	return text
}

// Progress prints a line on how things stand, unless it repeats the last one.
func (s *Screen) Progress(text string) {
	if text == "" || text == s.last {
		return
	}
	s.last = text
	fmt.Fprintln(s.Err, "·", Disarm(strings.Join(strings.Fields(text), " ")))
}

// Disarm spells out every character that a terminal would obey in place of showing: an agent's text
// must not move the cursor, set the clipboard or reorder a line.
func Disarm(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if Obeyed(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Obeyed reports whether a terminal would obey r in place of showing it.
func Obeyed(r rune) bool {
	overrides := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
	return overrides || unicode.IsControl(r) && r != '\n' && r != '\t'
}
