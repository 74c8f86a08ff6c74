package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"
)

// headsAtOnce is how many ids one query names. Short lists are padded, so there is one statement.
const headsAtOnce = 100

// Heads returns the number of the last event of each of these sessions, and of each session of these jobs.
func (s *Store) Heads(ctx context.Context, sessions, roots []string) (map[string]int64, error) {
	var marks []string
	for i := range headsAtOnce {
		marks = append(marks, fmt.Sprint("$", i+1))
	}
	heads := map[string]int64{}
	for key, ids := range map[string][]string{"id": sessions, "root_id": roots} {
		query := `SELECT id, last_seq FROM sessions WHERE ` + key + ` IN (` + strings.Join(marks, ", ") + `)`
		for chunk := range slices.Chunk(ids, headsAtOnce) {
			args := make([]any, headsAtOnce)
			for i := range args {
				args[i] = chunk[min(i, len(chunk)-1)]
			}
			err := rows(ctx, s.reader, query, args, func(row *sql.Rows) (bool, error) {
				var id string
				var seq int64
				err := row.Scan(&id, &seq)
				heads[id] = seq
				return true, err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return heads, nil
}

// Nudge names the open sessions that have been quiet for too long, each to one caller only. A
// session is named after first, and then each time its silence has doubled or grown by most.
func (s *Store) Nudge(ctx context.Context, now time.Time, first, most time.Duration) (ids []string, err error) {
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "nudge"); err != nil {
			return err
		}
		ids, err = column[string](ctx, t, `UPDATE sessions SET nudged = $1
			WHERE open AND updated < $2 AND (2 * nudged - updated < $1 OR nudged < $3) RETURNING id`,
			now.UnixMicro(), now.Add(-first).UnixMicro(), now.Add(-most).UnixMicro())
		return err
	})
	return ids, err
}
