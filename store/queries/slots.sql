-- name: LockSlotOwner :exec
-- Makes one user's claims take turns. Lock it before ClaimSlot, so that the count there sees the last claim.
SELECT pg_advisory_xact_lock(1, hashtext(@owner::text));

-- name: ClaimSlot :one
UPDATE slots SET thread_key = @thread_key::bigint, owner = @owner::text
WHERE number = (SELECT f.number FROM slots f WHERE f.thread_key IS NULL ORDER BY f.number LIMIT 1 FOR UPDATE SKIP LOCKED)
    AND (@owner::text = '' OR (SELECT count(*) FROM slots o WHERE o.owner = @owner::text AND o.owner <> '') < @per_user::bigint)
    AND (@from_line::boolean OR (SELECT min(queued_at) FROM threads WHERE queued_at IS NOT NULL) IS NULL)
RETURNING number;

-- name: DeleteSurplusSlot :exec
-- After the cap was lowered, slots go as they come free.
DELETE FROM slots WHERE thread_key = @thread_key::bigint AND (SELECT count(*) FROM slots) > sqlc.arg(total)::bigint;

-- name: ReleaseSlot :exec
UPDATE slots SET thread_key = NULL, owner = '' WHERE thread_key = @thread_key::bigint;

-- name: LockSlotCount :exec
SELECT pg_advisory_xact_lock(2, 0);

-- name: AddSlots :exec
INSERT INTO slots (owner) SELECT '' FROM generate_series(1, sqlc.arg(total)::bigint - (SELECT count(*) FROM slots));

-- name: RemoveSlots :exec
DELETE FROM slots WHERE number IN (
    SELECT f.number FROM slots f WHERE f.thread_key IS NULL
    LIMIT greatest((SELECT count(*) FROM slots) - sqlc.arg(total)::bigint, 0) FOR UPDATE SKIP LOCKED
);

-- name: ListSlotHolders :many
SELECT t.key, s.owner, t.phase, t.box_state, t.box_key, t.active_at FROM slots s JOIN threads t ON t.key = s.thread_key
WHERE s.thread_key IS NOT NULL;

-- name: ListSlotWaiters :many
SELECT key, box_owner FROM threads WHERE queued_at IS NOT NULL ORDER BY queued_at, key;
