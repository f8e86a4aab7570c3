// Package store keeps threads in Postgres. It is the only package with SQL in it.
//
// To change the schema, add a file to migrations/ (never edit a released one), change the queries in
// store/queries/, and run `make generate`, which rewrites store/db.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

const defaultPoolSize = 16

// sessionSettings apply to every connection, unless the database's URL sets them.
var sessionSettings = map[string]string{
	"application_name": "sark",
	// A replica that freezes inside a transaction must not keep its threads locked.
	"idle_in_transaction_session_timeout": "5s",
	// Every query here has one good plan, and planning afresh costs more than running it.
	"plan_cache_mode": "force_generic_plan",
	"jit":             "off",
	// A plan made while a table was tiny would go on scanning it through a burst, until the next ANALYZE.
	"enable_seqscan": "off",
}

// A Store is a database that has been migrated.
type Store struct {
	Reader
	pool *pgxpool.Pool
	// express is for Slack's events, whose acknowledgement must not queue behind the work that they cause.
	express *pgxpool.Pool
}

// A Reader has the queries that take no lock. They work inside a Tx too.
type Reader struct {
	q *db.Queries
}

// Open connects to the database at url.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	config.MaxConnIdleTime = time.Minute
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	for name, value := range sessionSettings {
		if _, given := config.ConnConfig.RuntimeParams[name]; !given {
			config.ConnConfig.RuntimeParams[name] = value
		}
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("reach the database: %w", err)
	}
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MaxConnIdleTime = 2, 0, config.MaxConnLifetime
	express, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &Store{Reader: Reader{db.New(pool)}, pool: pool, express: express}, nil
}

// Close waits for queries to end, and disconnects.
func (s *Store) Close() {
	s.pool.Close()
	s.express.Close()
}

// Pool is for River, which runs its own SQL.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// InstallationID tells this database's boxes from any other's.
func (r Reader) InstallationID(ctx context.Context) (string, error) {
	return r.q.GetInstallationID(ctx)
}

// Errors for rows that do not exist.
var (
	ErrNoThread  = domain.Errorf(domain.NotFound, "There is no such thread.")
	ErrNoMessage = domain.Errorf(domain.NotFound, "There is no such message.")
	ErrNoFile    = domain.Errorf(domain.NotFound, "There is no such file.")
)

// orMissing names the row that a query did not find.
func orMissing(err, missing error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return missing
	}
	return err
}

// decodeAll converts the rows of a query that may have failed.
func decodeAll[Row, T any](rows []Row, err error, decode func(Row) (T, error)) ([]T, error) {
	if err != nil {
		return nil, err
	}
	all := make([]T, len(rows))
	for i, row := range rows {
		if all[i], err = decode(row); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// orNull is nil for the zero value.
func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// small narrows a count that sark's limits keep far below 2^31.
func small(n int) int32 { return int32(n) } //nolint:gosec // See above.
