package store

import (
	"context"
	"slices"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// Excerpts returns the last messages up to a Seq, oldest first, each cut to chars characters.
func (r Reader) Excerpts(ctx context.Context, thread, upto int64, limit, chars int) ([]domain.Message, error) {
	rows, err := r.q.ListExcerpts(ctx, db.ListExcerptsParams{ThreadKey: thread, Upto: upto, RowLimit: small(limit), TextLimit: small(chars)})
	slices.Reverse(rows)
	return decodeAll(rows, err, func(row db.ListExcerptsRow) (domain.Message, error) { return decodeMessage(db.Message(row)) })
}

// Openings returns the start of each thread's first request, by the thread's Key.
func (r Reader) Openings(ctx context.Context, threads []int64) (map[int64]string, error) {
	rows, err := r.q.ListOpenings(ctx, threads)
	openings := make(map[int64]string, len(rows))
	for _, row := range rows {
		openings[row.Key] = row.Text
	}
	return openings, err
}
