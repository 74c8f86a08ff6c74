package store

import (
	"context"
	"database/sql"
	"math"
	"time"

	"github.com/covey-dev/covey/internal/budget"
)

// lapsedFor is how long a hold that has expired can still be settled.
const lapsedFor = 24 * time.Hour

// Hold is what a model call under way has reserved of its tenant's quota. It stops counting when it
// expires, so a worker that dies does not keep it.
type Hold struct {
	ID, Tenant string
	Expires    time.Time
	budget.Amount
}

// Hold makes a hold, if fits allows what the tenant would then have spent and held on that day and
// in that month. It also returns how many others it has. Making the same again changes nothing.
func (s *Store) Hold(ctx context.Context, h Hold, now time.Time, fits func(day, month budget.Amount) bool) (held bool, others int, err error) {
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "spending "+h.Tenant); err != nil {
			return err
		}
		day, month, err := spent(ctx, t, h.Tenant, now)
		if err != nil {
			return err
		}
		var all budget.Amount
		err = rows(ctx, t, `SELECT count(*), coalesce(sum(microdollars), 0), coalesce(sum(tokens), 0), coalesce(sum(steps), 0), coalesce(sum(milliseconds), 0)
			FROM holds WHERE tenant = $1 AND expires > $2 AND id <> $3`, []any{h.Tenant, now.UnixMicro(), h.ID}, func(row *sql.Rows) (_ bool, err error) {
			all, err = scanAmount(row, &others)
			return false, err
		})
		all = all.Plus(h.Amount)
		if held = err == nil && fits(day.Plus(all), month.Plus(all)); !held {
			return err
		}
		if _, err := t.exec(ctx, `DELETE FROM holds WHERE tenant = $1 AND expires < $2`, h.Tenant, now.Add(-lapsedFor).UnixMicro()); err != nil {
			return err
		}
		_, err = t.exec(ctx, `INSERT INTO holds (id, tenant, expires, microdollars, tokens, steps, milliseconds) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT DO NOTHING`, withAmount(h.Amount, h.ID, h.Tenant, h.Expires.UnixMicro())...)
		return err
	})
	return held && err == nil, others, err
}

// Renew gives a hold that has not been settled a new expiry and amount.
func (s *Store) Renew(ctx context.Context, h Hold) error {
	_, err := s.change(ctx, `UPDATE holds SET expires = $2, microdollars = $3, tokens = $4, steps = $5, milliseconds = $6 WHERE id = $1`,
		withAmount(h.Amount, h.ID, h.Expires.UnixMicro())...)
	return err
}

// Settle replaces a hold, expired or not, by what its call used. Settling it again changes nothing.
func (s *Store) Settle(ctx context.Context, h Hold, now time.Time, used budget.Amount) error {
	return s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "spending "+h.Tenant); err != nil {
			return err
		} else if removed, err := t.exec(ctx, `DELETE FROM holds WHERE id = $1`, h.ID); err != nil || removed == 0 {
			return err
		}
		return spend(ctx, t, h.Tenant, now, used)
	})
}

// Spend adds to a tenant's spending on a day, in UTC, for a call that held nothing.
func (s *Store) Spend(ctx context.Context, tenant string, day time.Time, used budget.Amount) error {
	return s.write(ctx, func(ctx context.Context, t tx) error { return spend(ctx, t, tenant, day, used) })
}

func spend(ctx context.Context, t tx, tenant string, day time.Time, used budget.Amount) error {
	_, err := t.exec(ctx, `INSERT INTO spending (tenant, day, microdollars, tokens, steps, milliseconds) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (tenant, day) DO UPDATE SET microdollars = spending.microdollars + $3, tokens = spending.tokens + $4,
			steps = spending.steps + $5, milliseconds = spending.milliseconds + $6`, withAmount(used, tenant, day.UTC().Format(time.DateOnly))...)
	return err
}

// Spent returns a tenant's spending on a day and in that day's month, in UTC.
func (s *Store) Spent(ctx context.Context, tenant string, now time.Time) (day, month budget.Amount, err error) {
	return spent(ctx, s.reader, tenant, now)
}

func spent(ctx context.Context, from preparer, tenant string, now time.Time) (day, month budget.Amount, err error) {
	// A later day counts too: another worker's clock may have passed midnight.
	const query = `SELECT day, microdollars, tokens, steps, milliseconds FROM spending WHERE tenant = $1 AND day >= $2`
	today := now.UTC().Format(time.DateOnly)
	err = rows(ctx, from, query, []any{tenant, now.UTC().Format("2006-01") + "-01"}, func(row *sql.Rows) (bool, error) {
		var date string
		used, err := scanAmount(row, &date)
		if month = month.Plus(used); date >= today {
			day = day.Plus(used)
		}
		return true, err
	})
	return day, month, err
}

func withAmount(a budget.Amount, first ...any) []any {
	return append(first, int64(math.Round(a.Cost*1e6)), a.Tokens, a.Steps, a.Time.Milliseconds())
}

func scanAmount(row *sql.Rows, first any) (a budget.Amount, err error) {
	var microdollars, milliseconds int64
	err = row.Scan(first, &microdollars, &a.Tokens, &a.Steps, &milliseconds)
	a.Cost, a.Time = float64(microdollars)/1e6, time.Duration(milliseconds)*time.Millisecond
	return a, err
}
