package mcp

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sark/sark/domain"
)

// A gate replaces the reply to a retired token with a 401. A tool checks the token under its thread's lock
// before it acts, so the gate asks the database only if no tool has succeeded.
type gate struct {
	http.ResponseWriter
	claims   domain.Claims
	share    *share
	honoured atomic.Bool
	// open decides, once, whether the reply may go out.
	open func() bool
	// leave gives up the request's place among those being served, if it has one. It comes before anything
	// that a sandbox can make slow, so that none can keep the others out.
	leave func()
}

type gateKey struct{}

func gateOf(ctx context.Context) *gate { return ctx.Value(gateKey{}).(*gate) } //nolint:forcetypeassert // ServeHTTP put it there.

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	claims, err := h.service.Signer.Verify(bearerToken(r), time.Now())
	if err != nil {
		h.refuseToken(r.Context(), w, err)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	share, done := h.shares.of(claims)
	defer done()
	reply := &gate{ResponseWriter: w, claims: claims, share: share, leave: func() {}}
	reply.open = sync.OnceValue(func() bool {
		reply.leave()
		if reply.honoured.Load() {
			return true
		}
		err := h.service.CheckToken(ctx, claims)
		if err != nil {
			h.refuseToken(ctx, w, err)
			cancel()
		}
		return err == nil
	})
	h.serve(reply, r.Clone(context.WithValue(ctx, gateKey{}, reply)))
	reply.open()
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (h *handler) refuseToken(ctx context.Context, w http.ResponseWriter, err error) {
	if domain.CodeOf(err) == domain.Unauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		refuse(w, http.StatusUnauthorized, domain.Classify(err).Message)
		return
	}
	h.log.WarnContext(ctx, "checking a thread token failed", "error", err)
	w.Header().Set("Retry-After", "1")
	refuse(w, http.StatusServiceUnavailable, "sark cannot reach its database. Try again.")
}

func (g *gate) WriteHeader(status int) {
	if g.open() {
		g.ResponseWriter.WriteHeader(status)
	}
}

func (g *gate) Write(p []byte) (int, error) {
	if !g.open() {
		return len(p), nil
	}
	return g.ResponseWriter.Write(p)
}

// FlushError is for http.ResponseController, whose flush would otherwise send a 200 past the gate.
func (g *gate) FlushError() error {
	g.open()
	return http.NewResponseController(g.ResponseWriter).Flush()
}

func (g *gate) Unwrap() http.ResponseWriter { return g.ResponseWriter }
