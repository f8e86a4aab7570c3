package store

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// commonPrefix is how many threads must share a prefix before it is quicker to look for them among the
// newest than to read them all and sort them.
const commonPrefix = 500

// A ThreadFilter selects a page of threads, most recently active first.
type ThreadFilter struct {
	// Phase, Prefix (of the id) and Slack each narrow the list if set.
	Phase  domain.Phase
	Prefix string
	Slack  *bool
	// BeforeAt and BeforeKey are the ActiveAt and Key of the last page's last thread, if any.
	BeforeAt  time.Time
	BeforeKey int64
	Limit     int
}

// Threads lists the threads that have not been deleted.
func (r Reader) Threads(ctx context.Context, f ThreadFilter) ([]*domain.Thread, error) {
	slack := []bool{false, true}
	if f.Slack != nil {
		slack = []bool{*f.Slack}
	}
	if f.BeforeAt.IsZero() {
		f.BeforeAt = time.Now().AddDate(100, 0, 0)
	}
	if f.Prefix != "" {
		// No id is long enough to start with the prefix and sort after last.
		last := f.Prefix + strings.Repeat(string(utf8.MaxRune), domain.MaxThreadIDBytes/utf8.UTFMax)
		n, err := r.q.CountThreadsInRange(ctx, db.CountThreadsInRangeParams{First: f.Prefix, Last: last, RowLimit: commonPrefix})
		if err != nil {
			return nil, err
		}
		if n < commonPrefix {
			rows, err := r.q.ListThreadsInRange(ctx, db.ListThreadsInRangeParams{
				BeforeAt: f.BeforeAt, BeforeKey: f.BeforeKey, Phase: string(f.Phase), First: f.Prefix, Last: last, Slack: slack, RowLimit: small(f.Limit),
			})
			return decodeAll(rows, err, func(row db.ListThreadsInRangeRow) (*domain.Thread, error) { return decodeThread(db.GetThreadRow(row)) })
		}
	}
	if f.Phase == "" || f.Phase == domain.Idle {
		rows, err := r.q.ListThreads(ctx, db.ListThreadsParams{
			BeforeAt: f.BeforeAt, BeforeKey: f.BeforeKey, Phase: string(f.Phase), Prefix: f.Prefix, Slack: slack, RowLimit: small(f.Limit),
		})
		return decodeAll(rows, err, func(row db.ListThreadsRow) (*domain.Thread, error) { return decodeThread(db.GetThreadRow(row)) })
	}
	rows, err := r.q.ListBusyThreads(ctx, db.ListBusyThreadsParams{
		BeforeAt: f.BeforeAt, BeforeKey: f.BeforeKey, Phase: string(f.Phase), Prefix: f.Prefix, Slack: slack, RowLimit: small(f.Limit),
	})
	return decodeAll(rows, err, func(row db.ListBusyThreadsRow) (*domain.Thread, error) { return decodeThread(db.GetThreadRow(row)) })
}
