-- name: LockOldThreads :many
-- A row that someone holds is in use, and is passed over. So is a thread with a Slack event still to be
-- heard: an event's queue is its thread's id, less the team.
SELECT o.key, o.id, o.deleted, o.created_at, o.state
FROM unnest(ARRAY[false, true]) AS d (deleted) CROSS JOIN unnest(ARRAY[false, true]) AS s (slack) CROSS JOIN LATERAL (
    SELECT t.key, t.id, t.deleted, t.created_at, t.state, t.active_at FROM threads t
    WHERE t.deleted = d.deleted AND t.slack = s.slack
        AND (t.active_at, t.key) > (@after_at::timestamptz, @after_key::bigint) AND t.active_at < @cutoff::timestamptz
        AND substr(t.id, strpos(t.id, ':') + 1) NOT IN (SELECT e.queue FROM slack_events e WHERE e.payload IS NOT NULL)
    ORDER BY t.active_at, t.key LIMIT @row_limit FOR UPDATE SKIP LOCKED
) o ORDER BY o.active_at, o.key LIMIT @row_limit;

-- name: DeleteThreads :exec
WITH gone AS (DELETE FROM threads WHERE key = ANY (@keys::bigint[]) RETURNING box_id)
INSERT INTO pruned_boxes (id) SELECT box_id FROM gone WHERE box_id IS NOT NULL ON CONFLICT DO NOTHING;

-- name: InsertPrunedBoxes :exec
INSERT INTO pruned_boxes (id) SELECT unnest(@ids::text[]) ON CONFLICT DO NOTHING;

-- name: ListPrunedBoxes :many
SELECT id FROM pruned_boxes WHERE id > @after::text ORDER BY id LIMIT @row_limit;

-- name: DeletePrunedBoxes :exec
DELETE FROM pruned_boxes WHERE id = ANY (@ids::text[]);
