package slack

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// A message is one as Slack sends it, in an event or a thread's history. slack-go's own structs drop
// fields that matter here, and fail on blocks that they do not know.
type message struct {
	Subtype  string `json:"subtype,omitempty"`
	TS       string `json:"ts,omitempty"`
	ThreadTS string `json:"thread_ts,omitempty"`
	User     string `json:"user,omitempty"`
	Team     string `json:"team,omitempty"`
	BotID    string `json:"bot_id,omitempty"`
	Username string `json:"username,omitempty"`
	Bot      struct {
		Name string `json:"name"`
		Team string `json:"team_id"`
	} `json:"bot_profile,omitzero"`
	Text        string       `json:"text,omitempty"`
	Blocks      []any        `json:"blocks,omitempty"`
	Attachments []attachment `json:"attachments,omitempty"`
	Files       []file       `json:"files,omitempty"`
	Metadata    struct {
		Type    string `json:"event_type"`
		Payload struct {
			Key string `json:"key"`
		} `json:"event_payload"`
	} `json:"metadata,omitzero"`
}

// An attachment is a forwarded message, a pasted table, a link's preview or the body of an alert.
type attachment struct {
	IsShare     bool   `json:"is_share,omitempty"`
	IsMsgUnfurl bool   `json:"is_msg_unfurl,omitempty"`
	Author      string `json:"author_name,omitempty"`
	Pretext     string `json:"pretext,omitempty"`
	Title       string `json:"title,omitempty"`
	TitleLink   string `json:"title_link,omitempty"`
	Text        string `json:"text,omitempty"`
	Fallback    string `json:"fallback,omitempty"`
	Footer      string `json:"footer,omitempty"`
	ImageURL    string `json:"image_url,omitempty"`
	Fields      []struct {
		Title string `json:"title"`
		Value any    `json:"value"`
	} `json:"fields,omitempty"`
	Blocks        []any `json:"blocks,omitempty"`
	MessageBlocks []struct {
		Message struct {
			Blocks []any `json:"blocks"`
		} `json:"message"`
	} `json:"message_blocks,omitempty"`
	Files []file `json:"files,omitempty"`
}

type file struct {
	ID       string `json:"id"`
	Name     string `json:"name,omitempty"`
	Title    string `json:"title,omitempty"`
	Type     string `json:"mimetype,omitempty"`
	Size     int64  `json:"size,omitempty"`
	URL      string `json:"url_private,omitempty"`
	Download string `json:"url_private_download,omitempty"`
	External bool   `json:"is_external,omitempty"`
	// Shares maps "public" or "private" to channels, and those to the messages that show the file.
	Shares map[string]map[string][]struct {
		TS string `json:"ts"`
	} `json:"shares,omitempty"`
}

// decode reads Slack's JSON. A field of an unexpected type is left empty, so that it costs no message.
func decode(raw []byte, into any) error {
	err := json.Unmarshal(raw, into)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return nil
	}
	return err
}

func (m *message) root() string { return cmp.Or(m.ThreadTS, m.TS) }

func (m *message) fromBot() bool { return m.BotID != "" || m.User == "" || m.User == "USLACKBOT" }

// addresses reports whether m is a person's mention of self, or their DM.
func (m *message) addresses(self, channel string) bool {
	us, _ := addressees(m.Text, self)
	return !m.fromBot() && (us || isDM(channel))
}

// spoken reports whether someone said m, as against Slack noting a join, an edit or a deletion.
func (m *message) spoken() bool {
	return slices.Contains([]string{"", "file_share", "thread_broadcast", "bot_message", "me_message"}, m.Subtype)
}

// files lists m's own files and those of the messages that it forwards.
func (m *message) files() []file {
	files := slices.Clone(m.Files)
	for _, a := range m.Attachments {
		files = append(files, a.Files...)
	}
	return files
}

// A reader turns Slack's markup into what a person sees. It maps a user's or channel's id to a name, or to "".
type reader func(id string) string

// message returns all the text of m, without a leading mention of self.
func (r reader) message(m *message, self string) string {
	typed := r.text(withoutMention(m.Text, self))
	var parts []string
	prune(m.Blocks, maxBlockDepth)
	for _, block := range m.Blocks {
		// A person's rich text repeats what they typed. An app's text is a mere fallback for its blocks.
		if m.fromBot() || m.Text == "" || field(block, "type") != "rich_text" {
			parts = append(parts, r.block(block))
		}
	}
	if !strings.Contains(join("\n", parts...), typed) {
		parts = slices.Insert(parts, 0, typed)
	}
	for _, a := range m.Attachments {
		parts = append(parts, r.attachment(a))
	}
	return strings.Trim(join("\n\n", parts...), "\n")
}

func (r reader) attachment(a attachment) string {
	body := r.text(a.Text)
	var forwarded []any
	for _, b := range a.MessageBlocks {
		forwarded = append(forwarded, b.Message.Blocks...)
	}
	prune(forwarded, maxBlockDepth)
	prune(a.Blocks, maxBlockDepth)
	if whole := r.blocks(forwarded, "\n"); strings.TrimSpace(whole) != "" {
		body = whole
	}
	parts := []string{r.text(a.Pretext), link(r.text(a.Title), a.TitleLink), body, r.blocks(a.Blocks, "\n")}
	for _, f := range a.Fields {
		parts = append(parts, join(": ", r.text(f.Title), r.text(scalar(f.Value))))
	}
	text := cmp.Or(join("\n", append(parts, a.ImageURL)...), r.text(a.Fallback))
	if a.IsShare || a.IsMsgUnfurl {
		return join(" from ", "Forwarded message", a.Author) + ":\n" + quote(text)
	}
	return join("\n", a.Author, text, r.text(a.Footer))
}

// join leaves out blank parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return strings.TrimSpace(s) == "" }), separator)
}

func quote(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") }
