-- name: InsertSlackEvents :exec
-- Repeats are left out before the insert, which would wait for whoever is working on the original.
INSERT INTO slack_events (key, queue, ts, urgent, payload, due_at, received_at)
SELECT n.key, n.queue, n.ts, n.urgent, n.payload, n.due_at, @now::timestamptz FROM (
    SELECT unnest(@keys::text[]) AS key, unnest(@queues::text[]) AS queue, unnest(@ts::text[]) AS ts, unnest(@urgent::boolean[]) AS urgent,
        unnest(@payloads::bytea[]) AS payload, unnest(@due_at::timestamptz[]) AS due_at
) n WHERE (SELECT e.id FROM slack_events e WHERE e.key = n.key) IS NULL
ON CONFLICT (key) DO NOTHING;

-- name: ForgetSlackEvents :exec
DELETE FROM slack_events WHERE key = ANY (@keys::text[]) AND payload IS NULL AND received_at < @before::timestamptz;

-- name: ClaimSlackEvents :many
-- Takes events that are next in their queues, and that neither a live replica nor a worker of ours has.
UPDATE slack_events SET replica = @replica::text, attempts = attempts + 1 WHERE id = ANY (ARRAY(
    SELECT e.id FROM slack_events e
    WHERE e.payload IS NOT NULL AND e.due_at <= @now::timestamptz AND e.id <> ALL (@working::bigint[])
        AND (e.replica IN ('', @replica::text) OR NOT EXISTS (
            SELECT FROM replicas r WHERE r.id = e.replica AND r.seen_at > now() - make_interval(secs => @dead_after::float8)
                AND NOT pg_try_advisory_xact_lock_shared(3, hashtext(e.replica))
        ))
        AND (e.urgent OR NOT @only_urgent::boolean AND e.id = (
            SELECT f.id FROM slack_events f WHERE f.payload IS NOT NULL AND f.queue = e.queue ORDER BY f.ts, f.id LIMIT 1
        ))
    ORDER BY e.urgent DESC, e.id LIMIT @row_limit FOR UPDATE SKIP LOCKED
)) RETURNING id, key, queue, ts, payload, attempts, received_at;

-- name: FinishSlackEvent :one
-- Reports whether a stop overtook the event. Inside a thread's transaction, it makes a later stop wait for the commit.
UPDATE slack_events e SET payload = NULL WHERE e.id = $1
RETURNING (e.stopped OR EXISTS (SELECT FROM slack_events s WHERE s.stopped AND s.queue = e.queue AND s.ts > e.ts))::boolean;

-- name: DeferSlackEvent :exec
UPDATE slack_events SET replica = '', due_at = $2 WHERE id = $1;

-- name: StopSlackEvents :execrows
-- Moves a stop into its thread's queue, and marks it and what it overtook there. A ts in whole seconds
-- overtakes those events of its own second that came before it.
UPDATE slack_events SET stopped = true, queue = @queue::text
WHERE id = @id OR payload IS NOT NULL AND queue = @queue::text AND (ts < @ts::text OR id < @id AND starts_with(ts, @ts::text || '.'));

-- name: GetSlackEventQueue :one
SELECT queue FROM slack_events WHERE key = ANY (@keys::text[]) LIMIT 1;

-- name: GetLastSlackEventTime :one
SELECT received_at FROM slack_events ORDER BY received_at DESC LIMIT 1;

-- name: DeleteOldSlackEvents :execrows
DELETE FROM slack_events WHERE id = ANY (ARRAY(SELECT o.id FROM slack_events o WHERE o.received_at < @before::timestamptz LIMIT 5000));
