package domain

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	redacted = "[redacted]"
	// minSecretBytes keeps a password such as "sark" from mangling ordinary words.
	minSecretBytes = 9
)

var threadToken = regexp.MustCompile(tokenPrefix + `[A-Za-z0-9_-]{75}`)

// A Redactor removes configured secrets and thread tokens from what an agent says.
type Redactor struct {
	secrets []string
}

// NewRedactor returns a Redactor for these secrets.
func NewRedactor(secrets []string) Redactor {
	kept := slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < minSecretBytes })
	// The longest goes first, since one secret may contain another.
	slices.SortFunc(kept, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return Redactor{kept}
}

// Text returns s without secrets.
func (r Redactor) Text(s string) string {
	for _, secret := range r.secrets {
		s = strings.ReplaceAll(s, secret, redacted)
	}
	if strings.Contains(s, tokenPrefix) {
		s = threadToken.ReplaceAllLiteralString(s, redacted)
	}
	return s
}

// Finds reports whether a file holds a secret. A file is refused, since changing it would corrupt it.
func (r Redactor) Finds(content []byte) bool {
	return threadToken.Match(content) || slices.ContainsFunc(r.secrets, func(s string) bool { return bytes.Contains(content, []byte(s)) })
}

// JSON removes secrets from a decoded JSON value, in place where it can, and returns the value.
func (r Redactor) JSON(value any) any {
	switch v := value.(type) {
	case string:
		return r.Text(v)
	case []any:
		for i := range v {
			v[i] = r.JSON(v[i])
		}
	case map[string]any:
		old := maps.Clone(v)
		clear(v)
		for key, item := range old {
			v[r.Text(key)] = r.JSON(item)
		}
	}
	return value
}
