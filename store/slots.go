package store

import (
	"context"
	"errors"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// ClaimSlot takes a slot for a locked thread, if the caps allow. A thread that does not come from the
// line gets none while anyone is in it.
func (tx *Tx) ClaimSlot(ctx context.Context, thread int64, owner string, caps domain.Caps, fromLine bool) (bool, error) {
	tx.willWrite()
	if owner != "" {
		if err := tx.q.LockSlotOwner(ctx, owner); err != nil {
			return false, err
		}
	}
	_, err := tx.q.ClaimSlot(ctx, db.ClaimSlotParams{ThreadKey: thread, Owner: owner, PerUser: int64(caps.PerUser), FromLine: fromLine})
	return err == nil, orMissing(err, nil)
}

// ReleaseSlot gives a locked thread's slot back.
func (tx *Tx) ReleaseSlot(ctx context.Context, thread int64, caps domain.Caps) error {
	return errors.Join(
		tx.q.DeleteSurplusSlot(ctx, db.DeleteSurplusSlotParams{ThreadKey: thread, Total: int64(caps.Total)}),
		tx.q.ReleaseSlot(ctx, thread),
	)
}

// ResizeSlots brings the number of slots as near to the cap as it can without taking one that is held.
func (s *Store) ResizeSlots(ctx context.Context, caps domain.Caps) error {
	return s.InTx(ctx, func(ctx context.Context, tx *Tx) error {
		total := int64(caps.Total)
		return errors.Join(tx.q.LockSlotCount(ctx), tx.q.AddSlots(ctx, total), tx.q.RemoveSlots(ctx, total))
	})
}

// SlotHolders lists the threads whose boxes count against the caps.
func (r Reader) SlotHolders(ctx context.Context) ([]domain.Holder, error) {
	rows, err := r.q.ListSlotHolders(ctx)
	return decodeAll(rows, err, func(row db.ListSlotHoldersRow) (domain.Holder, error) {
		h := domain.Holder{Key: row.Key, Owner: row.Owner, BoxKey: row.BoxKey, Leaving: row.BoxState == string(domain.BoxArchiving)}
		if row.Phase == string(domain.Idle) && row.BoxState == string(domain.BoxUp) {
			h.IdleSince = row.ActiveAt
		}
		return h, nil
	})
}

// SlotWaiters lists the threads in line for a slot, oldest first.
func (r Reader) SlotWaiters(ctx context.Context) ([]domain.Waiter, error) {
	rows, err := r.q.ListSlotWaiters(ctx)
	return decodeAll(rows, err, func(row db.ListSlotWaitersRow) (domain.Waiter, error) {
		return domain.Waiter{Key: row.Key, Owner: row.BoxOwner}, nil
	})
}
