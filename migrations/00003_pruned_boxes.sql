-- +goose Up

-- The boxes of pruned threads. A row is written as its thread is deleted, and stays until the box is destroyed.
CREATE TABLE pruned_boxes (
    id text COLLATE "C" PRIMARY KEY
);
