package store

import (
	"context"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// A Shown is one part of a message, as Slack has it.
type Shown struct {
	Part       int
	TS, Digest string
	Refused    bool
}

// Shown returns what Slack has of a message, by part.
func (r Reader) Shown(ctx context.Context, thread, seq int64) (map[int]Shown, error) {
	rows, err := r.q.ListSlackPosts(ctx, db.ListSlackPostsParams{ThreadKey: thread, Seq: seq})
	parts := make(map[int]Shown, len(rows))
	for _, row := range rows {
		parts[int(row.Part)] = Shown{Part: int(row.Part), TS: row.Ts, Digest: row.Digest, Refused: row.Refused}
	}
	return parts, err
}

// SetShown records what Slack now has of one part of a locked thread's message.
func (tx *Tx) SetShown(ctx context.Context, thread, seq int64, s Shown) error {
	return tx.q.UpsertSlackPost(ctx, db.UpsertSlackPostParams{
		ThreadKey: thread, Seq: seq, Part: small(s.Part), Ts: s.TS, Digest: s.Digest, Refused: s.Refused,
	})
}

// ClearShown records that Slack no longer has that part.
func (tx *Tx) ClearShown(ctx context.Context, thread, seq int64, part int) error {
	return tx.q.DeleteSlackPost(ctx, db.DeleteSlackPostParams{ThreadKey: thread, Seq: seq, Part: small(part)})
}

// PostThread returns the key of the thread that made a Slack post, or 0.
func (r Reader) PostThread(ctx context.Context, channel, ts string) (int64, error) {
	key, err := r.q.GetSlackPostThread(ctx, db.GetSlackPostThreadParams{Channel: channel, Ts: ts})
	return key, orMissing(err, nil)
}

// NextRevised returns the message whose change is the first in a span.
func (r Reader) NextRevised(ctx context.Context, span Span) (domain.Message, error) {
	return oneMessage(r.q.GetNextRevisedMessage(ctx, db.GetNextRevisedMessageParams{ThreadKey: span.Thread, After: span.After, Upto: span.Upto}))
}

// BusySlackThreads counts the Slack threads that have a turn under way.
func (r Reader) BusySlackThreads(ctx context.Context) (int64, error) {
	return r.q.CountBusySlackThreads(ctx)
}
