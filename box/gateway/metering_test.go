package gateway_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/gateway"
	"github.com/sark/sark/domain"
)

const (
	firstEvent = `data: {"type":"message_start","message":{"usage":{"input_tokens":5}}}` + "\n\n"
	lastEvent  = `data: {"type":"message_delta","usage":{"output_tokens":7}}` + "\n\n"
	// filler is more than the sockets between a sandbox and the gateway hold.
	filler = 32 << 20
)

var wholeCall = domain.Spend{Calls: 1, Cost: 75, Tokens: domain.Tokens{Input: 5, Output: 7}}

// A signallingBox tells when a call has been charged.
type signallingBox struct {
	fixedBox
	closed chan struct{}
}

func (b signallingBox) Tab(context.Context) gateway.Tab { return b }
func (b signallingBox) Close()                          { close(b.closed) }

// charged makes one call, lets use deal with the reply, and returns what the call came to.
func charged(t *testing.T, upstream http.HandlerFunc, use func(reply *http.Response, endTurn func()), changes ...func(*gateway.Model)) domain.Spend {
	t.Parallel()
	turn, end := context.WithCancel(t.Context())
	defer end()
	box := signallingBox{fixedBox{turn, &notes{}}, make(chan struct{})}
	config := anthropicAt(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		upstream(w, r)
	})
	for _, change := range changes {
		change(config.Model)
	}
	url := openFor(t, config, box).URL
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/model/v1/messages", strings.NewReader(`{"model":"m"}`))
	require.NoError(t, err)
	request.Header = http.Header{"Accept-Encoding": {"br, zstd"}, "X-Codex-Exclude": {"usage"}}
	reply, err := new(http.Transport).RoundTrip(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	use(reply, end)
	select {
	case <-box.closed:
	case <-time.After(30 * time.Second):
		require.Fail(t, "the call was never charged")
	}
	return box.Add(domain.Receipt{}).Spend
}

func sendFirst(w http.ResponseWriter) {
	_, _ = io.WriteString(w, firstEvent)
	_ = http.NewResponseController(w).Flush()
}

func readAll(reply *http.Response, _ func()) { _, _ = io.Copy(io.Discard, reply.Body) }

func TestCompressedReplyIsMetered(t *testing.T) {
	require.Equal(t, wholeCall, charged(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept-Encoding") == "gzip" && r.Header.Get("X-Codex-Exclude") == "" {
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			_, _ = io.WriteString(packer, firstEvent+lastEvent)
			_ = packer.Close()
		}
	}, func(r *http.Response, _ func()) { require.Equal(t, firstEvent+lastEvent, text(t, reply{Body: r.Body})) }))
}

func TestUnreadableReplyIsWithheld(t *testing.T) {
	require.Equal(t, domain.Spend{Calls: 1, Estimated: 1, Cost: 4, Tokens: domain.Tokens{Input: 4}}, charged(t,
		func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Encoding", "br") },
		func(reply *http.Response, _ func()) { require.Equal(t, http.StatusBadGateway, reply.StatusCode) }))
}

func TestAbandonedStreamIsMeteredInFull(t *testing.T) {
	abandoned := make(chan struct{})
	require.Equal(t, wholeCall, charged(t, func(w http.ResponseWriter, _ *http.Request) {
		sendFirst(w)
		<-abandoned
		_, _ = io.WriteString(w, strings.Repeat(": "+strings.Repeat("x", 1000)+"\n", 4000)+lastEvent)
	}, func(reply *http.Response, _ func()) {
		require.NoError(t, reply.Body.Close())
		close(abandoned)
	}))
}

func TestStreamThatTheVendorCutsIsEstimated(t *testing.T) {
	require.Equal(t, domain.Spend{Calls: 1, Estimated: 1, Cost: 25, Tokens: domain.Tokens{Input: 5, Output: 2}}, charged(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `data: {"type":"content_block_delta","delta":{"text":"8 bytes."}}`+"\n\n")
		sendFirst(w)
		panic(http.ErrAbortHandler)
	}, readAll))
}

// Under a cap, the agent's next try may be waiting for such a call to end.
func TestAbandonedCallEndsWhenTheVendorFallsSilent(t *testing.T) {
	require.EqualValues(t, 1, charged(t, func(w http.ResponseWriter, r *http.Request) {
		sendFirst(w)
		<-r.Context().Done()
	}, func(reply *http.Response, _ func()) { require.NoError(t, reply.Body.Close()) }, gateway.Patience(2*time.Second)).Estimated)
}

func TestSlowStreamIsNotTakenForSilence(t *testing.T) {
	require.Equal(t, wholeCall, charged(t, func(w http.ResponseWriter, _ *http.Request) {
		for range 50 {
			sendFirst(w)
			time.Sleep(100 * time.Millisecond)
		}
		_, _ = io.WriteString(w, lastEvent)
	}, readAll, gateway.Patience(4*time.Second)))
}

func TestUnreadStreamEndsWithTheTurn(t *testing.T) {
	require.EqualValues(t, 1, charged(t, func(w http.ResponseWriter, _ *http.Request) {
		sendFirst(w)
		_, _ = w.Write(make([]byte, filler))
	}, func(reply *http.Response, endTurn func()) {
		_, _ = bufio.NewReader(reply.Body).ReadString('\n')
		time.AfterFunc(200*time.Millisecond, endTurn) // Most likely, the gateway is stuck in a write by then.
	}).Estimated)
}

func TestCallThatTheVendorRefusesIsFree(t *testing.T) {
	require.Equal(t, domain.Spend{Calls: 1}, charged(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }, readAll))
}
