-- name: CountBusyThreads :many
SELECT phase, count(*) AS threads FROM threads WHERE phase <> 'idle' AND NOT deleted GROUP BY phase;

-- name: GetTotals :one
-- Few events are unheard, so they are found first: the index on their age would visit all the others.
-- One with no ts is a read for catching up, which waits on purpose.
WITH unheard AS MATERIALIZED (SELECT received_at FROM slack_events WHERE payload IS NOT NULL AND ts <> '')
SELECT paused,
    (SELECT count(*) FROM slots WHERE thread_key IS NOT NULL) AS active_boxes,
    (SELECT count(*) FROM pruned_boxes) AS pruned_boxes,
    coalesce(extract(epoch FROM now() - (SELECT min(queued_at) FROM threads WHERE queued_at IS NOT NULL)), 0)::float8 AS slot_wait,
    coalesce(extract(epoch FROM now() - (SELECT min(received_at) FROM unheard)), 0)::float8 AS slack_wait
FROM installation;

-- name: ListQueueAges :many
SELECT j.queue, extract(epoch FROM now() - min(j.scheduled_at))::float8 AS seconds
FROM river_job j WHERE j.state = 'available' AND j.scheduled_at <= now() GROUP BY j.queue;
