-- name: InsertSignIn :exec
WITH expired AS (DELETE FROM sign_ins WHERE expires_at < now())
INSERT INTO sign_ins (digest, expires_at) VALUES ($1, $2);

-- name: HasSignIn :one
SELECT EXISTS (SELECT FROM sign_ins WHERE digest = $1 AND expires_at > now());

-- name: DeleteSignIn :exec
DELETE FROM sign_ins WHERE digest = $1;
