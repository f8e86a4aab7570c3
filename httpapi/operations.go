package httpapi

import (
	"context"
	"crypto/sha256"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
)

// A Status is how the whole installation stands.
type Status struct {
	Paused      bool  `json:"paused" doc:"Whether new turns are held back."`
	Waiting     int64 `json:"waiting" doc:"How many threads have a turn that the agent does not have yet."`
	Running     int64 `json:"running" doc:"How many have one that is running."`
	ActiveBoxes int64 `json:"activeBoxes" doc:"How many sandboxes are active."`
}

func (a *api) addOperations() {
	operation := func(id, method, path, summary, description string) huma.Operation {
		return huma.Operation{OperationID: id, Method: method, Path: path, Tags: []string{"Service"}, Summary: summary, Description: description}
	}
	route(a, operation("getStatus", http.MethodGet, "/api/status", "Get the installation's status",
		"Says whether sark is paused, and how much is under way on all replicas."), a.status)
	route(a, operation("pause", http.MethodPost, "/api/pause", "Pause all new turns",
		"Holds back new turns and sandboxes on every replica, also across restarts. Messages are still accepted, and running turns finish."), a.setPaused(true))
	route(a, operation("resume", http.MethodPost, "/api/resume", "End a pause",
		"Starts the turns that the pause held back."), a.setPaused(false))
	route(a, operation("prune", http.MethodPost, "/api/prune", "Destroy old threads",
		"Destroys a batch of old threads for good, deleted ones too, with their transcripts and sandboxes. "+
			"Threads that are in use, and the template's, are kept. Repeat with the cursor while hasMore is true."), a.prune)
}

func (a *api) status(ctx context.Context, _ *struct{}) (Status, error) {
	c, err := a.Service.Census(ctx)
	status := Status{Paused: c.Paused, Running: c.Phases[domain.RunningTurn], ActiveBoxes: c.ActiveBoxes}
	for phase, n := range c.Phases {
		if phase != domain.RunningTurn {
			status.Waiting += n
		}
	}
	return status, err
}

func (a *api) setPaused(paused bool) func(context.Context, *struct{}) (Status, error) {
	return func(ctx context.Context, in *struct{}) (Status, error) {
		if err := a.Service.Pause(ctx, paused); err != nil {
			return Status{}, err
		}
		return a.status(ctx, in)
	}
}

// GuardMetrics lets only the holder of token reach the metrics. Without a token they are off.
func GuardMetrics(token string, metrics http.Handler) http.Handler {
	hash := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token == "" {
			writeProblem(w, http.StatusNotFound, "Metrics are off, because METRICS_TOKEN is not set.")
		} else if checkBearer(w, r, hash, "METRICS_TOKEN") {
			metrics.ServeHTTP(w, r)
		}
	})
}
