package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Download and Upload stand for a file's transfer where a method's name is expected.
const (
	Download = "download"
	Upload   = "upload"
)

// A Call is one request to the Web API.
type Call struct {
	Method string
	// Args hold each argument as text. Structured ones are JSON.
	Args map[string]string
	At   time.Time
	// Error is the code that it was refused with, if it was.
	Error string
}

// Channel is the channel that the call names.
func (c Call) Channel() string { return cmp.Or(c.Args["channel"], c.Args["channel_id"]) }

// Has reports whether any argument contains words.
func (c Call) Has(words string) bool {
	for _, value := range c.Args {
		if strings.Contains(value, words) {
			return true
		}
	}
	return false
}

// A Fault makes matching calls misbehave.
type Fault struct {
	// Method is the one to match, or "" for all. Only narrows that; it runs under the server's lock.
	Method string
	Only   func(Call) bool
	// Times is how many calls it hits. With 0 it lasts until it is lifted.
	Times int

	// Status and Code refuse the call: with an HTTP status, an error in a 200 reply, or both.
	Status int
	Code   string
	// RetryAfter goes with a 429. The default is one second.
	RetryAfter time.Duration
	// TakeEffect does the work before the refusal, as Slack's internal errors may.
	TakeEffect bool
	// LoseReply does the work, then drops the connection.
	LoseReply bool
	// Hang holds the call, before any work, until the fault is lifted or the caller gives up.
	Hang bool
	// Before and After run around the work, while the caller waits.
	Before, After func(Call)

	hits   int
	lifted chan struct{}
}

// Inject adds a fault, and returns the function that lifts it.
func (s *Server) Inject(f Fault) (lift func()) {
	f.lifted = make(chan struct{})
	s.locked(func() { s.faults = append(s.faults, &f) })
	return func() {
		s.locked(func() {
			if i := slices.Index(s.faults, &f); i >= 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
				close(f.lifted)
			}
		})
	}
}

// Calls returns the calls that have arrived for these methods, or for all, oldest first.
func (s *Server) Calls(methods ...string) (calls []Call) {
	s.locked(func() {
		for _, c := range s.calls {
			if len(methods) == 0 || slices.Contains(methods, c.Method) {
				calls = append(calls, c)
			}
		}
	})
	return calls
}

func (s *Server) faultFor(c Call) *Fault {
	for _, f := range s.faults {
		if (f.Method == "" || f.Method == c.Method) && (f.Times == 0 || f.hits < f.Times) && (f.Only == nil || f.Only(c)) {
			f.hits++
			return f
		}
	}
	return &Fault{}
}

// carry takes a call across the network, with its delay, faults and rate limit. work runs under the lock,
// and returns an error code or "". carry reports whether the caller should go on to write a good reply.
func (s *Server) carry(w http.ResponseWriter, r *http.Request, c Call, work func() string) bool {
	s.mu.Lock()
	c.At = time.Now()
	f, oneWay, index := s.faultFor(c), s.options.RoundTrip/2, len(s.calls)
	s.calls = append(s.calls, c)
	s.mu.Unlock()
	s.sleep(oneWay)
	if f.Hang {
		select {
		case <-f.lifted:
		case <-r.Context().Done():
			return false
		}
	}
	if f.Before != nil {
		f.Before(c)
	}

	status, code, wait := cmp.Or(f.Status, http.StatusOK), f.Code, cmp.Or(f.RetryAfter, time.Second)
	s.locked(func() {
		if status != http.StatusOK || code != "" {
			if code = cmp.Or(code, fmt.Sprint(status)); f.TakeEffect {
				work()
			}
		} else if wait = s.meter(c); wait > 0 {
			status, code = http.StatusTooManyRequests, "ratelimited"
		} else {
			code = work()
		}
		s.calls[index].Error = code
	})
	if f.After != nil {
		f.After(c)
	}
	s.sleep(oneWay)
	if f.LoseReply {
		panic(http.ErrAbortHandler)
	}
	if code == "" {
		return true
	}
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(wait.Seconds())))
	}
	w.WriteHeader(status)
	if status >= http.StatusInternalServerError {
		_, _ = fmt.Fprint(w, "<html><body>Server Error</body></html>")
	} else {
		_ = json.NewEncoder(w).Encode(Object{"ok": false, "error": code})
	}
	return false
}

type bucket struct {
	tokens float64
	at     time.Time
}

// meter charges a call to its budget, and returns how long the caller must wait if that is spent.
func (s *Server) meter(c Call) time.Duration {
	perMinute := float64(methods[c.Method].perMinute)
	if !s.options.RateLimits || perMinute == 0 {
		return 0
	}
	key, burst := c.Method, perMinute
	if c.Method == "chat.postMessage" {
		key, burst = key+c.Channel(), 5
	}
	now := time.Now()
	b := cmp.Or(s.buckets[key], &bucket{tokens: burst, at: now})
	s.buckets[key] = b
	b.tokens, b.at = min(burst, b.tokens+now.Sub(b.at).Minutes()*perMinute), now
	if b.tokens < 1 {
		return time.Duration((1 - b.tokens) / perMinute * float64(time.Minute))
	}
	b.tokens--
	return 0
}
