package store

import (
	"context"
	"database/sql"

	"github.com/covey-dev/covey/internal/budget"
)

// Book sets what one entry of an account has spent, with any hold for a call that it is about to
// make, if fits allows the account's new total. Otherwise it books the spending alone. It returns
// whether the hold was made, and how many other entries hold something. Booking the same again
// changes nothing, so an agent that is taken over after a crash replaces its own hold. Time is not booked.
func (s *Store) Book(ctx context.Context, account budget.Account, entry string, spent, hold budget.Amount, fits func(total budget.Amount) bool) (held bool, others int, err error) {
	type line struct {
		budget.Amount
		holds int
	}
	// The line that has only the account's name is the sum of the others.
	sum, entry := account.Subagent, account.Subagent+entry
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "ledger "+account.Root); err != nil {
			return err
		}
		lines := map[string]line{}
		const query = `SELECT entry, cost, tokens, steps, holds FROM ledger WHERE root_id = $1 AND job_seq = $2 AND entry IN ($3, $4)`
		err := rows(ctx, t, query, []any{account.Root, account.Turn, sum, entry}, func(row *sql.Rows) (bool, error) {
			var name string
			var l line
			err := row.Scan(&name, &l.Cost, &l.Tokens, &l.Steps, &l.holds)
			lines[name] = l
			return true, err
		})
		if err != nil {
			return err
		}
		rest, own := lines[sum].Minus(lines[entry].Amount), line{Amount: spent}
		others = lines[sum].holds - lines[entry].holds
		if held = fits != nil && fits(rest.Plus(spent).Plus(hold)); held {
			own = line{spent.Plus(hold), 1}
		}
		for name, l := range map[string]line{entry: own, sum: {rest.Plus(own.Amount), others + own.holds}} {
			_, err := t.exec(ctx, `INSERT INTO ledger (root_id, job_seq, entry, cost, tokens, steps, holds) VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (root_id, job_seq, entry) DO UPDATE SET cost = $4, tokens = $5, steps = $6, holds = $7`,
				account.Root, account.Turn, name, l.Cost, l.Tokens, l.Steps, l.holds)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return held && err == nil, others, err
}
