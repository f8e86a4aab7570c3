package meter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
)

// Each kind of token has a power of ten, so that a cost's digits show what was counted.
var prices = domain.Prices{
	"m":      {Input: 1e6, Output: 10e6, CacheRead: 100e6, CacheWrite: 1000e6, CacheWriteLong: new(domain.MaxPrice), WebSearch: new(domain.Money(100e6))},
	"m:fast": {Input: 2e6, Output: 20e6},
	"plain":  {Input: 1e6, Output: 10e6, CacheWrite: 1000e6, LongAbove: 100, Long: &domain.Price{Input: 3e6, Output: 30e6}},
}

func stream(events ...string) string {
	return "event: any\ndata: " + strings.Join(events, "\n\n: a comment\nevent: any\ndata: ") + "\n\n"
}

func tokens(input, output, read, write int64) domain.Tokens {
	return domain.Tokens{Input: input, Output: output, CacheRead: read, CacheWrite: write}
}

const (
	start      = `{"type":"message_start","message":{"usage":{"input_tokens":1,"output_tokens":1,"cache_read_input_tokens":3,"cache_creation_input_tokens":4}}}`
	delta      = `{"type":"message_delta","usage":{"output_tokens":2,"input_tokens":null}}`
	response   = `{"usage":{"input_tokens":8,"input_tokens_details":{"cached_tokens":3,"cache_write_tokens":4},"output_tokens":2,"output_tokens_details":{"reasoning_tokens":1}}}`
	plainly    = `{"usage":{"input_tokens":1,"output_tokens":2`
	failed     = `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded"},"usage":null}}`
	overloaded = `{"type":"error","error":{"type":"overloaded_error"}}`
	pageRead   = `{"type":"web_search_call","action":{"type":"open_page"}}`
	fortyText  = "forty bytes of text, or ten tokens of it"
)

var replies = map[string]struct {
	api         meter.API
	model, body string
	want        domain.Spend
}{
	"message stream": {meter.Messages, "m", stream(start, delta), domain.Spend{Tokens: tokens(1, 2, 3, 4), Cost: 4321}},
	"CRLF and a BOM": {meter.Messages, "m", "\uFEFF" + strings.ReplaceAll(stream(start, delta), "\n", "\r\n"), domain.Spend{Tokens: tokens(1, 2, 3, 4), Cost: 4321}},
	"data on two lines, and no end": {
		meter.Messages, "m", stream(start) + "data:" + strings.Replace(delta, ",", ",\ndata: ", 1), domain.Spend{Tokens: tokens(1, 2, 3, 4), Cost: 4321},
	},
	"counts are cumulative": {
		meter.Messages, "m", stream(start, delta, `{"type":"message_delta","usage":{"input_tokens":7,"output_tokens":5,"server_tool_use":{"web_search_requests":2}}}`),
		domain.Spend{Tokens: tokens(7, 5, 3, 4), Cost: 204_357},
	},
	"text that looks like usage": {
		meter.Messages, "m", stream(start, `{"type":"content_block_delta","delta":{"text":"\n\ndata: {\"type\":\"message_delta\"}","usage":{"output_tokens":0}}}`),
		domain.Spend{Tokens: tokens(1, 8, 3, 4), Cost: 4381, Estimated: 1},
	},
	"message cut off": {
		meter.Messages, "m", stream(start, `{"type":"content_block_delta","delta":{"type":"text_delta","text":"`+fortyText+`"}}`) + "data: " + delta[:40],
		domain.Spend{Tokens: tokens(1, 10, 3, 4), Cost: 4401, Estimated: 1},
	},
	"long cache writes": {
		meter.Messages, "m", plainly + `,"cache_creation_input_tokens":4,"cache_creation":{"ephemeral_1h_input_tokens":3}}}`,
		domain.Spend{Tokens: tokens(1, 2, 0, 4), Cost: 31_021},
	},
	"long cache writes with no price": {
		meter.Messages, "plain", plainly + `,"cache_creation_input_tokens":4,"cache_creation":{"ephemeral_1h_input_tokens":3}}}`,
		domain.Spend{Tokens: tokens(1, 2, 0, 4), Cost: 4021, Unpriced: 1},
	},
	"compaction and an advisor": {
		meter.Messages, "m", plainly + `,"iterations":[{"type":"compaction","input_tokens":5},{"type":"message","input_tokens":1,"output_tokens":2},` +
			`{"type":"advisor_message","model":"plain","input_tokens":200}]}}`, domain.Spend{Tokens: tokens(206, 2, 0, 0), Cost: 626},
	},
	"fast":                 {meter.Messages, "m", plainly + `,"speed":"fast","inference_geo":"not_available"}}`, domain.Spend{Tokens: tokens(1, 2, 0, 0), Cost: 42}},
	"region with no price": {meter.Messages, "m", plainly + `,"inference_geo":"us"}}`, domain.Spend{Tokens: tokens(1, 2, 0, 0), Cost: 21, Unpriced: 1}},
	"no price":             {meter.Messages, "other", plainly + `}}`, domain.Spend{Tokens: tokens(1, 2, 0, 0), Unpriced: 1}},
	"response":             {meter.Responses, "m", "\n " + response, domain.Spend{Tokens: tokens(1, 2, 3, 4), Cost: 4321}},
	"response stream": {
		meter.Responses, "m", stream(`{"type":"response.created","response":{"usage":null}}`, `{"type":"response.output_item.done","item":{"type":"web_search_call"}}`,
			`{"type":"response.incomplete","response":`+response+`}`, "[DONE]"), domain.Spend{Tokens: tokens(1, 2, 3, 4), Cost: 104_321},
	},
	"priority, and searches": {
		meter.Responses, "m", plainly + `},"service_tier":"priority","output":[{"type":"web_search_call"},{"type":"message"}]}`,
		domain.Spend{Tokens: tokens(1, 2, 0, 0), Cost: 42, Unpriced: 1},
	},
	"pages that were read are not searches": {
		meter.Responses, "m", stream(`{"type":"response.output_item.done","item":`+pageRead+`}`, `{"type":"response.completed","response":`+plainly+
			`},"output":[`+pageRead+`,{"type":"web_search_call","action":{"type":"find_in_page"}},{"type":"web_search_call","action":{"type":"search"}}]}}`),
		domain.Spend{Tokens: tokens(1, 2, 0, 0), Cost: 100_021},
	},
	"rate limit inside a stream":     {meter.Responses, "m", stream(`{"type":"response.created","response":{"usage":null}}`, failed), domain.Spend{}},
	"error before a message":         {meter.Messages, "m", stream(overloaded), domain.Spend{}},
	"error after a message began":    {meter.Messages, "m", stream(start, overloaded), domain.Spend{Tokens: tokens(1, 1, 3, 4), Cost: 4311, Estimated: 1}},
	"stream that is cut before work": {meter.Responses, "m", stream(`{"type":"response.created"}`), domain.Spend{Tokens: tokens(4, 0, 0, 0), Cost: 4, Estimated: 1}},
	"failure while reasoning": {
		meter.Responses, "m", stream(`{"type":"response.output_item.added","item":{"type":"reasoning"}}`, failed),
		domain.Spend{Tokens: tokens(4, 0, 0, 0), Cost: 4, Estimated: 1},
	},
	"response with no usage": {
		meter.Responses, "m", stream(`{"type":"response.output_text.delta","delta":"`+fortyText+`"}`, `{"type":"response.failed","response":{"usage":null}}`),
		domain.Spend{Tokens: tokens(4, 10, 0, 0), Cost: 104, Estimated: 1},
	},
}

func spendOf(t *testing.T, api meter.API, model, body string, chunk int) domain.Spend {
	request, err := meter.ReadRequest(api, []byte(`{"model":"`+model+`"}`))
	require.NoError(t, err)
	reply := meter.NewReply(request)
	for part := range slices.Chunk([]byte(body), chunk) {
		_, _ = reply.Write(part)
	}
	return reply.Spend(prices)
}

func TestUsageIsReadHoweverTheReplyIsCut(t *testing.T) {
	t.Parallel()
	for name, c := range replies {
		c.want.Calls = 1
		for _, chunk := range []int{1, 7, 1 << 20} {
			require.Equal(t, c.want, spendOf(t, c.api, c.model, c.body, chunk), "%s, in pieces of %d", name, chunk)
		}
	}
}

func TestEstimateDoesNotTakeAFileForText(t *testing.T) {
	t.Parallel()
	megabyte := strings.Repeat("A", 1<<20)
	for part, want := range map[string]int{
		`"messages":[{"content":[{"type":"tool_result","content":[{"type":"image","source":{"data":"%s","type":"base64"}}]}]}]`: 2000,
		`"input":[{"type":"function_call_output","output":[{"type":"input_image","image_url":"data:image/png;base64,%s"}]}]`:    2000,
		`"input":[{"content":[{"type":"input_file","file_data":"%s"}]}]`:                                                        2000,
		`"messages":[{"content":[{"type":"document","source":{"type":"text","data":"%s"}}]}]`:                                   1 << 18,
	} {
		request, err := meter.ReadRequest(meter.Messages, fmt.Appendf(nil, `{"model":"m",`+part+`}`, megabyte))
		require.NoError(t, err)
		require.InDelta(t, want, meter.NewReply(request).Spend(prices).Tokens.Input, 50, part)
	}
}

func FuzzReply(f *testing.F) {
	for _, c := range replies {
		f.Add(c.api == meter.Responses, c.body, uint8(3))
	}
	f.Add(false, `{"usage":{"input_tokens":1e999,"output_tokens":-5,"cache_read_input_tokens":9223372036854775807}}`, uint8(0))
	f.Fuzz(func(t *testing.T, responses bool, body string, chunk uint8) {
		api := map[bool]meter.API{true: meter.Responses}[responses]
		spend := spendOf(t, api, "m", body, int(chunk)+1)
		require.Equal(t, spendOf(t, api, "m", body, len(body)+1), spend)
		require.GreaterOrEqual(t, min(int64(spend.Cost), spend.Tokens.Input, spend.Tokens.Output, spend.Tokens.CacheRead, spend.Tokens.CacheWrite), int64(0))
		require.False(t, spend.Cost == 0 && (spend.Estimated > 0 || spend.Tokens.Input+spend.Tokens.Output > 0), "free: %+v", spend)
	})
}

func BenchmarkReply(b *testing.B) {
	body := []byte(stream(append(slices.Repeat([]string{`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"a few words"}}`}, 5000), start, delta)...))
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		reply := meter.NewReply(meter.Request{})
		_, _ = reply.Write(body)
		reply.Spend(prices)
	}
}
