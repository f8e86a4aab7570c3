-- +goose Up

-- What has been spent. It names no thread, so it outlasts them. The counts are domain.Spend's.
CREATE TABLE spend (
    day         date NOT NULL,
    user_id     text COLLATE "C" NOT NULL,
    channel     text COLLATE "C" NOT NULL,
    turns       bigint NOT NULL,
    calls       bigint NOT NULL,
    unpriced    bigint NOT NULL,
    estimated   bigint NOT NULL,
    input       bigint NOT NULL,
    output      bigint NOT NULL,
    cache_read  bigint NOT NULL,
    cache_write bigint NOT NULL,
    cost        bigint NOT NULL,
    PRIMARY KEY (day, user_id, channel)
) WITH (fillfactor = 85);

-- Model calls that are under way, each with the estimate that stands if sark dies before it ends.
CREATE TABLE open_charges (
    id       text PRIMARY KEY,
    -- domain.Charge.
    charge   json NOT NULL
);
