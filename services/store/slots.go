package store

import (
	"context"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// depthWeight puts deeper subagents first in the queue, since others are waiting for them.
const depthWeight = 1 << 55

// TakeSlot reports whether a subagent may run, which at most capacity of one job do at once.
// If not, it has joined the queue, and some later FreeSlot will name it.
func (s *Store) TakeSlot(ctx context.Context, session *coveyv1.Session, capacity int) (taken bool, err error) {
	id, root := session.GetId(), session.GetRootId()
	ticket := session.GetTurnStarted().AsTime().UnixMicro() - int64(session.GetDepth())*depthWeight
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "slots "+root); err != nil {
			return err
		}
		_, err := t.exec(ctx, `INSERT INTO slots (session_id, root_id, ticket, capacity, stage) VALUES ($1, $2, $3, $4, 0)
			ON CONFLICT (session_id) DO UPDATE SET capacity = $4`, id, root, ticket, capacity)
		if err != nil {
			return err
		}
		changed, err := t.exec(ctx, `UPDATE slots SET stage = 2 WHERE session_id = $1
			AND (stage > 0 OR capacity > (SELECT count(*) FROM slots WHERE root_id = $2 AND stage > 0))`, id, root)
		taken = changed > 0
		return err
	})
	return taken, err
}

// FreeSlot gives up a subagent's slot, or its place in the queue, and offers the slot to the next
// in line. It names those to wake. With again, for a caller whose last try may have been cut off,
// it also names those that were offered a slot before and have not taken it.
func (s *Store) FreeSlot(ctx context.Context, session *coveyv1.Session, again bool) (wake []string, err error) {
	id, root := session.GetId(), session.GetRootId()
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if err := t.lock(ctx, "slots "+root); err != nil {
			return err
		}
		if _, err := t.exec(ctx, `DELETE FROM slots WHERE session_id = $1`, id); err != nil {
			return err
		}
		wake, err = column[string](ctx, t, `UPDATE slots SET stage = 1
			WHERE session_id = (SELECT session_id FROM slots WHERE root_id = $1 AND stage = 0 ORDER BY ticket LIMIT 1)
			AND capacity > (SELECT count(*) FROM slots WHERE root_id = $1 AND stage > 0) RETURNING session_id`, root)
		if err == nil && again {
			wake, err = column[string](ctx, t, `SELECT session_id FROM slots WHERE root_id = $1 AND stage = 1`, root)
		}
		return err
	})
	return wake, err
}
