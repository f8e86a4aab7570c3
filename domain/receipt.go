package domain

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Bounds on a receipt, most of which a sandbox can steer.
const (
	// MaxReceiptHosts is the most hosts in each of a receipt's two lists.
	MaxReceiptHosts = 64
	maxLinkChars    = 500
	// maxCount is where sums stop growing, far from overflow and still exact in JSON.
	maxCount = 1 << 50
)

// A Receipt is what a self-hosted sandbox's gateway saw of a run. Its tags are a storage format.
type Receipt struct {
	Spend
	// Hosts are those that the sandbox reached or tried to, and RefusedHosts those that it was kept from.
	// MoreHosts is true if either list was too long to keep whole.
	Hosts        []string `json:"hosts,omitempty"`
	RefusedHosts []string `json:"refusedHosts,omitempty"`
	MoreHosts    bool     `json:"moreHosts,omitempty"`
	// Branch is the last one pushed, and PullRequest the link to the last one opened or updated.
	Branch      string `json:"branch,omitempty"`
	PullRequest string `json:"pullRequest,omitempty"`
	// Refusal tells the thread why the run gets no more model calls.
	Refusal string `json:"refusal,omitempty"`
}

// Spend is the sum of some model calls.
type Spend struct {
	Calls  int64  `json:"calls,omitempty"`
	Tokens Tokens `json:"tokens,omitzero"`
	// Cost leaves out the Unpriced calls.
	Cost     Money `json:"cost,omitempty"`
	Unpriced int64 `json:"unpriced,omitempty"`
	// Estimated counts the calls whose usage the vendor has not reported in full.
	Estimated int64 `json:"estimated,omitempty"`
}

// Tokens are counted once each: Input leaves out the two kinds of cache, and Output includes reasoning.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead"`
	CacheWrite int64 `json:"cacheWrite"`
}

// Money is in millionths of a dollar.
type Money int64

// Metered reports whether Cost is the whole cost. If not, it is "not metered", which is not zero.
func (s Spend) Metered() bool { return s.Calls > 0 && s.Unpriced == 0 }

// Plus returns the sum. The other may be a correction, with negative parts.
func (s Spend) Plus(o Spend) Spend { return s.combine(o, 1) }

// Minus returns the correction that turns o into s.
func (s Spend) Minus(o Spend) Spend { return s.combine(o, -1) }

func (s Spend) combine(o Spend, sign int64) Spend {
	sum := func(a, b int64) int64 { return min(a+sign*b, maxCount) }
	return Spend{
		Calls: sum(s.Calls, o.Calls), Cost: Money(sum(int64(s.Cost), int64(o.Cost))),
		Unpriced: sum(s.Unpriced, o.Unpriced), Estimated: sum(s.Estimated, o.Estimated),
		Tokens: Tokens{
			Input: sum(s.Tokens.Input, o.Tokens.Input), Output: sum(s.Tokens.Output, o.Tokens.Output),
			CacheRead: sum(s.Tokens.CacheRead, o.Tokens.CacheRead), CacheWrite: sum(s.Tokens.CacheWrite, o.Tokens.CacheWrite),
		},
	}
}

// With returns the receipt with more facts in it. It changes neither.
func (r Receipt) With(more Receipt) Receipt {
	r.Spend = r.Plus(more.Spend)
	r.MoreHosts = r.MoreHosts || more.MoreHosts
	r.Hosts = r.addHosts(r.Hosts, more.Hosts)
	r.RefusedHosts = r.addHosts(r.RefusedHosts, more.RefusedHosts)
	r.Branch = cmp.Or(Line(Clean(more.Branch), maxLinkChars), r.Branch)
	r.PullRequest = cmp.Or(Line(Clean(more.PullRequest), maxLinkChars), r.PullRequest)
	r.Refusal = cmp.Or(r.Refusal, more.Refusal)
	return r
}

var hostShape = regexp.MustCompile(`^[a-z0-9_.:-]{1,253}$`)

func (r *Receipt) addHosts(list, more []string) []string {
	for _, host := range more {
		if host = strings.TrimSuffix(strings.ToLower(host), "."); !hostShape.MatchString(host) {
			host = "(not a host name)"
		}
		switch {
		case slices.Contains(list, host):
		case len(list) >= MaxReceiptHosts:
			r.MoreHosts = true
		default:
			list = append(slices.Clip(list), host)
		}
	}
	return list
}

// Equal reports whether two receipts say the same.
func (r Receipt) Equal(o Receipt) bool { return reflect.DeepEqual(r, o) }

// Account brings the unfinished turn's receipt up to date with its run's, and stops a run that is at a cap.
func (t *Thread) Account(receipt Receipt, now time.Time) {
	if receipt.Refusal != "" {
		t.Abort(receipt.Refusal, now)
	}
	if !t.Turn.Receipt.Equal(receipt) {
		t.Turn.Receipt = receipt
		t.saveTurn()
	}
}
