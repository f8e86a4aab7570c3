package boat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

const (
	requestTimeout = 30 * time.Second
	// heldTimeout is for file and command calls, which Boat holds for up to 60 s while a box boots.
	heldTimeout   = 100 * time.Second
	maxReplyBytes = 64 << 20
	pageSize      = 200
)

type object = map[string]any

// A request is one call to Boat.
type request struct {
	method string
	// box, if set, puts path under /sandboxes/{box}.
	box, path string
	query     url.Values
	header    http.Header
	body      any
	lane      lane
	timeout   time.Duration
	// names says that the request names something besides the box, so a 404 need not mean that the box is gone.
	names bool
}

type pageInfo struct {
	NextCursor string
	HasMore    bool
}

func newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     50 * time.Second,
			TLSHandshakeTimeout: 10 * time.Second,
		},
		// Following a redirect would send a prompt again.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// call makes a request and decodes the reply into out, if that is not nil. Its errors are a Backend's.
func (b *Backend) call(ctx context.Context, r request, out any) error {
	err := b.send(ctx, r, out)
	switch refused := refusalIn(err); {
	case r.box == "":
	case refused.notFound() && !r.names:
		return box.ErrGone
	case refused.notRunning():
		// The code does not say whether the box is starting, stopped or cancelled.
		return cmp.Or(b.usable(ctx, r.box, r.lane), err)
	}
	return err
}

// send makes one attempt, within the budget.
func (b *Backend) send(ctx context.Context, r request, out any) error {
	req, err := b.build(ctx, r)
	if err != nil {
		return domain.Errorf(domain.Permanent, "sark could not encode its request to Boat.").Because(err)
	}
	if err := b.budget.spend(ctx, r.lane); err != nil {
		return err
	}
	if err := domain.CheckLease(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.timeout, requestTimeout))
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})

	reply, err := b.client.Do(req.WithContext(ctx))
	if err != nil {
		if !connected.Load() {
			return domain.Errorf(domain.Unavailable, "sark cannot reach Boat.").Because(err)
		}
		return domain.Errorf(r.doubt(), "Boat did not answer.").Because(err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	if err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		return b.classify(r, parseRefusal(r, reply, body))
	}
	if err == nil && out != nil {
		err = json.Unmarshal(body, out)
	}
	if err != nil {
		return r.garbled(err)
	}
	return nil
}

func (b *Backend) build(ctx context.Context, r request) (*http.Request, error) {
	target := b.config.BaseURL + r.route()
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	var body io.Reader
	if r.body != nil {
		encoded, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, body)
	if err != nil {
		return nil, err
	}
	// With no way to rewind the body, the transport cannot repeat the request by itself.
	req.GetBody = nil
	maps.Copy(req.Header, r.header)
	req.Header.Set("Authorization", "Bearer "+b.config.APIKey)
	req.Header.Set("User-Agent", "sark")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, nil
}

func (r request) route() string {
	if r.box == "" {
		return r.path
	}
	return "/sandboxes/" + url.PathEscape(r.box) + r.path
}

// doubt is the code of a failure after r may have arrived.
func (r request) doubt() domain.Code {
	if r.method == http.MethodGet {
		return domain.Unavailable
	}
	return domain.Unsure
}

func (r request) garbled(cause error) error {
	return domain.Errorf(r.doubt(), "Boat's answer could not be read.").Because(fmt.Errorf("%s %s: %w", r.method, r.route(), cause))
}
