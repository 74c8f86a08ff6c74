package store

import (
	"context"
	"database/sql"
	"time"
)

// baseKept is how long a host is taken to have a project's base after it was last given a view of it.
const baseKept = 24 * time.Hour

// Placement says which sandbox host has a view. View is empty for the job's own checkout.
type Placement struct {
	Root, View, Tenant, Host string
	// Generation rises each time the view is given to a host. It is 0 if it never has been.
	Generation int64
	// Busy says that the view has been used since its agent last finished.
	Busy bool
}

// Placement returns where a view is.
func (s *Store) Placement(ctx context.Context, root, view string) (Placement, error) {
	return placement(ctx, s.reader, root, view)
}

func placement(ctx context.Context, from preparer, root, view string) (Placement, error) {
	p := Placement{Root: root, View: view}
	const query = `SELECT tenant, host, generation, busy FROM placements WHERE root_id = $1 AND view_id = $2`
	err := rows(ctx, from, query, []any{root, view}, func(row *sql.Rows) (bool, error) {
		return false, row.Scan(&p.Tenant, &p.Host, &p.Generation, &p.Busy)
	})
	return p, err
}

// Load is what a host has in hand.
type Load struct {
	Busy int
	// HasBase says that it has lately had a view of the same tenant's same project.
	HasBase bool
}

// Place gives a view to the host that choose picks, unless it has been placed since the caller read
// old. Either way it returns where the view now is. A job's views are placed one at a time, so that
// a fan-out spreads evenly.
func (s *Store) Place(ctx context.Context, old Placement, busy bool, choose func(map[string]Load) string) (now Placement, err error) {
	session, err := s.Session(ctx, old.Root)
	if err != nil {
		return now, err
	}
	tenant, project := session.GetTenant(), session.GetProject()
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "placements "+old.Root); err != nil {
			return err
		}
		if now, err = placement(ctx, t, old.Root, old.View); err != nil || now.Generation != old.Generation {
			return err
		}
		loads, err := loads(ctx, t, tenant, project)
		if err != nil {
			return err
		}
		now = Placement{Root: old.Root, View: old.View, Tenant: tenant, Host: choose(loads), Generation: old.Generation + 1, Busy: busy}
		_, err = t.exec(ctx, `INSERT INTO placements (root_id, view_id, tenant, project, host, generation, busy, updated)
			VALUES ($1, $2, $3, $4, $5, $6, $8, $7)
			ON CONFLICT (root_id, view_id) DO UPDATE SET host = $5, generation = $6, busy = $8, updated = $7`,
			now.Root, now.View, tenant, project, now.Host, now.Generation, time.Now().UnixMicro(), busy)
		return err
	})
	return now, err
}

func loads(ctx context.Context, t tx, tenant, project string) (map[string]Load, error) {
	loads := map[string]Load{}
	err := rows(ctx, t, `SELECT host, count(*) FROM placements WHERE busy GROUP BY host`, nil, func(row *sql.Rows) (bool, error) {
		var host string
		var load Load
		err := row.Scan(&host, &load.Busy)
		loads[host] = load
		return true, err
	})
	if err != nil {
		return nil, err
	}
	warm, err := column[string](ctx, t, `SELECT DISTINCT host FROM placements WHERE tenant = $1 AND project = $2 AND updated > $3`,
		tenant, project, time.Now().Add(-baseKept).UnixMicro())
	for _, host := range warm {
		loads[host] = Load{loads[host].Busy, true}
	}
	return loads, err
}

// SetBusy records whether a view is in use, unless it has moved since p was read.
func (s *Store) SetBusy(ctx context.Context, p Placement, busy bool) error {
	_, err := s.change(ctx, `UPDATE placements SET busy = $4 WHERE root_id = $1 AND view_id = $2 AND generation = $3`, p.Root, p.View, p.Generation, busy)
	return err
}

// BusyHosts lists the hosts that have a view in use.
func (s *Store) BusyHosts(ctx context.Context) ([]string, error) {
	return column[string](ctx, s.reader, `SELECT DISTINCT host FROM placements WHERE busy`)
}
