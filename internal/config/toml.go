package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A document is a TOML file that has been decoded. It gathers what is wrong with the values, by line.
type document struct {
	path string
	// lines has the line on which each dotted key first stands.
	lines    map[string]int
	problems []error
}

// dottedVersion finds a name such as model-1.5, which TOML takes for two keys.
var dottedVersion = regexp.MustCompile(`\d\.\d`)

// readTOML decodes a file into target, and refuses any key that target lacks.
func readTOML(path string, target any) (*document, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	d := &document{path: path}
	if i := strings.IndexAny(text, "\x00\uFFFD"); i >= 0 {
		return nil, d.at(strings.Count(text[:i], "\n")+1, notUTF8)
	}
	err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(target)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			key := strings.Join(e.Key(), ".")
			if dottedVersion.MatchString(key) {
				key += `; a name with a dot in it goes in "quotes"`
			}
			d.problems = append(d.problems, d.at(line, "there is no such key as "+key))
		}
		return nil, errors.Join(d.problems...)
	} else if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return nil, d.at(line, explain(bad, strings.Split(text+"\n", "\n")[line-1]))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	d.lines = keyLines([]byte(text))
	return d, nil
}

// explain restates the library's errors that name Go types, or a character that nobody can see.
func explain(bad *toml.DecodeError, line string) string {
	message := strings.TrimPrefix(bad.Error(), "toml: ")
	switch {
	case strings.HasPrefix(message, "cannot decode") || strings.HasPrefix(message, "cannot store"):
		return `this is the wrong kind of value: text goes in "quotes", a list in [brackets], and a number in neither`
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown fence; remove it"
	case strings.ContainsAny(line, "“”‘’"):
		return "this line has curly quotes; use straight ones"
	case strings.Contains(line, "\u00a0"):
		return "this line has a no-break space; use a plain one"
	}
	return message
}

func keyLines(text []byte) map[string]int {
	lines := map[string]int{}
	var parser unstable.Parser
	parser.Reset(text)
	for table := ""; parser.NextExpression(); {
		node, key := parser.Expression(), ""
		if node.Kind == unstable.KeyValue {
			key = table
		}
		for parts := node.Key(); parts.Next(); {
			key = strings.TrimPrefix(key+"."+string(parts.Node().Data), ".")
			if lines[key] == 0 {
				lines[key] = parser.Shape(parts.Node().Raw).Start.Line
			}
		}
		if node.Kind != unstable.KeyValue {
			table = key
		}
	}
	return lines
}

func (d *document) at(line int, problem string) error {
	return fmt.Errorf("%s, line %d: %s", d.path, line, problem)
}

// lineOf returns the line of a dotted key, or of the nearest table around it.
func (d *document) lineOf(key string) int {
	for d.lines[key] == 0 && strings.Contains(key, ".") {
		key = key[:strings.LastIndex(key, ".")]
	}
	return d.lines[key]
}

func (d *document) addIf(wrong bool, key, format string, args ...any) {
	if wrong {
		d.problems = append(d.problems, d.at(d.lineOf(key), fmt.Sprintf(format, args...)))
	}
}
