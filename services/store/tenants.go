package store

import (
	"context"
	"database/sql"
	"math"
	"time"
)

// Spending is what model calls have used.
type Spending struct {
	Tokens int64
	// Cost is in US dollars.
	Cost float64
}

// Spend adds to a tenant's spending on a day, in UTC.
func (s *Store) Spend(ctx context.Context, tenant string, day time.Time, spent Spending) error {
	_, err := s.change(ctx, `INSERT INTO spending (tenant, day, tokens, microdollars) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, day) DO UPDATE SET tokens = spending.tokens + $3, microdollars = spending.microdollars + $4`,
		tenant, day.UTC().Format(time.DateOnly), spent.Tokens, int64(math.Round(spent.Cost*1e6)))
	return err
}

// Spent returns a tenant's spending on a day and in that day's month, in UTC.
func (s *Store) Spent(ctx context.Context, tenant string, now time.Time) (day, month Spending, err error) {
	const query = `SELECT day, tokens, microdollars FROM spending WHERE tenant = $1 AND day BETWEEN $2 AND $3`
	today := now.UTC().Format(time.DateOnly)
	err = rows(ctx, s.reader, query, []any{tenant, now.UTC().Format("2006-01") + "-01", today}, func(row *sql.Rows) (bool, error) {
		var date string
		var tokens, microdollars int64
		err := row.Scan(&date, &tokens, &microdollars)
		spent := Spending{tokens, float64(microdollars) / 1e6}
		if month = (Spending{month.Tokens + spent.Tokens, month.Cost + spent.Cost}); date == today {
			day = spent
		}
		return true, err
	})
	return day, month, err
}

// OpenJobs lists a tenant's root sessions that are in the middle of a turn.
func (s *Store) OpenJobs(ctx context.Context, tenant string) ([]string, error) {
	return column[string](ctx, s.reader, `SELECT id FROM sessions WHERE parent_id = '' AND open AND tenant = $1`, tenant)
}

// IdleJobs lists a tenant's root sessions that are idle and have not changed since a time.
func (s *Store) IdleJobs(ctx context.Context, tenant string, since time.Time) ([]string, error) {
	return column[string](ctx, s.reader, `SELECT id FROM sessions WHERE parent_id = '' AND NOT open AND tenant = $1 AND updated < $2`, tenant, since.UnixMicro())
}
