-- name: SetPaused :execrows
UPDATE installation SET paused = @paused WHERE paused <> @paused;

-- name: ListThreadsBehindPause :many
-- The waiting threads whose rows do not yet agree with the installation's, longest waiting first.
WITH waiting AS MATERIALIZED (SELECT key, phase, active_at FROM threads WHERE phase <> 'idle' AND phase <> 'running')
SELECT key FROM waiting WHERE (phase = 'paused') <> (SELECT paused FROM installation) ORDER BY active_at, key;
