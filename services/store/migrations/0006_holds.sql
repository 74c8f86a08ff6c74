-- +goose Up

ALTER TABLE spending ADD COLUMN steps BIGINT NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN milliseconds BIGINT NOT NULL DEFAULT 0;

-- What each model call under way holds of its tenant's quota.
CREATE TABLE holds (
    id           TEXT PRIMARY KEY,
    tenant       TEXT   NOT NULL,
    expires      BIGINT NOT NULL, -- microseconds since 1970
    microdollars BIGINT NOT NULL,
    tokens       BIGINT NOT NULL,
    steps        BIGINT NOT NULL,
    milliseconds BIGINT NOT NULL
);
CREATE INDEX holds_by_tenant ON holds (tenant, expires);
