-- name: ListThreads :many
-- Walks back in time until it has a page.
SELECT key, id, deleted, created_at, state FROM threads WHERE key = ANY (ARRAY(
    SELECT page.key FROM unnest(@slack::boolean[]) AS s (slack) CROSS JOIN LATERAL (
        SELECT t.key, t.active_at FROM threads t
        WHERE t.deleted = false AND t.slack = s.slack AND (t.active_at, t.key) < (@before_at::timestamptz, @before_key::bigint)
            AND (@phase::text = '' OR t.phase = @phase::text) AND starts_with(t.id, @prefix::text)
        ORDER BY t.active_at DESC, t.key DESC LIMIT @row_limit
    ) page ORDER BY page.active_at DESC, page.key DESC LIMIT @row_limit
)) ORDER BY active_at DESC, key DESC;

-- name: ListBusyThreads :many
-- The same for a phase other than idle. Few threads are in one, so they are found first and sorted after.
WITH busy AS MATERIALIZED (SELECT key, id, deleted, created_at, state, active_at, slack FROM threads WHERE phase <> 'idle' AND phase = @phase::text)
SELECT key, id, deleted, created_at, state FROM busy
WHERE NOT deleted AND (active_at, key) < (@before_at::timestamptz, @before_key::bigint)
    AND starts_with(id, @prefix::text) AND slack = ANY (@slack::boolean[])
ORDER BY active_at DESC, key DESC LIMIT @row_limit;

-- name: ListThreadsInRange :many
-- And for a range of ids that has few threads.
WITH named AS MATERIALIZED (
    SELECT key, id, deleted, created_at, state, active_at, slack, phase FROM threads WHERE NOT deleted AND id >= @first::text AND id <= @last::text
)
SELECT key, id, deleted, created_at, state FROM named
WHERE (active_at, key) < (@before_at::timestamptz, @before_key::bigint)
    AND (@phase::text = '' OR phase = @phase::text) AND slack = ANY (@slack::boolean[])
ORDER BY active_at DESC, key DESC LIMIT @row_limit;

-- name: CountThreadsInRange :one
-- Stops at row_limit.
SELECT count(*) FROM (SELECT 1 FROM threads WHERE NOT deleted AND id >= @first::text AND id <= @last::text ORDER BY id LIMIT @row_limit) named;
