package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ErrBehind says that the log has grown since the writer last read it.
var ErrBehind = errors.New("the log has events that the writer has not read")

const pageBytes = 4 << 20

// Append adds numbered events to a log, with the state that they lead to. Epoch 0 is that of
// writers other than the session's workflow, and is never fenced.
func (s *Store) Append(ctx context.Context, state *transcript.State, epoch int64, events []*coveyv1.Event) error {
	session := state.Session
	summary, err := proto.Marshal(session)
	if err != nil {
		return err
	}
	encoded := make([][]byte, len(events))
	for i, event := range events {
		if encoded[i], err = proto.Marshal(event); err != nil {
			return err
		}
	}
	before := events[0].GetSeq() - 1
	row := []any{
		session.GetId(), storable(strings.ToLower(session.GetTitle())), state.Turn.Open,
		session.GetLastSeq(), session.GetUpdated().AsTime().UnixMicro(), summary,
	}
	query, args := `UPDATE sessions SET title = $2, open = $3, last_seq = $4, updated = $5, state = $6
		WHERE id = $1 AND last_seq = $7 AND (epoch = $8 OR $8 = 0)`, append(row, before, epoch)
	if before == 0 {
		query, args = `INSERT INTO sessions (id, title, open, last_seq, updated, state, root_id, parent_id, project, tenant, epoch)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 0) ON CONFLICT DO NOTHING`,
			append(row, session.GetRootId(), session.GetParentId(), session.GetProject(), session.GetTenant())
	}
	return s.write(ctx, func(ctx context.Context, t tx) error {
		if changed, err := t.exec(ctx, query, args...); err != nil {
			return err
		} else if changed == 0 {
			return refusal(ctx, t, session.GetId(), epoch)
		}
		for i, data := range encoded {
			if _, err := t.exec(ctx, `INSERT INTO events (session_id, seq, data) VALUES ($1, $2, $3)`, session.GetId(), events[i].GetSeq(), data); err != nil {
				return err
			}
		}
		return nil
	})
}

func refusal(ctx context.Context, t tx, id string, epoch int64) error {
	epochs, err := column[int64](ctx, t, `SELECT epoch FROM sessions WHERE id = $1`, id)
	switch {
	case err != nil:
		return err
	case len(epochs) == 0:
		return unknown(id)
	case epoch != 0 && epoch != epochs[0]:
		return transcript.ErrFenced
	}
	return ErrBehind
}

func unknown(id string) error { return fmt.Errorf("%w: %s", transcript.ErrUnknownSession, id) }

// Claim starts a new epoch, which fences the writers of earlier ones.
func (s *Store) Claim(ctx context.Context, id string) (epoch int64, err error) {
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		epochs, err := column[int64](ctx, t, `UPDATE sessions SET epoch = epoch + 1 WHERE id = $1 RETURNING epoch`, id)
		if err != nil {
			return err
		} else if len(epochs) == 0 {
			return unknown(id)
		}
		epoch = epochs[0]
		return nil
	})
	return epoch, err
}

// Events returns up to limit events after a number. It stops early after a few megabytes, so only
// an empty page means the end.
func (s *Store) Events(ctx context.Context, id string, after int64, limit int) ([]*coveyv1.Event, error) {
	var events []*coveyv1.Event
	size := 0
	const query = `SELECT data FROM events WHERE session_id = $1 AND seq > $2 ORDER BY seq LIMIT $3`
	err := rows(ctx, s.reader, query, []any{id, after, limit}, func(row *sql.Rows) (bool, error) {
		event := &coveyv1.Event{}
		n, err := decode(row, event)
		events, size = append(events, event), size+n
		return size < pageBytes, err
	})
	return events, err
}

func decode(row *sql.Rows, into proto.Message) (int, error) {
	var data sql.RawBytes
	if err := row.Scan(&data); err != nil {
		return 0, err
	}
	return len(data), proto.Unmarshal(data, into)
}
