package store

import (
	"context"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// LockOldThreads locks threads that were last active before the cutoff, deleted ones included. They come
// oldest first, after the one with this ActiveAt and Key.
func (tx *Tx) LockOldThreads(ctx context.Context, cutoff, afterAt time.Time, afterKey int64, limit int) ([]*domain.Thread, error) {
	rows, err := tx.q.LockOldThreads(ctx, db.LockOldThreadsParams{Cutoff: cutoff, AfterAt: afterAt, AfterKey: afterKey, RowLimit: small(limit)})
	return decodeAll(rows, err, func(row db.LockOldThreadsRow) (*domain.Thread, error) { return decodeThread(db.GetThreadRow(row)) })
}

// DeleteThreads deletes locked threads with all their rows, and adds their boxes to PrunedBoxes.
func (tx *Tx) DeleteThreads(ctx context.Context, keys []int64) error {
	return tx.q.DeleteThreads(ctx, keys)
}

// AddPrunedBoxes adds boxes that no thread has to PrunedBoxes.
func (s *Store) AddPrunedBoxes(ctx context.Context, ids []string) error {
	return s.q.InsertPrunedBoxes(ctx, ids)
}

// PrunedBoxes lists the first boxes after an id that are still to be destroyed.
func (r Reader) PrunedBoxes(ctx context.Context, after string, limit int) ([]string, error) {
	return r.q.ListPrunedBoxes(ctx, db.ListPrunedBoxesParams{After: after, RowLimit: small(limit)})
}

// ForgetPrunedBoxes takes boxes off that list.
func (s *Store) ForgetPrunedBoxes(ctx context.Context, ids []string) error {
	return s.q.DeletePrunedBoxes(ctx, ids)
}
