package domain

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckThreadID refuses an id that Postgres could not store exactly.
func CheckThreadID(id string) error { return CheckKey("A thread id", id) }

// CheckKey does the same for any string that is compared exactly. what names it in the error.
func CheckKey(what, key string) error {
	switch {
	case key == "":
		return Errorf(Invalid, "%s cannot be empty.", what)
	case len(key) > MaxThreadIDBytes:
		return Errorf(Invalid, "%s can have at most %d bytes.", what, MaxThreadIDBytes)
	case Clean(key) != key:
		return Errorf(Invalid, "%s must be UTF-8 with no NUL bytes.", what)
	}
	return nil
}

// CheckPromptText refuses text that the API does not take. Slack's longer messages go in as files.
func CheckPromptText(text string) error {
	if strings.TrimFunc(text, invisible) == "" {
		return Errorf(Invalid, "The text is blank.")
	}
	if _, long := Cut(text, MaxPromptChars); long {
		return Errorf(TooLarge, "The text has %d characters, and the limit is %d.", utf8.RuneCountInString(text), MaxPromptChars)
	}
	return nil
}

func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }

// CleanMetadata returns a JSON object in compact form with its numbers and key order untouched, or nil
// for none.
func CleanMetadata(raw []byte) (json.RawMessage, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, bytes.ToValidUTF8(raw, []byte("\uFFFD"))); err != nil {
		return nil, Errorf(Invalid, "metadata is not valid JSON.").Because(err)
	}
	switch text := compact.String(); {
	case text == "null" || text == "{}":
		return nil, nil
	case text[0] != '{':
		return nil, Errorf(Invalid, "metadata must be a JSON object.")
	case len(text) > MaxMetadataBytes:
		return nil, Errorf(TooLarge, "metadata has %d bytes, and the limit is %d.", len(text), MaxMetadataBytes)
	}
	tokens, depth := json.NewDecoder(bytes.NewReader(compact.Bytes())), 0
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if depth > MaxMetadataDepth {
			return nil, Errorf(Invalid, "metadata can be nested at most %d deep.", MaxMetadataDepth)
		}
	}
	return compact.Bytes(), nil
}

// maxFileNameBytes leaves room under the usual limit of 255.
const maxFileNameBytes = 200

// FileName makes any text a harmless name for a file: one path element, with nothing invisible in it.
func FileName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r != ' ' && invisible(r) {
			return -1
		}
		return r
	}, Clean(name))
	name = strings.TrimSpace(path.Base(strings.ReplaceAll(name, `\`, "/")))
	if len(name) > maxFileNameBytes {
		// The end is kept, for the extension.
		name = strings.ToValidUTF8(name[len(name)-maxFileNameBytes:], "")
	}
	if strings.Trim(name, "./") == "" {
		return "file"
	}
	return name
}
