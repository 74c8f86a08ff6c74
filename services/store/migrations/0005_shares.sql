-- +goose Up

-- The read-only link of each job that has one.
CREATE TABLE shares (
    root_id TEXT PRIMARY KEY,
    hash    TEXT NOT NULL UNIQUE -- SHA-256 of the secret, in hex
);
