-- name: GetThread :one
SELECT key, id, deleted, created_at, state FROM threads WHERE key = $1;

-- name: GetThreadByID :one
SELECT key, id, deleted, created_at, state FROM threads WHERE id = $1 AND NOT deleted;

-- name: LockThread :one
-- The thread's row is always the first that a transaction locks.
SELECT key, id, deleted, created_at, state, (SELECT paused FROM installation) AS paused
FROM threads WHERE key = $1 FOR NO KEY UPDATE;

-- name: LockThreadByID :one
SELECT key, id, deleted, created_at, state, (SELECT paused FROM installation) AS paused
FROM threads WHERE threads.id = $1 AND NOT deleted FOR NO KEY UPDATE;

-- name: InsertThread :one
-- Returns no row if the id is taken, after waiting for whoever is taking it.
INSERT INTO threads (id, state) VALUES ($1, '{}') ON CONFLICT (id) WHERE NOT deleted DO NOTHING
RETURNING key, created_at, (SELECT paused FROM installation) AS paused;

-- name: UpdateThread :exec
UPDATE threads SET deleted = $2, state = $3, epoch = $4, phase = $5, slack = $6, active_at = $7, box_id = $8, box_key = $9,
    box_state = $10, box_owner = $11, queued_at = $12, run_id = $13, job_ids = $14, due_at = $15
WHERE key = $1;

-- name: GetThreadEpoch :one
SELECT epoch FROM threads WHERE key = $1 AND NOT deleted;

-- name: ListRuns :many
SELECT box_id::text AS box_id, run_id::text AS run_id FROM threads WHERE phase <> 'idle' AND run_id IS NOT NULL;

-- name: ListThreadsByBox :many
SELECT key, box_id::text AS box_id, phase FROM threads WHERE box_id = ANY (@box_ids::text[]) AND box_id IS NOT NULL;

-- name: ListOverdueJobs :many
-- The jobs that threads are waiting on, with a state of '' for one that River no longer has.
-- The planner takes a range to be narrow. With no lower bound it would expect a third of the threads, and read them all.
SELECT t.key, lane.job_id::bigint AS job_id, coalesce(j.state::text, '')::text AS state,
    coalesce(j.attempted_by[cardinality(j.attempted_by)], '')::text AS replica
FROM threads t CROSS JOIN LATERAL unnest(t.job_ids) AS lane (job_id) LEFT JOIN river_job j ON j.id = lane.job_id
WHERE t.due_at >= '-infinity' AND t.due_at <= @now::timestamptz
    AND (j.id IS NULL OR j.state::text NOT IN ('available', 'retryable', 'scheduled'));
