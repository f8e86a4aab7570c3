package config

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\n\uFEFF", "\n")
	// statement matches a blank line, a comment, or a name and value. Files are cut up here because
	// godotenv's errors have no line number, and quote the file's secrets.
	statement = regexp.MustCompile(`^[\t\pZ]*(?:(?:export[\t\pZ]+)?([A-Za-z_][\w.]*)[\t\pZ]*=` +
		`(?:[\t\pZ]*("(?:[^"\\]|\\.)*"|'[^']*')[\t\pZ]*(?:#.*)?|[\t\pZ]+#.*|[\t\pZ]*([^"'“”‘’\t\n\pZ].*?)??(?:[\t\pZ]+#.*)?)` +
		`|#.*)?[\t\pZ]*\n`)
	openQuote  = regexp.MustCompile(`^[^=\n]*=[\t\pZ]*["']`)
	curlyQuote = regexp.MustCompile(`^[^=\n]*=[\t\pZ]*[“”‘’]`)
)

// ReadText reads a settings file as any editor saves it, and returns lines that each end in "\n".
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read settings: %w", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileBytes+1))
	if err != nil {
		return "", fmt.Errorf("read settings: %w", err)
	}
	if len(content) > maxFileBytes {
		return "", fmt.Errorf("%s is over 1 MiB, too large for a settings file", path)
	}
	// DOS tools end a file with Ctrl-Z.
	return lineEnds.Replace(strings.TrimSuffix(string(content), "\x1a")) + "\n", nil
}

// ReadFile reads NAME=value lines. A "$" is always itself. Errors give the line, and never its text.
func ReadFile(path string) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for line := 1; text != ""; {
		match := statement.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("%s, line %d: %s", path, line, diagnose(text))
		}
		if name := match[1]; name != "" {
			value, problem := unquote(match[2], match[3])
			if problem != "" {
				return nil, fmt.Errorf("%s, line %d: %s", path, line, problem)
			}
			values[name] = value
		}
		line += strings.Count(match[0], "\n")
		text = text[len(match[0]):]
	}
	return values, nil
}

func unquote(quoted, bare string) (value, problem string) {
	if strings.ContainsAny(quoted+bare, "\x00\uFFFD") {
		return "", notUTF8
	}
	if quoted == "" {
		return bare, ""
	}
	if quoted[0] == '\'' {
		return quoted[1 : len(quoted)-1], ""
	}
	// NUL hides each "$" from godotenv's expansion, and the space keeps it from trimming a final escape.
	parsed, err := godotenv.Unmarshal("V=" + strings.ReplaceAll(quoted[:len(quoted)-1], "$", "\x00") + ` "`)
	if err != nil {
		return "", badQuotes
	}
	return strings.ReplaceAll(strings.TrimSuffix(parsed["V"], " "), "\x00", "$"), ""
}

const (
	notUTF8   = "this is not UTF-8 text; save the file as UTF-8"
	badQuotes = "the value's quote is not closed, or text follows it"
)

func diagnose(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	switch {
	case strings.ContainsAny(line, "\x00\uFFFD"):
		return notUTF8
	case curlyQuote.MatchString(line):
		return "the value is in curly quotes; use straight ones"
	case openQuote.MatchString(line):
		return badQuotes
	default:
		return "expected NAME=value"
	}
}
