// Package boattest doubles Boat's API on loopback, with the awkward habits that are on record for the real
// one. Each box is a folder in which commands really run, and its agent is a Go function.
//
//	boat := boattest.New(t, boattest.Options{Agent: func(run *boattest.Run) { _ = run.Post("hello") }})
//	boat.Inject(boattest.Fault{Op: boattest.Prompt, Times: 1, LoseReply: true})
//	// Point BOX_BASE_URL at boat.URL, and set BOX_API_KEY to boattest.APIKey.
package boattest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// APIKey is the only key that the double accepts.
const APIKey = "boat_test_key"

// Options say how the double behaves. The zero value has no delays and no limits.
type Options struct {
	// Agent plays each run, in a goroutine of its own. The run ends when it returns. Nil says "done".
	Agent func(*Run)
	// Offline makes the agent's MCP calls fail, as when boxes cannot reach sark.
	Offline bool

	RoundTrip time.Duration
	// BootTime follows a create, fork or resume, and StopTime is spent in the state "archiving".
	BootTime, StopTime time.Duration
	// HoldLimit is how long a file or command call waits for a boot. It is a minute by default.
	HoldLimit time.Duration
	// EventLag is how long a prompt stays out of the events, and SettleLag how long they trail a run's end.
	EventLag, SettleLag time.Duration

	// StartLimit is the most creates, forks and resumes in StartWindow, which is a minute by default.
	StartLimit  int
	StartWindow time.Duration
	// MaxActive is the most boxes at once.
	MaxActive int
	// Trial refuses a TTL over two hours, and Unpaid answers 402 wherever Boat does.
	Trial, Unpaid bool
}

// A Server is one Boat account. Its methods, and those of its boxes and runs, are safe for concurrent use.
type Server struct {
	// URL is the API's base URL.
	URL string

	dir    string
	ctx    context.Context
	agents sync.WaitGroup
	client *http.Client
	server *httptest.Server

	mu        sync.Mutex
	options   Options
	faults    []*Fault
	counts    map[Op]int
	overlaps  int
	boxes     []*Box
	byID      map[string]*Box
	runs      []*Run
	keys      map[string]keyedStart
	starts    []time.Time
	snapshots map[string]*Box
}

// New starts a double, which ends with the test.
func New(t testing.TB, options Options) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		dir: t.TempDir(), ctx: ctx, options: options,
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}},
		counts: map[Op]int{}, byID: map[string]*Box{}, keys: map[string]keyedStart{}, snapshots: map[string]*Box{},
	}
	s.server = httptest.NewServer(s.routes())
	s.URL = s.server.URL + "/api/v1"
	t.Cleanup(func() {
		s.locked(cancel)
		s.server.Close()
		s.agents.Wait()
		s.client.CloseIdleConnections()
	})
	return s
}

// HangUp closes the connections that are being kept alive, in both directions, and cuts any call to the double.
func (s *Server) HangUp() {
	s.server.CloseClientConnections()
	s.client.CloseIdleConnections()
}

// Set changes the options from now on.
func (s *Server) Set(change func(*Options)) { s.locked(func() { change(&s.options) }) }

// Count returns the number of requests for op that have arrived, refused ones included.
func (s *Server) Count(op Op) int { return read(s, func() int { return s.counts[op] }) }

// Overlaps counts the prompts that reached a box whose last run had not ended.
func (s *Server) Overlaps() int { return read(s, func() int { return s.overlaps }) }

// Boxes returns every box ever made, oldest first.
func (s *Server) Boxes() []*Box { return read(s, func() []*Box { return slices.Clone(s.boxes) }) }

// Box returns the box with that id, or nil.
func (s *Server) Box(id string) *Box { return read(s, func() *Box { return s.byID[id] }) }

// Runs returns every run, oldest first.
func (s *Server) Runs() []*Run { return read(s, func() []*Run { return slices.Clone(s.runs) }) }

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func read[T any](s *Server, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

// unlocked lets go of the lock for something slow.
func (s *Server) unlocked(do func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	do()
}

// after calls do, under the lock, once delay has passed. The caller holds the lock.
func (s *Server) after(delay time.Duration, do func()) {
	if delay <= 0 {
		do()
		return
	}
	time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ctx.Err() == nil {
			do()
		}
	})
}

// pause waits for d, and gives up early when ctx or the server ends.
func (s *Server) pause(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		case <-s.ctx.Done():
		}
	}
}

type object = map[string]any

// A Call is one request.
type Call struct {
	*http.Request
	Op Op
	// Box is the box in the path, if there is one.
	Box *Box
	// Text is the request's body.
	Text string
}

// decode leaves out what does not fit, as the body is known to be JSON.
func (c Call) decode(into any) { _ = json.Unmarshal([]byte(c.Text), into) }

// A handler runs under the lock.
type handler func(Call) reply

func (s *Server) serve(op Op, work handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		call := Call{Request: r, Op: op, Text: string(body)}
		var oneWay time.Duration
		s.locked(func() {
			s.counts[op]++
			s.counts[Any]++
			call.Box, oneWay = s.byID[r.PathValue("id")], s.options.RoundTrip/2
		})
		s.pause(s.ctx, oneWay)

		fault := s.faultFor(call)
		if fault.Before != nil {
			fault.Before(call)
		}
		s.pause(r.Context(), fault.Hang)
		if fault.Drop || fault.Hang > 0 && r.Context().Err() != nil {
			panic(http.ErrAbortHandler)
		}
		answer := fault.refusal()
		if fault.Status == 0 || fault.LoseReply {
			done := read(s, func() reply { return s.admit(call, work).encoded() })
			if fault.Status == 0 {
				answer = done
			}
		}
		if fault.After != nil {
			fault.After(call)
		}
		s.pause(s.ctx, oneWay)
		if fault.LoseReply && fault.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		answer.encoded().write(w)
	}
}

// admit makes the checks that all operations share.
func (s *Server) admit(c Call, work handler) reply {
	switch {
	case c.Op != Catalog && c.Header.Get("Authorization") != "Bearer "+APIKey:
		return refuse(http.StatusUnauthorized, "unauthorized")
	case c.Text != "" && !json.Valid([]byte(c.Text)):
		return refuse(http.StatusBadRequest, "invalid_json")
	case s.options.Unpaid && slices.Contains([]Op{Create, Fork, Resume, Prompt, Events, Conversations, Interrupt}, c.Op):
		return refuse(http.StatusPaymentRequired, "billing_required")
	case c.PathValue("id") != "" && (c.Box == nil || c.Box.phase == deleted && c.Op != Delete):
		return refuse(http.StatusNotFound, "not_found")
	}
	return work(c)
}
