package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A pipeline holds back statements that return nothing, and sends them with the next that does. A
// transaction that locks a row and writes several then costs two round trips, BEGIN and COMMIT included.
// The price is that a write's error comes from a later call.
type pipeline struct {
	conn  *pgx.Conn
	held  pgx.Batch
	wrote bool
}

func (p *pipeline) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	p.held.Queue(sql, args...)
	p.wrote = true
	return pgconn.CommandTag{}, nil
}

func (p *pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := p.flush(ctx); err != nil {
		return nil, err
	}
	return p.conn.Query(ctx, sql, args...) //nolint:sqlclosecheck // The caller closes them.
}

func (p *pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(dest ...any) error {
		var scanErr error
		p.held.Queue(sql, args...).QueryRow(func(row pgx.Row) error {
			scanErr = row.Scan(dest...)
			return nil // To pgx, a failed batch means stale statements, and finding no row is no such failure.
		})
		if err := p.flush(ctx); err != nil {
			return err
		}
		return scanErr
	})
}

func (p *pipeline) flush(ctx context.Context) error {
	if p.held.Len() == 0 {
		return nil
	}
	batch := p.held
	p.held = pgx.Batch{}
	return p.conn.SendBatch(ctx, &batch).Close()
}

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }
