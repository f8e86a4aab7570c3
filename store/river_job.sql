-- River migrates its own tables. This tells sqlc about the columns that sark reads, and is never run.
CREATE TABLE river_job (
    id           bigint PRIMARY KEY,
    state        text NOT NULL,
    queue        text NOT NULL,
    scheduled_at timestamptz NOT NULL,
    attempted_by text[]
);
