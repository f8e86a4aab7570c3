package meter_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
)

var requests = map[string]string{
	`{"model":"m","background":false,"container":null,"tools":[{"name":"Bash"},{"type":"web_search_20260209"}]}`:                 "",
	`{"model":"m","tools":[{"type":"function","parameters":{"tools":{"type":"array"}}},{"input_schema":{"tool":{"type":"x"}}}]}`: "",
	`{"model":"m","messages":[{"content":[{"type":"tool_use","input":{"tools":[{"type":"hammer"}]}}]}]}`:                         "",

	`{"model":"m","background":true}`:                                         `option "background"`,
	`{"model":"m","b\u0061ckground":"true"}`:                                  `option "background"`,
	`{"model":"m","prompt":{"id":"stored"}}`:                                  `option "prompt"`,
	`{"model":"m","tools":[{"type":"code_execution_20260120"}]}`:              `tool "code_execution_20260120"`,
	`{"model":"m","tools":[{"type":"function","type":"image_generation"}]}`:   `tool "image_generation"`,
	`{"model":"m","input":[{"tools":[{"tools":[{"type":"file_search"}]}]}]}`:  `tool "file_search"`,
	`{"model":"m","messages":[{"tool":{"definition":{"type":"something"}}}]}`: `tool "something"`,
	`{"model":"m","model":"dear"}`:                                            "a field twice",
	`{"Model":"m"}`:                                                           "must name a model",
	`["m"]`:                                                                   "must name a model",
	`{"model":"m"}{"model":"dear"}`:                                           "plain JSON",
	"\x1f\x8b\x08":                                                            "no compression",
}

func TestWhatCannotBeMeteredIsRefused(t *testing.T) {
	t.Parallel()
	for body, words := range requests {
		if _, err := meter.ReadRequest(meter.Responses, []byte(body)); words == "" {
			require.NoError(t, err, body)
		} else {
			require.ErrorContains(t, err, words, body)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for body := range requests {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		_, err := meter.ReadRequest(meter.Messages, []byte(body))
		require.Contains(t, []domain.Code{"", domain.Invalid}, domain.CodeOf(err))
	})
}

func BenchmarkRequest(b *testing.B) {
	message := `{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"` + strings.Repeat(`a line of a file\n`, 100) + `"}]}]}`
	body := []byte(`{"model":"m","messages":[` + strings.Repeat(message+",", 500) + message + `]}`)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		_, err := meter.ReadRequest(meter.Messages, body)
		require.NoError(b, err)
	}
}
