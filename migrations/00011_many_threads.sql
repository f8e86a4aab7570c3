-- +goose Up

-- Lists and pruning read each of its four parts in order, so a rare kind of thread is found as fast as a
-- common one. The other filters are applied in the index, without a visit to the row.
DROP INDEX threads_recent;
CREATE INDEX threads_recent ON threads (deleted, slack, active_at, key) INCLUDE (id, phase);

-- Its rows add up to the number of rows in threads, which would take a scan to count. A transaction
-- takes any row that is free, or else adds one, so it waits for no other.
CREATE TABLE thread_tally (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    threads bigint NOT NULL
);

-- +goose StatementBegin
CREATE FUNCTION tally_thread() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    change bigint := TG_ARGV[0];
BEGIN
    UPDATE thread_tally SET threads = threads + change WHERE id = (SELECT id FROM thread_tally LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
        INSERT INTO thread_tally (threads) VALUES (change);
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER tally_added AFTER INSERT ON threads FOR EACH ROW EXECUTE FUNCTION tally_thread(1);
CREATE TRIGGER tally_removed AFTER DELETE ON threads FOR EACH ROW EXECUTE FUNCTION tally_thread('-1');
INSERT INTO thread_tally (threads) SELECT count(*) FROM threads;
