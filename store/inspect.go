package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Server is what `sark doctor` wants to know of a database.
type Server struct {
	Version, Encoding   string
	Major               int
	ReadOnly, MayCreate bool
}

// Inspect describes the database at url, which need not be migrated. It changes nothing.
func Inspect(ctx context.Context, url string) (server Server, err error) {
	s, err := Open(ctx, url)
	if _, malformed := errors.AsType[*pgconn.ParseConfigError](err); malformed {
		return server, errors.New("the address is malformed") // The library's message may quote a password.
	} else if err != nil {
		return server, err
	}
	defer s.Close()
	err = s.pool.QueryRow(ctx, `SELECT current_setting('server_version'), current_setting('server_encoding'),
		current_setting('server_version_num')::int / 10000, current_setting('transaction_read_only')::bool,
		coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)`,
	).Scan(&server.Version, &server.Encoding, &server.Major, &server.ReadOnly, &server.MayCreate)
	return server, err
}
