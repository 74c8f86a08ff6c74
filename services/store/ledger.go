package store

import (
	"context"
	"database/sql"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Book sets what one agent's turn has spent, with any hold for a call that it is about to make, if
// fits allows the job's new total. Otherwise it books the spending alone. It returns whether the hold
// was made, and how many other agents hold something. Booking the same again changes nothing.
func (s *Store) Book(ctx context.Context, root *coveyv1.Session, entry string, spent, hold transcript.Spending, fits func(total transcript.Spending) bool) (held bool, others int, err error) {
	type account struct {
		transcript.Spending
		holds int
	}
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "ledger "+root.GetId()); err != nil {
			return err
		}
		accounts := map[string]account{}
		const query = `SELECT entry, cost, tokens, steps, holds FROM ledger WHERE root_id = $1 AND job_seq = $2 AND entry IN ('', $3)`
		err := rows(ctx, t, query, []any{root.GetId(), root.GetTurnSeq(), entry}, func(row *sql.Rows) (bool, error) {
			var name string
			var a account
			err := row.Scan(&name, &a.Cost, &a.Tokens, &a.Steps, &a.holds)
			accounts[name] = a
			return true, err
		})
		if err != nil {
			return err
		}
		old, own := accounts[entry], account{Spending: spent}
		rest := accounts[""].Plus(transcript.Spending{Cost: -old.Cost, Tokens: -old.Tokens, Steps: -old.Steps})
		others = accounts[""].holds - old.holds
		if held = fits != nil && fits(rest.Plus(spent).Plus(hold)); held {
			own = account{spent.Plus(hold), 1}
		}
		for name, a := range map[string]account{entry: own, "": {rest.Plus(own.Spending), others + own.holds}} {
			_, err := t.exec(ctx, `INSERT INTO ledger (root_id, job_seq, entry, cost, tokens, steps, holds) VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (root_id, job_seq, entry) DO UPDATE SET cost = $4, tokens = $5, steps = $6, holds = $7`,
				root.GetId(), root.GetTurnSeq(), name, a.Cost, a.Tokens, a.Steps, a.holds)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return held, others, err
}
