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
	held := p.held.Len()
	p.held.Queue(sql, args...)
	results := p.send(ctx)
	for range held {
		_, _ = results.Exec() // The batch keeps its first error, and Query returns it.
	}
	rows, err := results.Query() //nolint:sqlclosecheck // The caller closes them.
	if err != nil {
		_ = results.Close()
		return nil, err
	}
	return batchRows{rows, results}, nil
}

// batchRows are the last result of a batch, and closing them frees its connection.
type batchRows struct {
	pgx.Rows
	batch pgx.BatchResults
}

func (r batchRows) Close() {
	r.Rows.Close()
	_ = r.batch.Close() // Rows.Err has any error of the query's, and a broken connection fails the next call.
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
	return p.send(ctx).Close()
}

func (p *pipeline) send(ctx context.Context) pgx.BatchResults {
	batch := p.held
	p.held = pgx.Batch{}
	return p.conn.SendBatch(ctx, &batch)
}

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }
