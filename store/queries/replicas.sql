-- name: GetInstallationID :one
SELECT id FROM installation;

-- name: LockReplica :exec
-- Held for as long as the replica's connection lives, so that its death shows at once.
SELECT pg_advisory_lock(3, hashtext(@id::text));

-- name: BeatReplica :exec
INSERT INTO replicas (id, seen_at) VALUES ($1, now()) ON CONFLICT (id) DO UPDATE SET seen_at = now();

-- name: ListOtherReplicas :many
-- Those that have beaten lately and still hold their locks. CASE keeps the locks of the rest untried.
SELECT id FROM replicas WHERE CASE
    WHEN id <> @id::text AND seen_at > now() - make_interval(secs => @dead_after::float8)
    THEN NOT pg_try_advisory_xact_lock_shared(3, hashtext(id)) ELSE false END;

-- name: DeleteOldReplicas :exec
DELETE FROM replicas WHERE seen_at < now() - interval '1 hour';

-- name: Notify :exec
SELECT pg_notify(CASE WHEN n.river THEN current_schema() || '.river_insert' ELSE 'sark' END, n.payload)
FROM (SELECT unnest(@river::boolean[]) AS river, unnest(@payloads::text[]) AS payload) n;

-- name: ClaimBoxHome :one
-- Moves the boxes' home, unless a thread has a box in the old one or a replica may be making one there.
UPDATE installation SET box_home = CASE
    WHEN box_home = '' OR NOT @others_alive::boolean AND NOT EXISTS (SELECT FROM threads WHERE box_id IS NOT NULL AND NOT deleted)
    THEN @home::text ELSE box_home END
RETURNING box_home;
