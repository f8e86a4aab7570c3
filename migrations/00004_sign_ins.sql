-- +goose Up

-- The browsers that are signed in to the web pages. The digest is keyed, so a row makes no cookie.
CREATE TABLE sign_ins (
    digest     bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
