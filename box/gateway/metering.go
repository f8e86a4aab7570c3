package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/sark/sark/box/meter"
)

const (
	maxModelRequestBytes = 64 << 20
	// A box's calls share this much room, and each takes at least minCallBytes. That bounds their memory,
	// and the number that it can abandon.
	boxCallBytes = 2 * maxModelRequestBytes
	minCallBytes = 2 << 20
	// stallLimit is how long a sandbox may leave a reply unread, while other calls may be waiting for its end.
	stallLimit = time.Minute
	// silenceLimit is the same for a vendor that sends nothing. By then, both agents have given up on the call.
	silenceLimit = 10 * time.Minute
)

// A Tab is one model call's hold on its run. The run is not over for sark until its tabs are closed.
type Tab interface {
	meter.Run
	// Context ends with the run.
	Context() context.Context
	Close()
}

func callBytes(r *http.Request) int64 {
	if r.ContentLength < 0 {
		return maxModelRequestBytes
	}
	return min(max(r.ContentLength, minCallBytes), maxModelRequestBytes)
}

// readBody reads a request's body, and leaves it to be read again.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxModelRequestBytes))
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return body, err
}

// A tap shows a call's reply to the meter.
type tap struct {
	// call is nil for a route that is free.
	call *meter.Call
	// billed is true from when the vendor has the whole request, and refused if it turns that down.
	billed  atomic.Bool
	refused bool

	turn    context.Context
	sandbox *http.ResponseController
	body    io.ReadCloser
	// silence ends the call, unless the vendor is heard from within patience.
	silence  *time.Timer
	patience time.Duration
}

// context is the turn's, so that the call goes on to its usage if the sandbox hangs up.
func (t *tap) context(request context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	stop := context.AfterFunc(t.turn, func() {
		cancel()
		_ = t.sandbox.SetWriteDeadline(time.Now())
	})
	t.silence = time.AfterFunc(t.patience, cancel)
	trace := &httptrace.ClientTrace{WroteRequest: func(info httptrace.WroteRequestInfo) { t.billed.CompareAndSwap(false, info.Err == nil) }}
	return httptrace.WithClientTrace(ctx, trace), func() { stop(); t.silence.Stop(); cancel() }
}

var errUnreadable = errors.New("the reply is in an encoding that sark did not ask for")

// watch takes over a reply's body.
func (t *tap) watch(reply *http.Response) error {
	if t.refused = reply.StatusCode >= http.StatusMultipleChoices; t.refused || t.call == nil {
		return nil
	}
	t.billed.Store(true)
	if encoding := reply.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return errUnreadable
	}
	t.body, reply.Body = metered{reply.Body, t}, t
	return nil
}

// metered is the vendor's reply, which the meter sees whoever reads it.
type metered struct {
	io.ReadCloser
	tap *tap
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	_, _ = m.tap.call.Write(p[:n])
	m.tap.silence.Reset(m.tap.patience)
	return n, err
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	if _ = t.sandbox.SetWriteDeadline(time.Now().Add(stallLimit)); t.turn.Err() != nil {
		return 0, t.turn.Err()
	}
	return n, err
}

// Close reads what the sandbox did not wait for.
func (t *tap) Close() error {
	_, _ = io.Copy(io.Discard, t.body)
	return t.body.Close()
}

func (t *tap) end() { t.call.End(t.billed.Load() && !t.refused) }
