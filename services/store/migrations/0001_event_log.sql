-- +goose Up

-- One row a session. All but epoch and nudged is folded from its events, and kept here for listing.
CREATE TABLE sessions (
    id        TEXT PRIMARY KEY,
    tenant    TEXT    NOT NULL, -- empty on a laptop
    root_id   TEXT    NOT NULL,
    parent_id TEXT    NOT NULL,
    project   TEXT    NOT NULL,
    title     TEXT    NOT NULL, -- in lower case, for searching
    open      BOOLEAN NOT NULL,
    last_seq  BIGINT  NOT NULL,
    epoch     BIGINT  NOT NULL,
    updated   BIGINT  NOT NULL, -- microseconds since 1970
    nudged    BIGINT  NOT NULL DEFAULT 0, -- when it was last woken for being quiet
    state     BYTEA   NOT NULL  -- covey.v1.Session
);
CREATE INDEX sessions_by_root ON sessions (root_id);
CREATE INDEX sessions_by_time ON sessions (tenant, updated) WHERE parent_id = '';
CREATE INDEX sessions_by_project ON sessions (project, updated) WHERE parent_id = '';
CREATE INDEX sessions_open ON sessions (parent_id) WHERE open;

CREATE TABLE events (
    session_id TEXT   NOT NULL,
    seq        BIGINT NOT NULL,
    data       BYTEA  NOT NULL, -- covey.v1.Event
    PRIMARY KEY (session_id, seq)
);

-- The subagents of each job that run or wait to.
CREATE TABLE slots (
    session_id TEXT PRIMARY KEY,
    root_id    TEXT    NOT NULL,
    ticket     BIGINT  NOT NULL, -- the lowest goes first
    capacity   INTEGER NOT NULL,
    stage      INTEGER NOT NULL  -- 0 waiting, 1 offered, 2 taken
);
CREATE INDEX slots_queue ON slots (root_id, stage, ticket);

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    tenant     TEXT   NOT NULL,
    project    TEXT   NOT NULL,
    root_id    TEXT   NOT NULL, -- empty for the whole project
    permission TEXT   NOT NULL,
    pattern    TEXT   NOT NULL,
    created    BIGINT NOT NULL,
    UNIQUE (project, tenant, root_id, permission, pattern)
);

-- The remaining tables are used by clusters only.

-- One row. Releases share a database during an upgrade, so each accepts a later schema. A migration
-- that would mislead them raises this to its own number.
CREATE TABLE compatibility (oldest_format BIGINT NOT NULL);
INSERT INTO compatibility (oldest_format) VALUES (1);

-- What each job took from its caller, without secrets.
CREATE TABLE callers (
    root_id TEXT PRIMARY KEY,
    digest  TEXT  NOT NULL,
    data    BYTEA NOT NULL -- covey.v1.Caller
);

-- The models that the agent workers can call, for gateways, which hold no keys.
CREATE TABLE catalogues (
    account TEXT PRIMARY KEY,
    data    BYTEA NOT NULL -- covey.v1.ListModelsResponse
);

-- Which sandbox host has each view.
CREATE TABLE placements (
    root_id    TEXT    NOT NULL,
    view_id    TEXT    NOT NULL, -- empty for the job's own checkout
    tenant     TEXT    NOT NULL,
    project    TEXT    NOT NULL,
    host       TEXT    NOT NULL,
    generation BIGINT  NOT NULL,
    busy       BOOLEAN NOT NULL,
    updated    BIGINT  NOT NULL,
    PRIMARY KEY (root_id, view_id)
);
CREATE INDEX placements_busy ON placements (host) WHERE busy;
CREATE INDEX placements_by_project ON placements (tenant, project, updated);
