package store

import (
	"context"
	"encoding/json"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

func decodeTurn(raw []byte) (turn domain.Turn, err error) {
	err = json.Unmarshal(raw, &turn)
	return turn, err
}

func (tx *Tx) saveTurns(ctx context.Context, t *domain.Thread) error {
	for _, turn := range t.Changes.Turns {
		raw, err := json.Marshal(turn)
		if err == nil {
			err = tx.q.UpsertTurn(ctx, db.UpsertTurnParams{
				ThreadKey: t.Key, Number: small(turn.Number), Rev: turn.Rev, EndedAt: orNull(turn.EndedAt), Turn: raw,
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Turns returns a thread's first turns after the one with this number.
func (r Reader) Turns(ctx context.Context, thread int64, after, limit int) ([]domain.Turn, error) {
	rows, err := r.q.ListTurns(ctx, db.ListTurnsParams{ThreadKey: thread, After: small(after), RowLimit: small(limit)})
	return decodeAll(rows, err, decodeTurn)
}

// ChangedTurns returns the first turns whose Rev is in a span, in that order.
func (r Reader) ChangedTurns(ctx context.Context, span Span, limit int) ([]domain.Turn, error) {
	rows, err := r.q.ListChangedTurns(ctx, db.ListChangedTurnsParams{
		ThreadKey: span.Thread, After: span.After, Upto: span.Upto, RowLimit: small(limit),
	})
	return decodeAll(rows, err, decodeTurn)
}
