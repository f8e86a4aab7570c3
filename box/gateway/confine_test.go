package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

func TestAListedHostIsAllThatIsReached(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		list, target, resolvesTo string
		looksUp, dials           bool
	}{
		{"", "example.com:443", public, false, false},
		{"example.com", "Example.COM.:443", public, true, true},
		{"example.com", "example.com:22", public, false, false},
		{"example.com", "a.example.com:443", public, false, false},
		{"example.com", public + ":443", public, false, false},
		{"example.com:8443", "example.com:8443", public, true, true},
		{"example.com:8443", "example.com:443", public, false, false},
		{"*.example.com", "a.b.example.com:80", public, true, true},
		{"*.example.com", "example.com:80", public, false, false},
		{"*.example.com", "badexample.com:80", public, false, false},
		{"*", "example.com:22", public, true, true},
		{"*", "example.com:443", "10.0.0.1", true, false},
		{"*.example.com", "a.example.com:443", "10.0.0.1", true, false},
		{"* a.example.com", "a.example.com:443", "10.0.0.1", true, true},
		{"a.example.com", "a.example.com:80", "169.254.1.1", true, false},
	} {
		// This network only takes notes, and connects to nothing.
		did := make(chan string, 2)
		config := gateway.Config{Egress: append(gateway.Hosts{}, strings.Fields(c.list)...), Network: gateway.Network{
			Resolve: func(context.Context, string) ([]netip.Addr, error) {
				did <- "look up"
				return []netip.Addr{netip.MustParseAddr(c.resolvesTo)}, nil
			},
			Dial: func(context.Context, netip.AddrPort) (net.Conn, error) {
				did <- "dial"
				return nil, errors.ErrUnsupported
			},
		}}
		box := fixedBox{t.Context(), &notes{}}
		w := &world{t: t, proxy: openFor(t, config, box).Listener.Addr().String()}
		reply := w.ask("CONNECT %s"+lastRequest, c.target)
		require.Equal(t, []bool{c.looksUp, c.dials}, []bool{len(did) > 0, len(did) > 1}, "%+v", c)
		require.Equal(t, !c.dials, strings.Contains(reply, "403 Forbidden"), "%+v", c)
		require.Equal(t, !c.dials, len(box.Add(domain.Receipt{}).RefusedHosts) == 1, "%+v", c)
	}
}

func TestTheModelIsNoWayRoundEgress(t *testing.T) {
	t.Parallel()
	status := func(egress gateway.Hosts, route, fields string) int {
		config := anthropicAt(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
		config.Egress = egress
		body := strings.NewReader(fmt.Sprintf(`{"model":"m",%s}`, fields))
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, open(t, config, t.Context()).URL+"/model"+route, body)
		require.NoError(t, err)
		reply, err := new(http.Transport).RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		return reply.StatusCode
	}
	confined := gateway.Hosts{"example.com"}
	for _, fields := range []string{
		`"tools":[{"type":"web_search_20250305"}]`, `"tools":[{"type":"web_fetch_20250910"}]`, `"tools":[{"type":"web_search_preview"}]`,
		`"tools":[{"t\u0079pe":"web_s\u0065arch"}]`, `"tools":[{"type":"custom","type":"mcp"}]`, `"mcp_servers":[{"name":"x"}]`,
		`"messages":[{"content":[{"type":"tool_result","content":[{"type":"image","source":{"type":"url","url":"https://example.org"}}]}]}]`,
		`"input":[{"content":[{"image_url":"https://example.org"}]}]`, `"input":[{"output":[{"file_url":"https://example.org"}]}]`,
		`"deep":` + strings.Repeat("[", 40) + strings.Repeat("]", 40),
	} {
		require.Equal(t, http.StatusBadRequest, status(confined, "/v1/messages", fields), fields)
		require.Equal(t, http.StatusBadRequest, status(confined, "/v1/messages/count_tokens", fields), fields)
		require.Equal(t, http.StatusOK, status(gateway.Hosts{"*"}, "/v1/messages", fields), fields)
	}
	for _, fields := range []string{
		`"mcp_servers":[]`, `"input":[{"content":[{"image_url":"data:image/png;base64,AA"}]},{"type":"web_search_call"}]`,
		`"tools":[{"name":"mine","input_schema":{"properties":{"file_url":{"type":"string"}}}}]`,
		`"messages":[{"content":[{"type":"tool_use","input":{"type":"url","server_url":"https://example.org"}}]}]`,
	} {
		require.Equal(t, http.StatusOK, status(confined, "/v1/messages", fields), fields)
	}
}
