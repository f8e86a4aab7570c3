package store

import "context"

// SetPaused pauses or resumes the installation, and reports whether that changed anything.
func (s *Store) SetPaused(ctx context.Context, paused bool) (bool, error) {
	changed, err := s.q.SetPaused(ctx, paused)
	return changed > 0, err
}

// Paused reports whether the installation was paused when the transaction locked or created its thread.
// Those queries bring the answer along, so it costs none of its own.
func (tx *Tx) Paused() bool { return tx.paused }

// ThreadsBehindPause lists the waiting threads that have not noticed a pause, or its end.
func (r Reader) ThreadsBehindPause(ctx context.Context) ([]int64, error) {
	return r.q.ListThreadsBehindPause(ctx)
}
