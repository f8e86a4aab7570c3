-- name: ListExcerpts :many
-- Newest first, of every kind, each cut to text_limit characters.
SELECT thread_key, seq, rev, kind, turn, left(text, @text_limit::integer)::text AS text, key, dropped, detail, created_at FROM messages
WHERE thread_key = @thread_key AND seq <= @upto ORDER BY seq DESC LIMIT @row_limit;

-- name: ListOpenings :many
SELECT t.key::bigint AS key, opening.text::text AS text FROM unnest(@keys::bigint[]) AS t (key) CROSS JOIN LATERAL (
    SELECT left(m.text, 1000) AS text FROM messages m WHERE m.thread_key = t.key AND m.kind = 'user' ORDER BY m.seq LIMIT 1
) opening;
