-- name: LockOldThreads :many
-- A row that someone holds is in use, and is passed over.
SELECT key, id, deleted, created_at, state FROM threads
WHERE key > @after::bigint AND active_at < @cutoff::timestamptz
ORDER BY key LIMIT @row_limit FOR UPDATE SKIP LOCKED;

-- name: DeleteThreads :exec
WITH gone AS (DELETE FROM threads WHERE key = ANY (@keys::bigint[]) RETURNING box_id)
INSERT INTO pruned_boxes (id) SELECT box_id FROM gone WHERE box_id IS NOT NULL ON CONFLICT DO NOTHING;

-- name: ListPrunedBoxes :many
SELECT id FROM pruned_boxes WHERE id > @after::text ORDER BY id LIMIT @row_limit;

-- name: DeletePrunedBoxes :exec
DELETE FROM pruned_boxes WHERE id = ANY (@ids::text[]);
