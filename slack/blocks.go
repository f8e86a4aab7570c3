package slack

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const (
	// maxIndent is how deep Slack lets a list go.
	maxIndent = 8
	// maxBlockDepth is over twice the JSON nesting of a list in a table. Each level copies the text inside it.
	maxBlockDepth = 32
)

// prune empties the lists and objects that lie more than depth levels down in a JSON value.
func prune(value any, depth int) {
	switch v := value.(type) {
	case []any:
		if depth == 0 {
			clear(v)
		}
		for _, item := range v {
			prune(item, depth-1)
		}
	case map[string]any:
		if depth == 0 {
			clear(v)
		}
		for _, item := range v {
			prune(item, depth-1)
		}
	}
}

// block reads a Block Kit block or element. One of an unknown type gives up whatever text it holds.
func (r reader) block(b any) string {
	switch field(b, "type") {
	case "mrkdwn":
		return r.text(field(b, "text"))
	case "plain_text":
		return unescaper.Replace(field(b, "text"))
	case "text":
		return styled(field(b, "text"), member(b, "style"))
	case "raw_text", "markdown":
		return field(b, "text")
	case "link":
		return link(field(b, "text"), field(b, "url"))
	case "user":
		return r.token("@"+field(b, "user_id"), "")
	case "channel":
		return r.token("#"+field(b, "channel_id"), "")
	case "usergroup", "broadcast":
		return "@" + field(b, "usergroup_id") + field(b, "range")
	case "emoji":
		return ":" + field(b, "name") + ":"
	case "image":
		return link(field(b, "alt_text"), field(b, "image_url"))
	case "button":
		return link(r.block(member(b, "text")), field(b, "url"))
	case "rich_text_section":
		return r.inline(b)
	case "rich_text_quote":
		return quote(r.inline(b))
	case "rich_text_preformatted":
		return "```\n" + r.inline(b) + "\n```"
	case "rich_text_list":
		return r.list(b)
	case "table":
		return r.table(b)
	}
	if _, isObject := b.(map[string]any); !isObject {
		return scalar(b)
	}
	return join("\n", r.block(member(b, "title")), r.block(member(b, "text")), r.blocks(items(b, "fields"), "\n"),
		r.blocks(items(b, "elements"), "\n"), r.block(member(b, "accessory")), field(b, "fallback"))
}

func (r reader) blocks(all []any, separator string) string {
	parts := make([]string, len(all))
	for i, b := range all {
		parts[i] = strings.TrimRight(r.block(b), "\n")
	}
	return join(separator, parts...)
}

func (r reader) inline(b any) string {
	var out strings.Builder
	for _, element := range items(b, "elements") {
		out.WriteString(r.block(element))
	}
	return out.String()
}

// styled keeps the two styles that change what words mean.
func styled(text string, style any) string {
	switch {
	case member(style, "code") == true:
		return "`" + text + "`"
	case member(style, "strike") == true:
		return "~" + text + "~"
	}
	return text
}

func (r reader) list(b any) string {
	indent, _ := member(b, "indent").(float64)
	offset, _ := member(b, "offset").(float64)
	var lines []string
	for i, item := range items(b, "elements") {
		marker := "-"
		if field(b, "style") == "ordered" {
			marker = fmt.Sprintf("%d.", int(offset)+i+1)
		}
		lines = append(lines, strings.Repeat("  ", int(min(max(indent, 0), maxIndent)))+marker+" "+r.block(item))
	}
	return strings.Join(lines, "\n")
}

var cellEscaper = strings.NewReplacer("|", `\|`, "\n", " ")

func (r reader) table(b any) string {
	var lines []string
	for i, row := range items(b, "rows") {
		cells, _ := row.([]any)
		texts := make([]string, len(cells))
		for n, cell := range cells {
			texts[n] = cellEscaper.Replace(cmp.Or(r.block(cell), field(cell, "value")))
		}
		if lines = append(lines, "| "+strings.Join(texts, " | ")+" |"); i == 0 {
			lines = append(lines, "|"+strings.Repeat(" --- |", len(cells)))
		}
	}
	return strings.Join(lines, "\n")
}

func member(object any, name string) any {
	fields, _ := object.(map[string]any)
	return fields[name]
}

func field(object any, name string) string { return scalar(member(object, name)) }

func items(object any, name string) []any {
	list, _ := member(object, name).([]any)
	return list
}

func scalar(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(v)
	}
	return ""
}
