// Package slacktest is a Slack workspace on loopback: the Web API with its limits and oddities, the Events
// API, Socket Mode, and people who type, react and click. It follows Slack's documentation and what users
// report of it; it has not been compared with Slack itself.
package slacktest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// The workspace, and the app that is installed in it.
const (
	Team          = "T0HOME"
	BotUser       = "U0BOT"
	BotID         = "B0BOT"
	BotToken      = "xoxb-slacktest-0123456789"
	AppToken      = "xapp-slacktest-0123456789"
	SigningSecret = "slacktest-signing-secret-0123456789"
)

// An Object is a JSON object.
type Object = map[string]any

// Options are the ways in which workspaces and networks differ. The zero value is fast and unmetered.
type Options struct {
	RoundTrip time.Duration
	// RateLimits turns on each method's tier, and the limit of about one post a second in a channel.
	RateLimits bool
	// NewestFirst pages a thread from its newest replies backwards, with the parent on every page.
	NewestFirst bool
	// ShareLag is how long a completed upload takes to show in its thread.
	ShareLag time.Duration
	// ReadLag is how long a post takes to show in conversations.replies.
	ReadLag time.Duration
	// Backdate is how long ago new messages are said to have been written, as far as their order allows.
	Backdate time.Duration
	// NoEcho keeps the bot's own posts from coming back as events.
	NoEcho bool
	// MissingScopes are withheld from the bot token.
	MissingScopes []string
	// PingEvery is the period of Socket Mode's pings. The default is 5 s.
	PingEvery time.Duration
}

// A User is an account. One that was never added is a full member, named by its id.
type User struct {
	ID, Name string
	// Team is the user's own workspace, if that is not ours.
	Team       string
	Guest, Bot bool
}

// A Server is the workspace. It is safe for concurrent use.
type Server struct {
	// URL is the server's root. The Web API is at APIURL.
	URL string

	tb         testing.TB
	client     *http.Client
	server     *httptest.Server
	done       chan struct{}
	background sync.WaitGroup

	mu         sync.Mutex
	options    Options
	users      map[string]User
	closed     map[string]string
	messages   map[address]*Message
	threads    map[address][]*Message
	roots      map[string][]string
	ephemerals map[string][]*Message
	files      map[string]*File
	buckets    map[string]*bucket
	faults     []*Fault
	calls      []Call
	clock      int64
	target     string
	sockets    []*socket
	acks       map[string]chan struct{}
}

type address struct{ channel, ts string }

// New starts a workspace that lasts as long as the test.
func New(tb testing.TB) *Server {
	s := &Server{
		tb: tb, done: make(chan struct{}),
		client: &http.Client{Timeout: ackWindow, Transport: &http.Transport{MaxIdleConnsPerHost: 256}},
		users:  map[string]User{BotUser: {ID: BotUser, Name: "sark", Bot: true}},
		closed: map[string]string{}, messages: map[address]*Message{}, threads: map[address][]*Message{},
		roots: map[string][]string{}, ephemerals: map[string][]*Message{}, files: map[string]*File{},
		buckets: map[string]*bucket{}, acks: map[string]chan struct{}{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("POST /upload/{id}", s.serveUpload)
	mux.HandleFunc("GET /files/{id}/{name}", s.serveFile)
	mux.HandleFunc("GET /signin", serveSignIn)
	mux.HandleFunc("GET /socket", s.serveSocket)
	s.server = httptest.NewServer(mux)
	s.URL = s.server.URL
	tb.Cleanup(func() {
		s.locked(func() { close(s.done) })
		s.DropSockets()
		s.server.CloseClientConnections()
		s.server.Close()
		s.background.Wait()
		s.client.CloseIdleConnections()
	})
	return s
}

// HangUp closes the connections that are being kept alive, in both directions, and cuts any call to the double.
func (s *Server) HangUp() {
	s.server.CloseClientConnections()
	s.client.CloseIdleConnections()
}

// APIURL is the value for SLACK_API_URL.
func (s *Server) APIURL() string { return s.URL + "/api/" }

// Set changes the options.
func (s *Server) Set(change func(*Options)) { s.locked(func() { change(&s.options) }) }

// AddUser adds or replaces an account.
func (s *Server) AddUser(u User) { s.locked(func() { s.users[u.ID] = u }) }

// CloseChannel makes every write to a channel fail with code, such as "is_archived". "" opens it again.
func (s *Server) CloseChannel(channel, code string) { s.locked(func() { s.closed[channel] = code }) }

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// spawn runs f in the background, unless the test is over. The caller holds the lock.
func (s *Server) spawn(f func()) {
	select {
	case <-s.done:
	default:
		s.background.Go(f)
	}
}

// sleep reports whether the workspace outlived the wait.
func (s *Server) sleep(d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-s.done:
		return false
	}
}

// nextTS returns a timestamp later than all before it. The caller holds the lock.
func (s *Server) nextTS() string {
	s.clock = max(s.clock+1, time.Now().Add(-s.options.Backdate).UnixMicro())
	return fmt.Sprintf("%d.%06d", s.clock/1e6, s.clock%1e6)
}

func encode(v any) []byte {
	raw, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return raw
}

func str(v any) string {
	s, _ := v.(string)
	return s
}

// walk visits every object within a JSON value, parents first.
func walk(v any, visit func(Object)) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			walk(item, visit)
		}
	case Object:
		visit(v)
		for _, key := range []string{"text", "title", "elements", "fields", "accessory", "options", "placeholder", "confirm", "deny"} {
			walk(v[key], visit)
		}
	}
}
