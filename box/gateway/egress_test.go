package gateway_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/gateway"
)

// A world is a network in which every dial is recorded, and ends at the test's own server.
type world struct {
	t       *testing.T
	proxy   string
	mu      sync.Mutex
	dialled []string
}

const (
	public     = "11.22.33.44"
	publicDown = "11.22.33.45"
)

func newWorld(t *testing.T, answers ...string) *world {
	w := &world{t: t}
	site := serve(t, http.HandlerFunc(echo))
	w.proxy = open(t, gateway.Config{Network: gateway.Network{
		Resolve: func(context.Context, string) (addrs []netip.Addr, _ error) {
			for _, answer := range answers {
				addrs = append(addrs, netip.MustParseAddr(answer))
			}
			return addrs, nil
		},
		Dial: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.dialled = append(w.dialled, addr.String()); addr.Addr().String() == publicDown {
				return nil, errors.New("down")
			}
			return new(net.Dialer).DialContext(ctx, "tcp", site.Listener.Addr().String())
		},
		OwnAddrs: func() ([]net.Addr, error) {
			return []net.Addr{
				&net.IPNet{IP: net.ParseIP("11.22.33.1"), Mask: net.CIDRMask(24, 32)},
				&net.IPNet{IP: net.ParseIP("2a00:1::1"), Mask: net.CIDRMask(64, 128)},
			}, nil
		},
	}}, nil).Listener.Addr().String()
	return w
}

// ask sends the proxy raw bytes, and returns all that it says until it hangs up.
func (w *world) ask(format string, args ...any) string {
	conn, err := new(net.Dialer).DialContext(w.t.Context(), "tcp", w.proxy)
	require.NoError(w.t, err)
	defer func() { _ = conn.Close() }()
	_, err = fmt.Fprintf(conn, format, args...)
	require.NoError(w.t, err)
	reply, _ := io.ReadAll(bufio.NewReader(conn))
	return string(reply)
}

const lastRequest = " HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n\r\n"

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	t.Parallel()
	for _, addr := range []string{
		"127.0.0.1", "127.9.9.9", "0.0.0.0", "0.1.2.3", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1",
		"192.0.0.8", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255",
		"::", "::1", "fe80::1", "fc00::1", "fec0::1", "ff02::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1",
		"64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001::1",
		"11.22.33.1", "::ffff:11.22.33.1", "64:ff9b::11.22.33.1", "2a00:1::1", "2a00:1::2",
	} {
		w := newWorld(t, addr)
		for _, host := range []string{"example.com:80", net.JoinHostPort(addr, "80")} {
			require.Contains(t, w.ask("CONNECT %s"+lastRequest, host), "403 Forbidden", addr)
			require.Contains(t, w.ask("GET http://%s/"+lastRequest, host), "403 Forbidden", addr)
		}
		require.Empty(t, w.dialled, addr)
	}
}

func TestTheCheckedAddressIsTheOneDialled(t *testing.T) {
	t.Parallel()
	for _, addr := range []string{public, "2a00:2::1", "64:ff9b::b16:212c"} {
		w := newWorld(t, "10.0.0.1", publicDown, addr, "127.0.0.1")
		require.Contains(t, w.ask("GET http://example.com/mcp?a=1;b=2"+lastRequest), "/mcp?a=1;b=2|||", "it has no token and no key")
		// The client need not wait for the tunnel before it writes.
		require.Contains(t, w.ask("CONNECT example.com:443 HTTP/1.1\r\n\r\nGET /early"+lastRequest), "/early|||")
		require.Equal(t, []string{publicDown + ":80", net.JoinHostPort(addr, "80"), publicDown + ":443", net.JoinHostPort(addr, "443")}, w.dialled)
	}
}

func TestUnreachableHostIsABadGateway(t *testing.T) {
	t.Parallel()
	w := newWorld(t, publicDown)
	for _, target := range []string{"example.com:443", "example.com", "example.com:99999"} {
		require.Contains(t, w.ask("CONNECT %s"+lastRequest, target), "502 Bad Gateway", target)
	}
}
