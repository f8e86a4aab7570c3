-- name: ListSlackPosts :many
SELECT part, ts, digest, refused FROM slack_posts WHERE thread_key = $1 AND seq = $2 ORDER BY part;

-- name: UpsertSlackPost :exec
INSERT INTO slack_posts (thread_key, seq, part, ts, digest, refused) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (thread_key, seq, part) DO UPDATE SET ts = excluded.ts, digest = excluded.digest, refused = excluded.refused;

-- name: DeleteSlackPost :exec
DELETE FROM slack_posts WHERE thread_key = $1 AND seq = $2 AND part = $3;

-- name: GetSlackPostThread :one
SELECT t.key FROM slack_posts p JOIN threads t ON t.key = p.thread_key
WHERE p.ts = @ts AND t.state -> 'slack' ->> 'channel' = @channel::text LIMIT 1;

-- name: GetNextRevisedMessage :one
SELECT * FROM messages WHERE thread_key = @thread_key AND rev > @after AND rev <= @upto AND rev > seq ORDER BY rev LIMIT 1;

-- name: CountBusySlackThreads :one
SELECT count(*) FROM threads WHERE phase <> 'idle' AND slack;
