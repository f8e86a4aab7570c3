package web

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The wrong passwords that a replica takes in a minute. One address cannot use up everyone's share.
const (
	guessesPerAddress = 10
	guessesInAll      = 100
)

// guesses limits wrong passwords. The zero value is ready.
type guesses struct {
	mu  sync.Mutex
	all *rate.Limiter
	by  map[netip.Addr]*rate.Limiter
}

func perMinute(n int) *rate.Limiter { return rate.NewLimiter(rate.Limit(n)/60, n) }

// allow reports whether a guess may be answered. Past the limit a right one is refused too, or a guesser
// would still learn from each.
func (g *guesses) allow(remote string, right bool, now time.Time) bool {
	peer, _ := netip.ParseAddrPort(remote)
	from := peer.Addr().Unmap()
	if from.Is6() {
		from = netip.PrefixFrom(from, 64).Masked().Addr() // One subscriber has all of these.
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.all == nil {
		g.all, g.by = perMinute(guessesInAll), map[netip.Addr]*rate.Limiter{}
	}
	maps.DeleteFunc(g.by, func(_ netip.Addr, l *rate.Limiter) bool { return l.TokensAt(now) >= guessesPerAddress })
	own := g.by[from]
	if own == nil {
		own = perMinute(guessesPerAddress)
	}
	if own.TokensAt(now) < 1 || g.all.TokensAt(now) < 1 {
		return false
	}
	if !right {
		g.by[from] = own
		own.AllowN(now, 1)
		g.all.AllowN(now, 1)
	}
	return true
}
