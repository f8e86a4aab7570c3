-- +goose Up

-- Slack's events, stored before they are acknowledged. A finished one keeps only its key, to stop repeats.
CREATE TABLE slack_events (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key         text COLLATE "C" NOT NULL UNIQUE,
    -- A queue's events are worked one at a time, in the order of Slack's ts. An urgent one waits for none.
    queue       text COLLATE "C" NOT NULL,
    ts          text COLLATE "C" NOT NULL,
    urgent      boolean NOT NULL,
    payload     bytea,
    -- Set on a stop that was obeyed, and on the events that it overtook.
    stopped     boolean NOT NULL DEFAULT false,
    replica     text NOT NULL DEFAULT '',
    attempts    integer NOT NULL DEFAULT 0,
    due_at      timestamptz NOT NULL,
    received_at timestamptz NOT NULL
);
CREATE INDEX slack_events_pending ON slack_events (queue, ts, id) WHERE payload IS NOT NULL;
CREATE INDEX slack_events_stops ON slack_events (queue, ts) WHERE stopped;
CREATE INDEX slack_events_age ON slack_events (received_at);

-- The Slack messages that show a transcript's message, one for each of its parts. A status has minus its turn as seq.
CREATE TABLE slack_posts (
    thread_key bigint NOT NULL REFERENCES threads ON DELETE CASCADE,
    seq        bigint NOT NULL,
    part       integer NOT NULL,
    -- Empty for a reaction, a part that Slack refused, or a file whose message was slow to show.
    ts         text COLLATE "C" NOT NULL,
    -- Identifies what Slack was last asked to show.
    digest     text NOT NULL,
    refused    boolean NOT NULL,
    PRIMARY KEY (thread_key, seq, part)
);
CREATE INDEX slack_posts_ts ON slack_posts (ts);
