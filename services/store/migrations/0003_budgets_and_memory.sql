-- +goose Up

-- What the agents of a job with a budget have spent, or hold for a call under way. The row whose
-- entry is empty is the sum of the job's others.
CREATE TABLE ledger (
    root_id TEXT   NOT NULL,
    job_seq BIGINT NOT NULL, -- the event that began the root's turn
    entry   TEXT   NOT NULL, -- one agent's turn
    cost    DOUBLE PRECISION NOT NULL,
    tokens  BIGINT NOT NULL,
    steps   BIGINT NOT NULL,
    holds   BIGINT NOT NULL, -- calls under way
    PRIMARY KEY (root_id, job_seq, entry)
);

CREATE TABLE memories (
    id         TEXT PRIMARY KEY,
    tenant     TEXT   NOT NULL,
    project    TEXT   NOT NULL,
    text       TEXT   NOT NULL,
    source     TEXT   NOT NULL,
    session_id TEXT   NOT NULL,
    created    BIGINT NOT NULL,
    UNIQUE (tenant, project, text)
);

-- The prompt and the answer of each root turn, for searching.
CREATE TABLE passages (
    root_id  TEXT   NOT NULL,
    turn_seq BIGINT NOT NULL,
    tenant   TEXT   NOT NULL,
    project  TEXT   NOT NULL,
    created  BIGINT NOT NULL,
    folded   TEXT   NOT NULL, -- text, in lower case
    text     TEXT   NOT NULL,
    PRIMARY KEY (root_id, turn_seq)
);
CREATE INDEX passages_by_project ON passages (tenant, project, created);
