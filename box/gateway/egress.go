package gateway

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/sark/sark/domain"
)

// egress is an HTTP proxy to the hosts that a box may reach.
type egress struct {
	network Network
	hosts   Hosts
	box     Box
	logger  *slog.Logger
	forward *httputil.ReverseProxy
}

func newEgress(network Network, hosts Hosts, box Box, logger *slog.Logger) *egress {
	e := &egress{network: network.withDefaults(), hosts: hosts, box: box, logger: logger}
	e.forward = &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.RawQuery = p.In.URL.RawQuery
			// A connection may be one that an earlier run dialled.
			trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { e.contacted(p.In) }}
			p.Out = p.Out.WithContext(httptrace.WithClientTrace(p.Out.Context(), trace))
		},
		FlushInterval: -1,
		ErrorHandler:  e.explain,
		ErrorLog:      slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
				return e.network.dialAllowed(ctx, addr, hosts)
			},
			DisableCompression:     true,
			MaxIdleConns:           16,
			IdleConnTimeout:        30 * time.Second,
			MaxResponseHeaderBytes: 256 << 10,
		},
	}
	return e
}

func (e *egress) tunnel(w http.ResponseWriter, r *http.Request) {
	remote, err := e.network.dialAllowed(r.Context(), r.URL.Host, e.hosts)
	if err != nil {
		e.explain(w, r, err)
		return
	}
	e.contacted(r)
	local, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = remote.Close()
		return
	}
	// The server forgets a hijacked connection, but the request's context still ends with the box.
	defer context.AfterFunc(r.Context(), func() { _ = errors.Join(local.Close(), remote.Close()) })()
	_, _ = io.WriteString(local, "HTTP/1.1 200 Connection established\r\n\r\n")
	_, _ = io.CopyN(remote, buffered, int64(buffered.Reader.Buffered()))
	Splice(local, remote)
}

func (e *egress) contacted(r *http.Request) {
	e.box.Record(domain.Receipt{Hosts: []string{r.URL.Hostname()}})
}

func (e *egress) explain(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, errNotListed) {
		host := r.URL.Hostname()
		if port := r.URL.Port(); port != "" && !isWebPort(port) {
			host = r.URL.Host // As the operator would have to list it.
		}
		e.box.Record(domain.Receipt{RefusedHosts: []string{host}})
		e.logger.Info("refused a sandbox's connection", "host", r.URL.Host)
		http.Error(w, "This thread's profile does not list that host under egress.", http.StatusForbidden)
		return
	}
	if errors.Is(err, errNotPublic) {
		e.box.Record(domain.Receipt{RefusedHosts: []string{r.URL.Hostname()}})
		e.logger.Info("refused a sandbox's connection", "host", r.URL.Host)
		http.Error(w, "sark lets a sandbox reach public addresses only.", http.StatusForbidden)
		return
	}
	e.contacted(r) // Even a failed look-up tells the name to its owner.
	e.logger.Debug("a sandbox's connection failed", "host", r.URL.Host, "error", err)
	http.Error(w, "sark could not reach that host.", http.StatusBadGateway)
}

// halfOpenLimit ends a connection whose other direction stays open long after one has closed.
const halfOpenLimit = 5 * time.Minute

// Splice copies between two connections until both directions have ended, and closes them.
func Splice(a, b net.Conn) {
	pour := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = errors.Join(half.CloseWrite(), to.SetReadDeadline(time.Now().Add(halfOpenLimit)))
			return
		}
		_ = to.Close()
	}
	var both sync.WaitGroup
	both.Go(func() { pour(a, b) })
	pour(b, a)
	both.Wait()
	_ = errors.Join(a.Close(), b.Close())
}
