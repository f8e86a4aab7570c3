// Package gateway is all that a self-hosted sandbox can reach. It serves MCP, passes on model calls and
// git's requests, and proxies egress. It adds every credential on the way, so that none enters a sandbox.
package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
)

// The gateway's own routes. Everything else is a proxy request.
const (
	MCPPath = "/mcp"
	// ModelPath stands for Model.BaseURL.
	ModelPath = "/model"
)

// Config is what one box may reach.
type Config struct {
	MCP http.Handler
	// Model is nil for an agent that needs none.
	Model *Model
	// Git is nil for a profile with no repositories.
	Git     *Git
	Egress  Hosts
	Network Network
	Meter   *meter.Meter
	Logger  *slog.Logger
}

// A Box is the sandbox on whose behalf a handler acts.
type Box interface {
	// Token is the box's present MCP token.
	Token() string
	// Turn returns a context that ends with the box's run, or nil if there is no run.
	Turn(ctx context.Context) context.Context
	// Tab is Turn for a model call.
	Tab(ctx context.Context) Tab
	// Record adds facts to the receipt of the box's run, where they outlast a restart. With no run it
	// does nothing.
	Record(facts domain.Receipt)
}

// New returns the handler for one box's socket.
func New(config Config, box Box) http.Handler {
	egress := newEgress(config.Network, config.Egress, box, config.Logger)
	room := semaphore.NewWeighted(boxCallBytes)
	git := &gitProxy{Git: config.Git, hosts: config.Egress, box: box, logger: config.Logger}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodConnect:
			egress.tunnel(w, r)
		case r.URL.IsAbs():
			egress.forward.ServeHTTP(w, r)
		case r.URL.Path == MCPPath:
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+box.Token())
			config.MCP.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, ModelPath+"/") && config.Model != nil:
			if size := callBytes(r); room.Acquire(r.Context(), size) == nil {
				defer room.Release(size)
				config.Model.serve(w, r, box, config)
			}
		case strings.HasPrefix(r.URL.Path, GitPath) && config.Git != nil:
			git.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	})
}
