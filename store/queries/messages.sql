-- name: InsertMessage :exec
INSERT INTO messages (thread_key, seq, rev, kind, turn, text, key, detail, created_at) VALUES ($1, $2, $2, $3, $4, $5, $6, $7, $8);

-- name: UpdateMessage :exec
UPDATE messages SET rev = $3, turn = $4, text = $5, dropped = $6, detail = $7 WHERE thread_key = $1 AND seq = $2;

-- name: GetMessage :one
SELECT * FROM messages WHERE thread_key = $1 AND seq = $2;

-- name: GetMessageByKey :one
SELECT * FROM messages WHERE thread_key = $1 AND key = @key::text AND key IS NOT NULL;

-- name: ListMessages :many
-- A page ends at row_limit messages, or with the one that takes it past byte_limit.
SELECT m.* FROM messages m JOIN (
    SELECT seq, sum(size) OVER (ORDER BY seq) - size AS before FROM (
        SELECT seq, octet_length(text) AS size FROM messages p
        WHERE p.thread_key = @thread_key AND p.seq > @after AND p.kind = ANY (@kinds::text[]) ORDER BY p.seq LIMIT @row_limit
    ) sized
) page USING (seq)
WHERE m.thread_key = @thread_key AND page.before < @byte_limit::bigint ORDER BY m.seq;

-- name: ListNewestMessages :many
-- Newest first, each cut to text_limit characters.
SELECT thread_key, seq, rev, kind, turn, left(text, @text_limit::integer)::text AS text, key, dropped, detail, created_at FROM messages
WHERE thread_key = @thread_key AND seq > @after AND seq <= @upto AND kind = ANY (@kinds::text[]) AND NOT dropped
ORDER BY seq DESC LIMIT @row_limit;

-- name: ListChangedMessages :many
-- What was added or revised after a rev, in the order of those changes.
(SELECT * FROM messages a WHERE a.thread_key = @thread_key AND a.seq > @after AND a.seq <= @upto AND a.rev = a.seq ORDER BY a.seq LIMIT @row_limit)
UNION ALL
(SELECT * FROM messages r WHERE r.thread_key = @thread_key AND r.rev > @after AND r.rev <= @upto AND r.rev > r.seq ORDER BY r.rev LIMIT @row_limit)
ORDER BY rev LIMIT @row_limit;

-- name: ListAskedMessages :many
-- What people said in a range of the transcript: every user message, and the newest of the context.
(SELECT * FROM messages u WHERE u.thread_key = @thread_key AND u.seq > @after AND u.seq <= @upto AND u.kind = 'user')
UNION ALL
(SELECT * FROM messages c WHERE c.thread_key = @thread_key AND c.seq > @after AND c.seq <= @upto AND c.kind = 'context' ORDER BY c.seq DESC LIMIT @row_limit)
ORDER BY seq;

-- name: InsertFile :exec
INSERT INTO files (thread_key, seq, content) VALUES ($1, $2, $3);

-- name: GetFile :one
SELECT content FROM files WHERE thread_key = $1 AND seq = $2;
