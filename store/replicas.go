package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sark/sark/store/db"
)

// A Session is a replica's own connection. It holds the lock that shows the replica to be alive, carries
// its heartbeat, and hears the others' signals. It is for one goroutine.
type Session struct {
	Reader
	conn *pgx.Conn
	id   string
}

// Join opens a session for the replica with this id.
func (s *Store) Join(ctx context.Context, id string) (*Session, error) {
	config := s.pool.Config().ConnConfig
	// A heartbeat that a crash loses does no harm.
	config.RuntimeParams["synchronous_commit"] = "off"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	session := &Session{Reader: Reader{db.New(conn)}, conn: conn, id: id}
	_, err = conn.Exec(ctx, "LISTEN sark")
	if err = errors.Join(err, session.q.LockReplica(ctx, id), session.q.DeleteOldReplicas(ctx)); err != nil {
		session.Close(ctx)
		return nil, err
	}
	return session, nil
}

// Beat renews the replica's lease.
func (s *Session) Beat(ctx context.Context) error { return s.q.BeatReplica(ctx, s.id) }

// Hear passes on signals from replicas for the given time. It returns at once if the connection breaks.
func (s *Session) Hear(ctx context.Context, d time.Duration, heard func(signal string)) error {
	wait, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	for {
		n, err := s.conn.WaitForNotification(wait)
		switch {
		case err == nil:
			heard(n.Payload)
		case ctx.Err() == nil && wait.Err() != nil && !s.conn.IsClosed():
			return nil
		default:
			return err
		}
	}
}

// Close ends the session, which tells the others that the replica has gone.
func (s *Session) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx)
}

// OtherReplicas lists the replicas besides self that have a session, and have beaten within deadAfter.
func (r Reader) OtherReplicas(ctx context.Context, self string, deadAfter time.Duration) ([]string, error) {
	return r.q.ListOtherReplicas(ctx, db.ListOtherReplicasParams{ID: self, DeadAfter: deadAfter.Seconds()})
}

// Notify sends signals to every session, and has River fetch from these queues now. River would only do
// that from inside the inserting transaction, where a NOTIFY makes all commits take turns.
func (s *Store) Notify(ctx context.Context, signals, queues []string) error {
	params := db.NotifyParams{Payloads: signals, River: make([]bool, len(signals))}
	for _, queue := range queues {
		params.Payloads, params.River = append(params.Payloads, `{"queue":"`+queue+`"}`), append(params.River, true)
	}
	return s.q.Notify(ctx, params)
}

// DropConnections discards the pool's connections, after the server was found to have restarted.
func (s *Store) DropConnections() {
	s.pool.Reset()
	s.express.Reset()
}

// ClaimBoxHome records where this installation keeps its boxes, unless that would part threads from
// theirs. It returns the home that stands.
func (s *Store) ClaimBoxHome(ctx context.Context, home string, othersAlive bool) (string, error) {
	return s.q.ClaimBoxHome(ctx, db.ClaimBoxHomeParams{Home: home, OthersAlive: othersAlive})
}
