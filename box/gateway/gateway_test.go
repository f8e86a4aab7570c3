package gateway_test

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
)

// A fixedBox has one run, which is its own tab.
type fixedBox struct {
	turn context.Context
	*notes
}

type notes struct {
	mu      sync.Mutex
	receipt domain.Receipt
}

func (fixedBox) Token() string                          { return "thread-token" }
func (b fixedBox) Turn(context.Context) context.Context { return b.turn }

func (b fixedBox) Record(facts domain.Receipt) { b.Add(facts) }

func (b fixedBox) Tab(context.Context) gateway.Tab {
	if b.turn == nil {
		return nil
	}
	return b
}

func (b fixedBox) Context() context.Context { return b.turn }
func (fixedBox) Account() domain.Account    { return domain.Account{} }
func (fixedBox) Close()                     {}

func (b fixedBox) Add(facts domain.Receipt) domain.Receipt {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.receipt = b.receipt.With(facts)
	return b.receipt
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func open(t *testing.T, config gateway.Config, turn context.Context) *httptest.Server {
	return openFor(t, config, fixedBox{turn, &notes{}})
}

func openFor(t *testing.T, config gateway.Config, box gateway.Box) *httptest.Server {
	config.Logger = slog.New(slog.DiscardHandler)
	config.Meter, _ = meter.New(t.Context(), domain.Prices{"m": {Input: 1e6, Output: 10e6}}, nil, config.Logger)
	return serve(t, gateway.New(config, box))
}

// A reply's body is closed with the test.
type reply struct {
	StatusCode int
	Body       io.Reader
}

func call(t *testing.T, method, url string) reply {
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(`{"model":"m"}`))
	require.NoError(t, err)
	req.Header = http.Header{"Authorization": {"Bearer mine"}, "X-Api-Key": {"mine"}, "Anthropic-Beta": {"kept"}}
	response, err := new(http.Transport).RoundTrip(req)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return reply{response.StatusCode, response.Body}
}

func text(t *testing.T, reply reply) string {
	content, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return string(content)
}

func echo(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, strings.Join([]string{
		r.URL.RequestURI(), r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.Header.Get("Anthropic-Beta"),
	}, "|"))
}

func anthropicAt(t *testing.T, upstream http.HandlerFunc) gateway.Config {
	model, err := gateway.Anthropic(serve(t, upstream).URL+"/base/", "real-key")
	require.NoError(t, err)
	return gateway.Config{Model: model}
}

func TestKeyGoesOnInferenceRoutesOnly(t *testing.T) {
	t.Parallel()
	url := open(t, anthropicAt(t, echo), t.Context()).URL
	require.Equal(t, "/base/v1/messages?beta=true||real-key|kept", text(t, call(t, "POST", url+"/model/v1/messages?beta=true")))
	for _, route := range []string{"/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/messages/", "/responses", "/"} {
		require.Equal(t, http.StatusNotFound, call(t, "POST", url+"/model"+route).StatusCode, route)
	}
	require.Equal(t, http.StatusNotFound, call(t, "GET", url+"/model/v1/messages").StatusCode)

	model, err := gateway.OpenAI(serve(t, http.HandlerFunc(echo)).URL+"/v1", "real-key")
	require.NoError(t, err)
	url = open(t, gateway.Config{Model: model}, t.Context()).URL
	require.Equal(t, "/v1/responses|Bearer real-key||kept", text(t, call(t, "POST", url+"/model/responses")))
}

func TestModelIsOutOfReachBetweenTurns(t *testing.T) {
	t.Parallel()
	config := anthropicAt(t, func(http.ResponseWriter, *http.Request) { t.Error("the call was passed on") })
	require.Equal(t, http.StatusBadRequest, call(t, "POST", open(t, config, nil).URL+"/model/v1/messages").StatusCode)
}

func TestStreamFlowsAndEndsWithTheTurn(t *testing.T) {
	t.Parallel()
	turn, end := context.WithCancel(t.Context())
	config := anthropicAt(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	stream := bufio.NewReader(call(t, "POST", open(t, config, turn).URL+"/model/v1/messages").Body)
	line, _ := stream.ReadString('\n')
	require.Equal(t, "first\n", line)
	end()
	_, err := stream.ReadByte()
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestOnlyARefusedKeyIsReworded(t *testing.T) {
	t.Parallel()
	for upstream, want := range map[int]int{401: 400, 403: 400, 429: 429, 529: 529} {
		config := anthropicAt(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "upstream's words", upstream) })
		reply := call(t, "POST", open(t, config, t.Context()).URL+"/model/v1/messages")
		require.Equal(t, want, reply.StatusCode)
		require.Equal(t, want == upstream, strings.Contains(text(t, reply), "upstream's words"))
	}
}

func TestBaseURLIsChecked(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"example.com", "ftp://example.com", "http://", "://"} {
		_, err := gateway.Anthropic(url, "key")
		require.ErrorContains(t, err, "ANTHROPIC_BASE_URL", url)
	}
}

func TestAnEndlessModelRequestIsRefused(t *testing.T) {
	t.Parallel()
	config := anthropicAt(t, func(http.ResponseWriter, *http.Request) { t.Error("the call was passed on") })
	answer := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(t.Context(), "POST", "/model/v1/messages", rand.NewChaCha8([32]byte{}))
	open(t, config, t.Context()).Config.Handler.ServeHTTP(answer, request)
	require.Equal(t, http.StatusRequestEntityTooLarge, answer.Code)
}
