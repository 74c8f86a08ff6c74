package store

import (
	"context"
	"time"
)

// OpenJobs lists a tenant's root sessions that are in the middle of a turn.
func (s *Store) OpenJobs(ctx context.Context, tenant string) ([]string, error) {
	return column[string](ctx, s.reader, `SELECT id FROM sessions WHERE parent_id = '' AND open AND tenant = $1`, tenant)
}

// IdleJobs lists a tenant's root sessions that are idle and have not changed since a time.
func (s *Store) IdleJobs(ctx context.Context, tenant string, since time.Time) ([]string, error) {
	return column[string](ctx, s.reader, `SELECT id FROM sessions WHERE parent_id = '' AND NOT open AND tenant = $1 AND updated < $2`, tenant, since.UnixMicro())
}
