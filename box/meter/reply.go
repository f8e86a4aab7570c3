package meter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sark/sark/domain"
)

// maxEventBytes bounds one event, or a reply that is not streamed. A longer one is passed over.
const maxEventBytes = 32 << 20

// A Reply finds the usage in the body of a successful reply, streamed or not, as that is written to it.
type Reply struct {
	request Request
	// begun is true after the first byte that is not space, and plain if that opened a JSON object.
	begun, plain bool
	line, data   []byte

	usage domain.Usage
	// steps replace usage when a call had parts that its totals leave out.
	steps        []step
	speed, place string
	// final is true once the vendor has given its last word on usage. Until then, generated is all there is to go by.
	final     bool
	generated int64
	// failed is true if the stream told of an error, and worked if the model had begun an item of output.
	failed, worked bool
}

type step struct {
	model string
	usage domain.Usage
}

// NewReply returns a reader of the reply to a request.
func NewReply(request Request) *Reply { return &Reply{request: request} }

// Write never fails.
func (r *Reply) Write(p []byte) (int, error) {
	rest := p
	if !r.begun {
		rest = bytes.TrimLeft(p, " \t\r\n\uFEFF")
		r.begun, r.plain = len(rest) > 0, bytes.HasPrefix(rest, []byte("{"))
	}
	if r.plain {
		r.data = bounded(r.data, rest)
		return len(p), nil
	}
	for part := range bytes.Lines(rest) {
		if r.line = bounded(r.line, part); part[len(part)-1] == '\n' {
			r.endLine()
		}
	}
	return len(p), nil
}

func bounded(buffer, more []byte) []byte {
	return append(buffer, more[:min(len(more), maxEventBytes-len(buffer))]...)
}

func (r *Reply) endLine() {
	if data, ok := bytes.CutPrefix(r.line, []byte("data:")); ok {
		r.data = bounded(r.data, data)
	} else if len(bytes.TrimSpace(r.line)) == 0 {
		r.endEvent()
	}
	r.line = r.line[:0]
}

func (r *Reply) endEvent() {
	data := r.data
	r.data = r.data[:0]
	if r.plain {
		r.generated += int64(len(data))
	}
	if !json.Valid(data) {
		return
	}
	event := gjson.ParseBytes(data)
	kind := event.Get("type").Str
	r.failed, r.worked = r.failed || kind == "error" || kind == "response.failed", r.worked || kind == "response.output_item.added"
	switch {
	case r.plain && r.request.api == Responses:
		r.readResponse(event)
	case r.plain, kind == "message_delta":
		r.final = r.readMessageUsage(event.Get("usage")) || r.final
	case kind == "message_start":
		r.readMessageUsage(event.Get("message.usage"))
	case kind == "response.completed", kind == "response.incomplete", kind == "response.failed":
		r.readResponse(event.Get("response"))
	case kind == "response.output_item.done" && isSearch(event.Get("item")):
		r.usage.Searches = min(r.usage.Searches+1, domain.MaxCallTokens)
	default:
		event.Get("delta").ForEach(func(key, value gjson.Result) bool {
			if key.Str != "type" && key.Str != "signature" {
				r.generated += int64(len(value.Str))
			}
			return true
		})
	}
}

// readMessageUsage takes Anthropic's counts, which are cumulative, and which an event may leave out.
func (r *Reply) readMessageUsage(usage gjson.Result) (found bool) {
	r.usage = messageUsage(usage, r.usage)
	r.speed, r.place = cmp.Or(usage.Get("speed").Str, r.speed), cmp.Or(usage.Get("inference_geo").Str, r.place)
	if iterations := usage.Get("iterations"); iterations.Get(`#(type!="message")`).Exists() {
		r.steps = nil
		for _, iteration := range iterations.Array() {
			r.steps = append(r.steps, step{iteration.Get("model").Str, messageUsage(iteration, domain.Usage{})})
		}
	}
	return usage.Get("output_tokens").Type == gjson.Number
}

func messageUsage(usage gjson.Result, u domain.Usage) domain.Usage {
	for path, n := range map[string]*int64{
		"input_tokens": &u.Input, "output_tokens": &u.Output,
		"cache_read_input_tokens": &u.CacheRead, "cache_creation_input_tokens": &u.CacheWrite,
		"cache_creation.ephemeral_1h_input_tokens": &u.LongWrites, "server_tool_use.web_search_requests": &u.Searches,
	} {
		*n = max(*n, count(usage.Get(path)))
	}
	return u
}

// readResponse takes OpenAI's counts, whose input includes both kinds of cache.
func (r *Reply) readResponse(response gjson.Result) {
	usage, u := response.Get("usage"), &r.usage
	if usage.Get("output_tokens").Type != gjson.Number {
		return
	}
	details := usage.Get("input_tokens_details")
	u.CacheRead, u.CacheWrite = count(details.Get("cached_tokens")), count(details.Get("cache_write_tokens"))
	u.LongWrites = count(details.Get("cache_write_tokens_details.ttl_12h_tokens"))
	u.Input, u.Output = max(count(usage.Get("input_tokens"))-u.CacheRead-u.CacheWrite, 0), count(usage.Get("output_tokens"))
	searches := slices.DeleteFunc(response.Get("output").Array(), func(item gjson.Result) bool { return !isSearch(item) })
	u.Searches = max(u.Searches, int64(len(searches)))
	r.speed, r.final = response.Get("service_tier").Str, true
}

// isSearch reports whether OpenAI charges a fee for an item of output. To read a page costs only tokens.
func isSearch(item gjson.Result) bool {
	action := item.Get("action.type").Str
	return item.Get("type").Str == "web_search_call" && action != "open_page" && action != "find_in_page"
}

// priceKey names a model's price as the vendor served the call. An empty model is the one that was asked for.
func (r *Reply) priceKey(model string) string {
	return priceKey(cmp.Or(model, r.request.model), cmp.Or(r.speed, r.request.speed), cmp.Or(r.place, r.request.place))
}

// Spend ends the reply, and prices it. What the vendor did not report is estimated from sizes.
func (r *Reply) Spend(prices domain.Prices) domain.Spend {
	r.endLine()
	r.endEvent()
	spend, u, asked := domain.Spend{Calls: 1}, r.usage, r.request
	// OpenAI turns a call down, as for a rate limit, inside a stream whose status is 200.
	turnedDown := r.failed && !r.worked && r.generated == 0 && u == domain.Usage{}
	if !r.final && !turnedDown {
		tokens := func(bytes int64) int64 { return min((bytes+bytesPerToken-1)/bytesPerToken, domain.MaxCallTokens) }
		if u.Input+u.CacheRead+u.CacheWrite == 0 {
			u.Input = tokens(asked.bytes - asked.fileBytes)
		}
		spend.Estimated, u.Output = 1, max(u.Output, tokens(r.generated))
	}
	steps := []step{{usage: u}}
	if r.final && len(r.steps) > 0 {
		steps = append([]step{{usage: domain.Usage{Searches: u.Searches}}}, r.steps...)
	}
	for _, s := range steps {
		price, known := prices[r.priceKey(s.model)]
		if !known {
			price = prices[asked.priceKey()] // The caps must not take the call for free.
		}
		cost, whole := price.Cost(s.usage)
		if spend = spend.Plus(domain.Spend{Tokens: s.usage.Tokens, Cost: cost}); !known || !whole {
			spend.Unpriced = 1
		}
	}
	return spend
}
