package gateway

import (
	"net"
	"net/netip"
	"strings"
)

// Hosts is a profile's list of where a sandbox may connect. Nil means every public host.
type Hosts []string

// A reach is how far a list lets one connection go.
type reach int

const (
	nowhere reach = iota
	publicOnly
	// privateToo is for a host that the operator named in full.
	privateToo
)

// reach looks a host up by its name alone, so that one that is not listed is never even resolved. An entry
// with no port stands for 80 and 443, but for "*".
func (h Hosts) reach(host, port string) (farthest reach) {
	if h == nil {
		return publicOnly
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	for _, entry := range h {
		name, only, err := net.SplitHostPort(entry)
		if err != nil {
			name = entry
		}
		switch {
		case entry == "*":
			farthest = publicOnly
		case port != only && (only != "" || !isWebPort(port)):
		case name == host:
			return privateToo
		case strings.HasPrefix(name, "*.") && strings.HasSuffix(host, name[1:]):
			farthest = publicOnly
		}
	}
	return farthest
}

func isWebPort(port string) bool { return port == "80" || port == "443" }

var (
	sharedSpace = netip.MustParsePrefix("100.64.0.0/10")
	// Most clouds serve a machine's credentials on a link-local address, and these on private ones.
	cloudServices = []netip.Prefix{netip.MustParsePrefix("100.100.100.200/32"), netip.MustParsePrefix("fd00:ec2::/64"), netip.MustParsePrefix("fd20:ce::/64")}
)

// isNameable reports whether naming a host can open the way to this address, which is not public.
func isNameable(addr netip.Addr) bool {
	for _, service := range cloudServices {
		if service.Contains(addr) {
			return false
		}
	}
	return addr.IsPrivate() || addr.IsLoopback() || sharedSpace.Contains(addr) || isPublic(addr)
}
