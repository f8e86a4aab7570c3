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
}

// context is the turn's, so that the call goes on to its usage if the sandbox hangs up.
func (t *tap) context(request context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	stop := context.AfterFunc(t.turn, func() {
		cancel()
		_ = t.sandbox.SetWriteDeadline(time.Now())
	})
	trace := &httptrace.ClientTrace{WroteRequest: func(info httptrace.WroteRequestInfo) { t.billed.CompareAndSwap(false, info.Err == nil) }}
	return httptrace.WithClientTrace(ctx, trace), func() { stop(); cancel() }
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
	t.body, reply.Body = reply.Body, t
	return nil
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	_, _ = t.call.Write(p[:n])
	if _ = t.sandbox.SetWriteDeadline(time.Now().Add(stallLimit)); t.turn.Err() != nil {
		return 0, t.turn.Err()
	}
	return n, err
}

// Close reads what the sandbox did not wait for.
func (t *tap) Close() error {
	_, _ = io.Copy(t.call, t.body)
	return t.body.Close()
}

func (t *tap) end() { t.call.End(t.billed.Load() && !t.refused) }
