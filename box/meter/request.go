package meter

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sark/sark/domain"
)

// An API is a vendor's way of asking for inference, and of reporting usage.
type API int

// The APIs.
const (
	Messages API = iota
	Responses
)

const (
	// bytesPerToken is for estimates. A ceiling takes each byte for a token.
	bytesPerToken = 4
	// fileTokens is the most that an estimate counts for an image or a document, whose size says little.
	fileTokens = 2000
	// These stand in a ceiling for output that has no limit, and for input that the vendor adds.
	unlimitedOutput = 128_000
	addedInput      = 1_000_000
	// maxDepth is far below where either API takes a tool's definition.
	maxDepth = 12
)

// A Request is what a model call's body says about its cost.
type Request struct {
	api   API
	model string
	// speed and place are the options that change a model's price.
	speed, place     string
	bytes, maxOutput int64
	// fileBytes are those of the bytes that an estimate leaves out.
	fileBytes int64
	// searches is true if the model may search the web, grows if the vendor may add to the input, and
	// delegates if other models may be called.
	searches, grows, delegates bool
}

// meterableTool matches the types of tool that cost tokens and searches alone. Most run in the sandbox.
var meterableTool = regexp.MustCompile(`^(|custom|function|namespace|local_shell|apply_patch|tool_reference|tool_definition|mcp_tool.*|mcp|` +
	`(bash|text_editor|memory|computer|browser|tool_search|web_search|web_fetch|advisor)(_.*)?)$`)

var modelID = regexp.MustCompile(`^[!-~]{1,200}$`)

// ReadRequest refuses a body that could spend in a way that its reply would not show.
func ReadRequest(api API, body []byte) (Request, error) {
	r := Request{api: api, bytes: int64(len(body)), maxOutput: unlimitedOutput}
	if !json.Valid(body) {
		return r, domain.Errorf(domain.Invalid, "sark passes on a model call only as plain JSON, with no compression.")
	}
	var err error
	seen := map[string]bool{}
	gjson.ParseBytes(body).ForEach(func(key, value gjson.Result) bool {
		// The vendor might take the other of two values.
		if seen[key.Str] || len(seen) > 1000 {
			err = domain.Errorf(domain.Invalid, "The request has a field twice, or too many.")
		} else if seen[key.Str] = true; value.Type != gjson.Null && value.Type != gjson.False {
			err = cmp.Or(r.option(key.Str, value), r.walk(key.Str, value, 0))
		}
		return err == nil
	})
	if err == nil && !modelID.MatchString(r.model) {
		err = domain.Errorf(domain.Invalid, "The request must name a model.")
	}
	return r, err
}

func (r *Request) option(name string, value gjson.Result) error {
	switch name {
	case "model":
		r.model = value.Str
	case "speed":
		r.speed = value.String()
	case "inference_geo":
		r.place = value.String()
	case "service_tier":
		if r.api == Responses {
			r.speed = value.String()
		}
	case map[API]string{Messages: "max_tokens", Responses: "max_output_tokens"}[r.api]:
		r.maxOutput = cmp.Or(count(value), unlimitedOutput)
	case "previous_response_id", "conversation", "mcp_servers":
		r.grows = true
	case "fallbacks":
		r.delegates = true
	case "background", "container", "prompt":
		return unmeterable("option", name)
	}
	return nil
}

// HoldsAgentData reports whether a field of this name has the agent's own data, in which any word may
// stand. So has a tool call's "input", but not the one at the top of a request.
func HoldsAgentData(field string) bool {
	return slices.Contains([]string{"arguments", "input_schema", "parameters", "schema", "input_examples", "output_schema"}, field)
}

// walk looks for tools, files and links to content, which both APIs also take in the middle of a conversation.
func (r *Request) walk(name string, value gjson.Result, depth int) (err error) {
	switch {
	case name == "file_id" || name == "file_url" || name == "url" || name == "image_url" && !strings.HasPrefix(value.Str, "data:"):
		r.grows = true
	case name == "image_url" || name == "file_data" || name == "source" && value.Get("type").Str == "base64":
		r.fileBytes += int64(max(len(value.Raw)-fileTokens*bytesPerToken, 0))
	case value.Type != gjson.JSON || depth > maxDepth:
	default:
		isTool, isList := name == "tools" || name == "tool" || name == "definition", value.IsArray()
		value.ForEach(func(key, item gjson.Result) bool {
			switch {
			case isList:
				err = r.walk(name, item, depth+1)
			case isTool && key.Str == "type":
				err = r.tool(item.String())
			case key.Str == "input" || HoldsAgentData(key.Str):
			default:
				err = r.walk(key.Str, item, depth+1)
			}
			return err == nil
		})
	}
	return err
}

func (r *Request) tool(kind string) error {
	if !meterableTool.MatchString(kind) {
		return unmeterable("tool", kind)
	}
	r.searches = r.searches || strings.HasPrefix(kind, "web_search")
	r.grows = r.grows || strings.HasPrefix(kind, "web_") || strings.HasPrefix(kind, "mcp")
	r.delegates = r.delegates || strings.HasPrefix(kind, "advisor")
	return nil
}

func unmeterable(what, name string) error {
	return domain.Errorf(domain.Invalid, "sark cannot meter the %s %q, so it does not pass on a call with it.", what, domain.Line(name, 60))
}

// priceKey names a model's price, with the options that are out of the ordinary.
func priceKey(model string, options ...string) string {
	for _, option := range options {
		if option == "priority" {
			option = "fast" // OpenAI takes either, and reports the first.
		}
		if !slices.Contains([]string{"", "auto", "default", "standard", "global", "not_available"}, option) {
			model += ":" + option
		}
	}
	return model
}

func (r Request) priceKey() string { return priceKey(r.model, r.speed, r.place) }

// unpriced says which price the request lacks, or "".
func (r Request) unpriced(prices domain.Prices) string {
	switch price, ok := prices[r.priceKey()]; {
	case !ok:
		return "the model " + domain.Line(domain.Clean(r.priceKey()), 200)
	case r.searches && price.WebSearch == nil:
		return "web_search by the model " + r.priceKey()
	}
	return ""
}

// boundless is a ceiling above any cap, which can still be summed.
const boundless domain.Money = 1 << 50

// ceiling is the most that the call should cost.
func (r Request) ceiling(prices domain.Prices) domain.Money {
	if r.delegates {
		return boundless
	}
	input := r.bytes
	if r.grows {
		input += addedInput
	}
	return prices[r.priceKey()].Ceiling(min(input, domain.MaxCallTokens), r.maxOutput)
}

// count reads a number of tokens, whatever stands there.
func count(value gjson.Result) int64 { return int64(min(max(value.Num, 0), domain.MaxCallTokens)) }
