-- +goose Up

-- Times are microseconds since 1970.
CREATE TABLE tokens (
    id      TEXT PRIMARY KEY,
    hash    TEXT    NOT NULL UNIQUE, -- SHA-256 of the secret, in hex
    tenant  TEXT    NOT NULL,
    name    TEXT    NOT NULL,
    role    INTEGER NOT NULL,        -- covey.v1.Access
    creator TEXT    NOT NULL,
    created BIGINT  NOT NULL,
    expires BIGINT  NOT NULL
);

-- It outlives the sessions that it speaks of.
CREATE TABLE audit (
    tenant  TEXT   NOT NULL,
    id      TEXT   NOT NULL,
    at      BIGINT NOT NULL,
    actor   TEXT   NOT NULL,
    action  TEXT   NOT NULL,
    job     TEXT   NOT NULL,
    detail  TEXT   NOT NULL,
    outcome TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX audit_by_time ON audit (tenant, at, id);
CREATE INDEX audit_by_job ON audit (job, action, at);

-- What each tenant's model calls have used, by day in UTC.
CREATE TABLE spending (
    tenant       TEXT   NOT NULL,
    day          TEXT   NOT NULL, -- YYYY-MM-DD
    tokens       BIGINT NOT NULL,
    microdollars BIGINT NOT NULL,
    PRIMARY KEY (tenant, day)
);
