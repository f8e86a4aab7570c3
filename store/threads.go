package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

func decodeThread(row db.GetThreadRow) (*domain.Thread, error) {
	t := &domain.Thread{Key: row.Key, ID: row.ID, Deleted: row.Deleted, CreatedAt: row.CreatedAt}
	if err := json.Unmarshal(row.State, &t.State); err != nil {
		return nil, fmt.Errorf("decode thread %d: %w", row.Key, err)
	}
	return t, nil
}

func oneThread(row db.GetThreadRow, err error) (*domain.Thread, error) {
	if err != nil {
		return nil, orMissing(err, ErrNoThread)
	}
	return decodeThread(row)
}

// Thread returns a thread by its key, even one that was deleted.
func (r Reader) Thread(ctx context.Context, key int64) (*domain.Thread, error) {
	return oneThread(r.q.GetThread(ctx, key))
}

// ThreadByID returns the thread that now has this id.
func (r Reader) ThreadByID(ctx context.Context, id string) (*domain.Thread, error) {
	row, err := r.q.GetThreadByID(ctx, id)
	return oneThread(db.GetThreadRow(row), err)
}

// Epoch returns the token epoch of a thread that has not been deleted.
func (r Reader) Epoch(ctx context.Context, key int64) (int64, error) {
	epoch, err := r.q.GetThreadEpoch(ctx, key)
	return epoch, orMissing(err, ErrNoThread)
}

// Lock returns a thread by its key, and holds its row until the transaction ends.
func (tx *Tx) Lock(ctx context.Context, key int64) (*domain.Thread, error) {
	return tx.locked(tx.q.LockThread(ctx, key))
}

func (tx *Tx) locked(row db.LockThreadRow, err error) (*domain.Thread, error) {
	tx.loaded, tx.paused = row.State, row.Paused
	return oneThread(db.GetThreadRow{Key: row.Key, ID: row.ID, Deleted: row.Deleted, CreatedAt: row.CreatedAt, State: row.State}, err)
}

// LockByID is Lock for the thread that now has this id.
func (tx *Tx) LockByID(ctx context.Context, id string) (*domain.Thread, error) {
	row, err := tx.q.LockThreadByID(ctx, id)
	return tx.locked(db.LockThreadRow(row), err)
}

// Create adds a thread, which the caller must Save. It returns nil if the id is taken.
func (tx *Tx) Create(ctx context.Context, id string, state domain.State) (*domain.Thread, error) {
	tx.willWrite()
	row, err := tx.q.InsertThread(ctx, id)
	if err != nil {
		return nil, orMissing(err, nil)
	}
	tx.paused = row.Paused
	return &domain.Thread{Key: row.Key, ID: id, CreatedAt: row.CreatedAt, State: state}, nil
}

// LockOrCreate is LockByID, making the thread with this state if there is none.
func (tx *Tx) LockOrCreate(ctx context.Context, id string, state domain.State) (*domain.Thread, error) {
	for {
		if t, err := tx.LockByID(ctx, id); !errors.Is(err, ErrNoThread) {
			return t, err
		}
		if t, err := tx.Create(ctx, id, state); t != nil || err != nil {
			return t, err
		}
	}
}

// Save writes a locked thread and its Changes. It writes nothing if nothing changed.
func (tx *Tx) Save(ctx context.Context, t *domain.Thread) error {
	state, err := json.Marshal(&t.State)
	if err != nil || bytes.Equal(state, tx.loaded) {
		return err
	}
	row := db.UpdateThreadParams{
		Key: t.Key, Deleted: t.Deleted, State: state, Epoch: t.Epoch, Phase: string(t.Phase()), Slack: t.Slack != nil,
		ActiveAt: t.ActiveAt, BoxID: orNull(t.Box.ID), BoxKey: t.Box.Key, BoxState: string(t.Box.State),
		BoxOwner: t.Box.Owner, QueuedAt: orNull(t.Box.QueuedAt), JobIds: []int64{},
	}
	if t.Run != nil && t.Run.Stage == domain.StageRunning {
		row.RunID = &t.Turn.RunID
	}
	for _, lane := range t.Lanes {
		if lane.Job != 0 {
			row.JobIds = append(row.JobIds, lane.Job)
			if row.DueAt == nil || lane.Due.Before(*row.DueAt) {
				row.DueAt = &lane.Due
			}
		}
	}
	return errors.Join(tx.q.UpdateThread(ctx, row), tx.saveMessages(ctx, t), tx.saveTurns(ctx, t))
}

// A Run is one that a thread is waiting on.
type Run = db.ListRunsRow

// Runs lists them all.
func (r Reader) Runs(ctx context.Context) ([]Run, error) { return r.q.ListRuns(ctx) }

// A BoxUser is the thread that a box belongs to.
type BoxUser = db.ListThreadsByBoxRow

// BoxUsers finds the threads of those of the boxes that have one.
func (r Reader) BoxUsers(ctx context.Context, boxIDs []string) ([]BoxUser, error) {
	return r.q.ListThreadsByBox(ctx, boxIDs)
}

// An OverdueJob is one that a thread counts on, and that is running, finished or missing.
type OverdueJob = db.ListOverdueJobsRow

// OverdueJobs lists them all.
func (r Reader) OverdueJobs(ctx context.Context, now time.Time) ([]OverdueJob, error) {
	return r.q.ListOverdueJobs(ctx, now)
}
