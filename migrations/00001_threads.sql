-- +goose Up

-- One row, which tells this installation's boxes from any other's on the same account.
CREATE TABLE installation (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    id        text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
    -- Where the threads' boxes are: a sandbox service, or one data folder.
    box_home  text NOT NULL DEFAULT '',
    -- Holds back all new turns.
    paused    boolean NOT NULL DEFAULT false
);
INSERT INTO installation DEFAULT VALUES;

CREATE TABLE replicas (
    id      text PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

CREATE TABLE threads (
    key        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         text COLLATE "C" NOT NULL,
    deleted    boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- domain.State. It is json and not jsonb because it is only ever read and written whole.
    state      json NOT NULL,

    -- Copies of the parts of state that queries look for. store.Tx writes them with it.
    epoch      bigint NOT NULL DEFAULT 0,
    phase      text NOT NULL DEFAULT 'idle',
    slack      boolean NOT NULL DEFAULT false,
    active_at  timestamptz NOT NULL DEFAULT now(),
    box_id     text COLLATE "C",
    box_key    text NOT NULL DEFAULT '',
    box_state  text NOT NULL DEFAULT '',
    box_owner  text NOT NULL DEFAULT '',
    queued_at  timestamptz,
    run_id     text,
    job_ids    bigint[] NOT NULL DEFAULT '{}',
    due_at     timestamptz
) WITH (fillfactor = 70, toast_tuple_target = 4000);
CREATE UNIQUE INDEX threads_id ON threads (id) WHERE NOT deleted;
-- Lists and pruning read each of its four parts in order, so a rare kind of thread is found as fast as a
-- common one. The other filters are applied in the index, without a visit to the row.
CREATE INDEX threads_recent ON threads (deleted, slack, active_at, key) INCLUDE (id, phase);
CREATE INDEX threads_box ON threads (box_id) WHERE box_id IS NOT NULL;
CREATE INDEX threads_queued ON threads (queued_at) WHERE queued_at IS NOT NULL;
CREATE INDEX threads_busy ON threads (key) WHERE phase <> 'idle';
CREATE INDEX threads_due ON threads (due_at) WHERE due_at IS NOT NULL;

-- One row for each box that may be active. Claiming a free row needs no lock on the others.
CREATE TABLE slots (
    number     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thread_key bigint UNIQUE REFERENCES threads ON DELETE SET NULL,
    owner      text NOT NULL DEFAULT ''
);
CREATE INDEX slots_free ON slots (number) WHERE thread_key IS NULL;
CREATE INDEX slots_owner ON slots (owner) WHERE owner <> '';

CREATE TABLE turns (
    thread_key bigint NOT NULL REFERENCES threads ON DELETE CASCADE,
    number     integer NOT NULL,
    rev        bigint NOT NULL,
    ended_at   timestamptz,
    -- domain.Turn.
    turn       json NOT NULL,
    PRIMARY KEY (thread_key, number)
) WITH (fillfactor = 80);
CREATE UNIQUE INDEX turns_one_unfinished ON turns (thread_key) WHERE ended_at IS NULL;

CREATE TABLE messages (
    thread_key bigint NOT NULL REFERENCES threads ON DELETE CASCADE,
    seq        bigint NOT NULL,
    rev        bigint NOT NULL,
    kind       text NOT NULL CHECK (kind IN ('user', 'context', 'agent', 'notice', 'step')),
    turn       integer NOT NULL,
    text       text NOT NULL,
    key        text COLLATE "C",
    dropped    boolean NOT NULL DEFAULT false,
    -- domain.MessageDetail. jsonb would refuse an escaped NUL, and reorder a caller's metadata.
    detail     json NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (thread_key, seq)
);
CREATE UNIQUE INDEX messages_key ON messages (thread_key, key) WHERE key IS NOT NULL;
CREATE INDEX messages_revised ON messages (thread_key, rev) WHERE rev > seq;

CREATE TABLE files (
    thread_key bigint NOT NULL,
    seq        bigint NOT NULL,
    content    bytea NOT NULL,
    PRIMARY KEY (thread_key, seq),
    FOREIGN KEY (thread_key, seq) REFERENCES messages ON DELETE CASCADE
);
-- Uploads are mostly compressed already, and an uncompressed value can be read in pieces.
ALTER TABLE files ALTER content SET STORAGE EXTERNAL;
