-- name: OpenCharge :exec
INSERT INTO open_charges (id, charge) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: ListOpenCharges :many
SELECT charge FROM open_charges;

-- name: CloseCharge :exec
-- Only the statement that removes the open charge adds to the sums, so it may be repeated.
WITH closed AS (DELETE FROM open_charges WHERE id = @id RETURNING id)
INSERT INTO spend AS s (day, user_id, channel, turns, calls, unpriced, estimated, input, output, cache_read, cache_write, cost)
SELECT @day, @user_id, @channel, @turns, @calls, @unpriced, @estimated, @input, @output, @cache_read, @cache_write, @cost FROM closed
ON CONFLICT (day, user_id, channel) DO UPDATE SET
    turns = s.turns + excluded.turns, calls = s.calls + excluded.calls, unpriced = s.unpriced + excluded.unpriced,
    estimated = s.estimated + excluded.estimated, input = s.input + excluded.input, output = s.output + excluded.output,
    cache_read = s.cache_read + excluded.cache_read, cache_write = s.cache_write + excluded.cache_write, cost = s.cost + excluded.cost;

-- name: GetSpent :one
SELECT coalesce(sum(cost) FILTER (WHERE user_id = @user_id), 0)::bigint AS by_user,
       coalesce(sum(cost) FILTER (WHERE channel = @channel), 0)::bigint AS by_channel
FROM spend WHERE day = @day;

-- name: SumSpend :many
SELECT (CASE WHEN @by_day::boolean THEN day ELSE '0001-01-01' END)::date AS on_day,
       (CASE WHEN @by_user::boolean THEN user_id ELSE '' END)::text AS of_user,
       (CASE WHEN @by_channel::boolean THEN channel ELSE '' END)::text AS in_channel,
       sum(turns)::bigint AS turns, sum(calls)::bigint AS calls, sum(unpriced)::bigint AS unpriced, sum(estimated)::bigint AS estimated,
       sum(input)::bigint AS input, sum(output)::bigint AS output, sum(cache_read)::bigint AS cache_read,
       sum(cache_write)::bigint AS cache_write, sum(cost)::bigint AS cost
FROM spend WHERE day BETWEEN @first_day AND @last_day AND calls > 0
GROUP BY 1, 2, 3 ORDER BY 1, 12 DESC, 2, 3 LIMIT @row_limit;
