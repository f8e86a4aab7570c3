package httpapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// A Status is how the whole installation stands.
type Status struct {
	Paused      bool  `json:"paused" doc:"Whether new turns are held back."`
	Waiting     int64 `json:"waiting" doc:"How many threads have a turn that the agent does not have yet."`
	Running     int64 `json:"running" doc:"How many have one that is running."`
	ActiveBoxes int64 `json:"activeBoxes" doc:"How many sandboxes are active."`
}

// A Prune asks for a batch of old threads to be destroyed.
type Prune struct {
	OlderThanSeconds int64  `json:"olderThanSeconds" minimum:"1" maximum:"3153600000" doc:"Only threads that have been quiet for this long." example:"2592000"`
	DryRun           bool   `json:"dryRun,omitempty" doc:"Only list them."`
	Cursor           string `json:"cursor,omitempty" doc:"The last batch's nextCursor."`
}

// A PruneResult is one batch.
type PruneResult struct {
	Threads   []PrunedThread `json:"threads" nullable:"false" doc:"Those that were destroyed, or in a dry run would be."`
	Kept      int            `json:"kept" doc:"How many old threads were kept, as they are in use or their sandbox is the template."`
	BoxesLeft int            `json:"boxesLeft" doc:"How many of the sandboxes could not be destroyed yet. sark keeps trying."`
	PageInfo  PageInfo       `json:"pageInfo" doc:"How to get the next page."`
}

// A PrunedThread is a thread that was old enough.
type PrunedThread struct {
	ThreadID       string `json:"threadId" doc:"The thread's id." example:"demo"`
	Deleted        bool   `json:"deleted" doc:"Whether it had been deleted. A newer thread may have its id."`
	BoxID          string `json:"boxId,omitempty" doc:"Its sandbox." example:"box-7f3a9c2e"`
	LastActivityAt int64  `json:"lastActivityAt" doc:"When a person last spoke or a turn last ended, in milliseconds since 1970." example:"1700000042000"`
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
		if phase != domain.Idle && phase != domain.RunningTurn {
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

func (a *api) prune(ctx context.Context, in *struct{ Body Prune }) (PruneResult, error) {
	after, err := strconv.ParseInt(cmp.Or(in.Body.Cursor, "0"), 10, 64)
	if err != nil {
		return PruneResult{}, domain.Errorf(domain.Invalid, "The cursor is not one that this route returned.")
	}
	cutoff := time.Now().Add(-time.Duration(in.Body.OlderThanSeconds) * time.Second)
	done, err := a.Service.Prune(ctx, jobs.Prune{Cutoff: cutoff, After: after, DryRun: in.Body.DryRun})
	result := PruneResult{Threads: []PrunedThread{}, Kept: done.Kept, BoxesLeft: done.BoxesLeft}
	if done.Next != 0 {
		result.PageInfo = PageInfo{HasMore: true, NextCursor: new(strconv.FormatInt(done.Next, 10))}
	}
	for _, t := range done.Threads {
		result.Threads = append(result.Threads, PrunedThread{ThreadID: t.ID, Deleted: t.Deleted, BoxID: t.Box.ID, LastActivityAt: millis(t.ActiveAt)})
	}
	return result, err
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
