package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sark/sark/store/db"
)

// txTimeout bounds a transaction, so that a database that hangs holds up no caller for good.
const txTimeout = 30 * time.Second

// A Tx is a transaction. Lock a thread before any other row, and never call out of sark inside one.
type Tx struct {
	Reader
	pipe pipeline
	// loaded is the stored state of the thread that was locked last.
	loaded []byte
	paused bool
}

// InTx runs fn in a transaction, and commits it if fn returns nil.
func (s *Store) InTx(ctx context.Context, fn func(context.Context, *Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, txTimeout)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // This closes a connection that is still in a transaction.

	tx := &Tx{pipe: pipeline{conn: conn.Conn()}}
	tx.q = db.New(&tx.pipe)
	tx.pipe.held.Queue("BEGIN")
	if err = fn(ctx, tx); err == nil && tx.pipe.wrote {
		tx.pipe.held.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
			if tag.String() == "ROLLBACK" {
				return pgx.ErrTxCommitRollback
			}
			return nil
		})
		err = tx.pipe.flush(ctx)
	}
	// A transaction that only locked a row ends this way too, as a rollback waits for no disk.
	if conn.Conn().PgConn().TxStatus() != 'I' {
		_, _ = conn.Exec(ctx, "ROLLBACK")
	}
	return err
}

// willWrite must precede a write that returns a row, which the pipeline would take for a read.
func (tx *Tx) willWrite() { tx.pipe.wrote = true }

// River returns this same transaction in the form that River takes, for inserting and deleting jobs.
func (tx *Tx) River() pgx.Tx {
	tx.willWrite()
	return riverTx{pipeline: &tx.pipe}
}

// A riverTx sends River's queries through the pipeline. River calls none of pgx.Tx's other methods.
type riverTx struct {
	*pipeline
	unused
}

func (r riverTx) Conn() *pgx.Conn { return r.conn }

// unused puts pgx.Tx's methods a level below the pipeline's, which therefore take precedence.
type unused struct{ pgx.Tx }
