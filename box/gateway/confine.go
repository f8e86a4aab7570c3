package gateway

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
)

// Confined reports whether the list keeps a sandbox from some public hosts.
func (h Hosts) Confined() bool { return h != nil && !slices.Contains(h, "*") }

// maxCallDepth is far below where either API has anything but the agent's own data.
const maxCallDepth = 32

// remoteType matches the tools and the sources for which the vendor would contact a host.
var remoteType = regexp.MustCompile(`^(url|mcp|web_(search|fetch)(_preview)?(_\d.*)?)$`)

// checkConfined refuses a model call that would have the vendor reach a host on the sandbox's behalf.
func checkConfined(body []byte) error {
	if !json.Valid(body) {
		return domain.Errorf(domain.Invalid, "sark passes on a model call only as plain JSON, with no compression.")
	}
	if what := remotePart("", gjson.ParseBytes(body), 0); what != "" {
		return domain.Errorf(domain.Invalid, "This thread's profile limits egress, so sark passes on no model call with %s.", domain.Line(what, 60))
	}
	return nil
}

// remotePart names the first part of a field's value that reaches out, or is "".
func remotePart(name string, value gjson.Result, depth int) (what string) {
	switch {
	case value.Type == gjson.Null, meter.HoldsAgentData(name):
	case name == "type" && remoteType.MatchString(value.Str):
		return value.Str
	case name == "mcp_servers" && value.Get("#").Int() > 0, name == "server_url", name == "file_url":
		return name
	case name == "image_url" && !strings.HasPrefix(value.Str, "data:"):
		return name
	case depth > maxCallDepth:
		return "such deep nesting"
	case value.Type == gjson.JSON:
		value.ForEach(func(key, item gjson.Result) bool {
			if key.Str != "input" || depth == 0 {
				what = remotePart(key.Str, item, depth+1)
			}
			return what == ""
		})
	}
	return what
}
