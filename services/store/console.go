package store

import (
	"context"
	"database/sql"
	"time"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Share makes hash that of a job's only share.
func (s *Store) Share(ctx context.Context, root, hash string) error {
	_, err := s.change(ctx, `INSERT INTO shares (root_id, hash) VALUES ($1, $2) ON CONFLICT (root_id) DO UPDATE SET hash = $2`, root, hash)
	return err
}

// Unshare removes a job's share, if it has one.
func (s *Store) Unshare(ctx context.Context, root string) error {
	_, err := s.change(ctx, `DELETE FROM shares WHERE root_id = $1`, root)
	return err
}

// IsShared reports whether a job has a share.
func (s *Store) IsShared(ctx context.Context, root string) (bool, error) {
	hashes, err := column[string](ctx, s.reader, `SELECT hash FROM shares WHERE root_id = $1`, root)
	return len(hashes) > 0, err
}

// SharedJob returns the root session that a share opens, or "".
func (s *Store) SharedJob(ctx context.Context, hash string) (string, error) {
	roots, err := column[string](ctx, s.reader, `SELECT root_id FROM shares WHERE hash = $1`, hash)
	if len(roots) == 0 {
		return "", err
	}
	return roots[0], err
}

// SessionsSince lists a tenant's sessions, subagents included, that have changed since a time.
func (s *Store) SessionsSince(ctx context.Context, tenant string, since time.Time) (ids []string, err error) {
	return column[string](ctx, s.reader, `SELECT id FROM sessions WHERE tenant = $1 AND updated >= $2 ORDER BY root_id`, tenant, since.UnixMicro())
}

// Starter returns who began a job, or "" if the audit log does not say.
func (s *Store) Starter(ctx context.Context, root string) (string, error) {
	actors, err := column[string](ctx, s.reader, `SELECT actor FROM audit WHERE job = $1 AND outcome = 'OK' ORDER BY at LIMIT 1`, root)
	if len(actors) == 0 {
		return "", err
	}
	return actors[0], err
}

// TenantHosts counts a tenant's views on each sandbox host.
func (s *Store) TenantHosts(ctx context.Context, tenant string) (hosts []*coveyv1.SandboxHost, err error) {
	const query = `SELECT host, COUNT(*), COUNT(*) FILTER (WHERE busy) FROM placements WHERE tenant = $1 GROUP BY host ORDER BY host`
	err = rows(ctx, s.reader, query, []any{tenant}, func(row *sql.Rows) (bool, error) {
		host := &coveyv1.SandboxHost{}
		hosts = append(hosts, host)
		return true, row.Scan(&host.Address, &host.Views, &host.BusyViews)
	})
	return hosts, err
}
