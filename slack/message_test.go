package slack

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var testNames reader = func(id string) string {
	return map[string]string{"U0ANN": "Ann", "U0BOT": "sark", "C0OPS": "ops"}[id]
}

var readings = map[string]struct{ json, want string }{
	"escapes":    {`{"user":"U1","text":"<@U0BOT> if a &lt; b &amp;&amp; c &gt; d, &amp;lt;"}`, "if a < b && c > d, &lt;"},
	"names":      {`{"user":"U1","text":"ask <@U0ANN>, <@U9> or <@U0BOT> in <#C0OPS|>, <#C9|old>"}`, "ask @Ann, @U9 or @sark in #ops, #old"},
	"groups":     {`{"user":"U1","text":"<!here> <!subteam^S1|@oncall> <!date^1^{date}|Jan 1>"}`, "@here @oncall Jan 1"},
	"links":      {`{"user":"U1","text":"<https://a.test/?x=1&amp;y=2> <https://b.test|docs>"}`, "https://a.test/?x=1&y=2 docs (https://b.test)"},
	"typed word": {`{"user":"U1","text":"run <http://main.py|main.py> as <mailto:git@a.test|git@a.test>"}`, "run main.py as git@a.test"},
	"typed text is not repeated": {
		`{"user":"U1","text":"*hi*","blocks":[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"hi"}]}]}]}`, "*hi*",
	},
	"rich text": {`{"user":"U1","blocks":[{"type":"rich_text","elements":[
		{"type":"rich_text_section","elements":[{"type":"user","user_id":"U0ANN"},{"type":"text","text":" "},{"type":"text","text":"a<b","style":{"code":true}}]},
		{"type":"rich_text_list","style":"ordered","elements":[{"type":"rich_text_section","elements":[{"type":"emoji","name":"x"}]}]},
		{"type":"rich_text_preformatted","elements":[{"type":"text","text":"  &amp;"}]}]}]}`, "@Ann `a<b`\n1. :x:\n```\n  &amp;\n```"},
	"forward": {
		`{"user":"U1","text":"see","attachments":[{"is_share":true,"author_name":"Ben","text":"it\nbroke","ts":17.5}]}`,
		"see\n\nForwarded message from Ben:\n> it\n> broke",
	},
	"forwarded blocks": {`{"user":"U1","attachments":[{"is_msg_unfurl":true,"text":"short…","message_blocks":[{"message":{"blocks":[
		{"type":"section","text":{"type":"mrkdwn","text":"in full"}}]}}]}]}`, "Forwarded message:\n> in full"},
	"table": {`{"user":"U1","attachments":[{"fallback":"[no preview available]","blocks":[{"type":"table","rows":[
		[{"type":"raw_text","text":"a|b"},null],[{"type":"raw_number","value":7},{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"x"}]}]}]]}]}]}`,
		"| a\\|b |  |\n| --- | --- |\n| 7 | x |"},
	"alert": {`{"bot_id":"B1","attachments":[{"title":"Disk full","title_link":"https://a.test/1","footer":5,
		"fields":[{"title":"Host","value":"db1"},{"title":"Used","value":99.5}]}]}`, "Disk full (https://a.test/1)\nHost: db1\nUsed: 99.5"},
	"app blocks": {`{"bot_id":"B1","text":"Down","blocks":[{"type":"header","text":{"type":"plain_text","text":"Down"}},
		{"type":"section","fields":[{"type":"mrkdwn","text":"p99 &gt; 2s"}]},{"type":"novel","text":"new"}]}`, "Down\n\np99 > 2s\n\nnew"},
}

func TestReadMessage(t *testing.T) {
	t.Parallel()
	for name, c := range readings {
		var m message
		require.NoError(t, decode([]byte(c.json), &m), name)
		require.Equal(t, c.want, testNames.message(&m, "U0BOT"), name)
	}
}

func TestTypedTextArrivesAsTyped(t *testing.T) {
	t.Parallel()
	fragments := rapid.OneOf(rapid.SampledFrom([]string{"<", ">", "&", "&lt;", "amp;", "<@U0ANN>", "|", "\n"}), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		typed := join("", rapid.SliceOf(fragments).Draw(t, "typed")...)
		require.Equal(t, typed, testNames.text(escaper.Replace(typed)))
	})
}

func TestStopWords(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"stop", "STOP!!", "<@U0BOT> Cancel.", "*abort*", "halt, <@U0BOT|sark>", "¡Stop!", "&gt; stop…"} {
		require.True(t, isStop(text, "U0BOT"), text)
	}
	for _, text := range []string{"", "stop the server", "don't stop", "stop 2", "<@U0ANN> stop", "stops"} {
		require.False(t, isStop(text, "U0BOT"), text)
	}
}

// Whatever Slack sends, its text is valid and in proportion to it. Whatever a person types arrives as typed.
func FuzzReadMessage(f *testing.F) {
	for _, c := range readings {
		f.Add([]byte(c.json))
	}
	const depth = 200
	quotes := strings.Repeat(`{"type":"rich_text_quote","elements":[`, depth) + `"` + strings.Repeat(`\n`, 5000) + `a"` + strings.Repeat("]}", depth)
	f.Add([]byte(`{"blocks":[` + quotes + `]}`))
	f.Add([]byte(`{"attachments":[{"blocks":[` + quotes + `],"message_blocks":[{"message":{"blocks":[` + quotes + `]}}]}]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		require.Equal(t, string(raw), testNames.text(escaper.Replace(string(raw))))
		var m message
		if decode(raw, &m) == nil {
			text := testNames.message(&m, "U0BOT")
			require.True(t, utf8.ValidString(text), "%q", text)
			require.LessOrEqual(t, len(text), 64*len(raw)) // 1e308 is spelled out.
		}
	})
}
