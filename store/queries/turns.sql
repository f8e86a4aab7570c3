-- name: UpsertTurn :exec
INSERT INTO turns (thread_key, number, rev, ended_at, turn) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (thread_key, number) DO UPDATE SET rev = excluded.rev, ended_at = excluded.ended_at, turn = excluded.turn;

-- name: ListTurns :many
SELECT turn FROM turns WHERE thread_key = $1 AND number > @after ORDER BY number LIMIT @row_limit;

-- name: ListChangedTurns :many
-- Only a thread's newest turn changes, so revs rise with numbers, and the search stops at the first old one.
SELECT turn FROM turns t WHERE t.thread_key = @thread_key AND t.rev <= @upto AND t.number > coalesce((
    SELECT o.number FROM turns o WHERE o.thread_key = @thread_key AND o.rev <= @after ORDER BY o.number DESC LIMIT 1
), 0) ORDER BY t.number LIMIT @row_limit;
