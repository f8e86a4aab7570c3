package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

const (
	dialLimit = 30 * time.Second
	// fallbackLimit is the time for an address that is not the last to try.
	fallbackLimit = 3 * time.Second
)

// A Network is the world outside the gateway. A nil field means the host's own.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, addr netip.AddrPort) (net.Conn, error)
	// OwnAddrs returns the addresses of the host's interfaces.
	OwnAddrs func() ([]net.Addr, error)
}

func (n Network) withDefaults() Network {
	if n.Resolve == nil {
		n.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if n.Dial == nil {
		n.Dial = func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
		}
	}
	if n.OwnAddrs == nil {
		n.OwnAddrs = net.InterfaceAddrs
	}
	return n
}

var (
	errNotPublic = errors.New("the host has no public address")
	errNotListed = errors.New("the profile does not list the host")
)

// dialAllowed resolves a name once, and dials the very addresses that it checked.
func (n Network) dialAllowed(ctx context.Context, hostPort string, hosts Hosts) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	host, digits, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, err
	}
	reach := hosts.reach(host, digits)
	if reach == nowhere {
		return nil, errNotListed
	}
	addrs, err := n.allowedAddrs(ctx, host, reach)
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs[:len(addrs)-1] {
		ctx, cancel := context.WithTimeout(ctx, fallbackLimit)
		conn, err := n.Dial(ctx, netip.AddrPortFrom(addr, uint16(port)))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return n.Dial(ctx, netip.AddrPortFrom(addrs[len(addrs)-1], uint16(port)))
}

func (n Network) allowedAddrs(ctx context.Context, host string, reach reach) (allowed []netip.Addr, err error) {
	literal, err := netip.ParseAddr(host)
	addrs := []netip.Addr{literal}
	if err != nil {
		if addrs, err = n.Resolve(ctx, host); err != nil {
			return nil, err
		}
	}
	own, err := n.OwnAddrs()
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		addr = addr.Unmap()
		target := behindNAT64(addr)
		isOwn := func(a net.Addr) bool {
			subnet, ok := a.(*net.IPNet)
			// IPv6 gives the host's neighbours global addresses too, so its whole link is refused.
			return ok && (subnet.IP.Equal(target.AsSlice()) || target.Is6() && subnet.Contains(target.AsSlice()))
		}
		if isPublic(target) && !slices.ContainsFunc(own, isOwn) || reach == privateToo && isNameable(target) {
			allowed = append(allowed, addr)
		}
	}
	if len(allowed) == 0 {
		return nil, errNotPublic
	}
	return allowed, nil
}

var (
	nat64       = netip.MustParsePrefix("64:ff9b::/96")
	globalIPv6  = netip.MustParsePrefix("2000::/3")
	specialUses = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT, and overlay networks
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // Teredo among others
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4
		netip.MustParsePrefix("3fff::/20"),
	}
)

// behindNAT64 returns the IPv4 address that a translator would deliver to, or else addr.
func behindNAT64(addr netip.Addr) netip.Addr {
	if nat64.Contains(addr) {
		return netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr
}

func isPublic(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(specialUses, func(p netip.Prefix) bool { return p.Contains(addr) })
}
