package httpapi

import (
	"context"
	"time"

	"github.com/sark/sark/jobs"
)

// A Prune asks for a batch of old threads to be destroyed.
type Prune struct {
	OlderThanSeconds int64  `json:"olderThanSeconds" minimum:"1" maximum:"3153600000" doc:"Only threads that have been quiet for this long." example:"2592000"`
	DryRun           bool   `json:"dryRun,omitempty" doc:"Only list them."`
	Strays           bool   `json:"strays,omitempty" doc:"Also destroy the self-hosted sandboxes that belong to no thread, and have been archived for that long."`
	Cursor           string `json:"cursor,omitempty" doc:"The last batch's nextCursor."`
}

// A PruneResult is one batch.
type PruneResult struct {
	Threads   []PrunedThread `json:"threads" nullable:"false" doc:"Those that were destroyed, or in a dry run would be."`
	Kept      int            `json:"kept" doc:"How many old threads were kept, as they are in use or their sandbox is the template."`
	Strays    []string       `json:"strays" nullable:"false" doc:"In the last batch, the old sandboxes that belong to no thread. They are destroyed only if the request says so." example:"[\"bx_0c5d1f7e9a2b4c6d8e0f\"]"`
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

func (a *api) prune(ctx context.Context, in *struct{ Body Prune }) (PruneResult, error) {
	afterAt, afterKey, err := readCursor(in.Body.Cursor)
	if err != nil {
		return PruneResult{}, err
	}
	cutoff := time.Now().Add(-time.Duration(in.Body.OlderThanSeconds) * time.Second)
	done, err := a.Service.Prune(ctx, jobs.Prune{Cutoff: cutoff, AfterAt: afterAt, AfterKey: afterKey, DryRun: in.Body.DryRun, Strays: in.Body.Strays})
	result := PruneResult{Threads: []PrunedThread{}, Strays: append([]string{}, done.Strays...), Kept: done.Kept, BoxesLeft: done.BoxesLeft}
	if done.Last != nil {
		result.PageInfo = moreAfter(done.Last)
	}
	for _, t := range done.Threads {
		result.Threads = append(result.Threads, PrunedThread{ThreadID: t.ID, Deleted: t.Deleted, BoxID: t.Box.ID, LastActivityAt: millis(t.ActiveAt)})
	}
	return result, err
}
