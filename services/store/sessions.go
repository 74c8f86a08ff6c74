package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Filter selects sessions. Its zero fields select everything.
type Filter struct {
	ID, Root, Parent, Project, Tenant string
	// Title is text that the title holds, in any letter case.
	Title       string
	Roots, Open bool
	Limit, Skip int
}

// Sessions returns the stored state of sessions, the last updated first.
func (s *Store) Sessions(ctx context.Context, f Filter) ([]*coveyv1.Session, error) {
	query, args := `SELECT state FROM sessions WHERE TRUE`, []any{}
	where := func(condition, value string) {
		if value != "" {
			args = append(args, storable(value))
			query += " AND " + fmt.Sprintf(condition, len(args))
		}
	}
	where("id = $%d", f.ID)
	where("tenant = $%d", f.Tenant)
	where("root_id = $%d", f.Root)
	where("parent_id = $%d", f.Parent)
	where("project = $%d", f.Project)
	where("replace(title, $%d, '') <> title", strings.ToLower(f.Title))
	if f.Roots {
		query += " AND parent_id = ''"
	}
	if f.Open {
		query += " AND open"
	}
	query += " ORDER BY updated DESC"
	if f.Limit > 0 {
		args = append(args, f.Limit, f.Skip)
		query += fmt.Sprintf(" LIMIT $%d OFFSET $%d", len(args)-1, len(args))
	}
	return s.readSessions(ctx, query, args)
}

// readSessions decodes a long listing on other cores while it goes on reading.
func (s *Store) readSessions(ctx context.Context, query string, args []any) (sessions []*coveyv1.Session, _ error) {
	const batch = 500
	var states [][]byte
	take := func() func() error {
		from, into := states, sessions[len(sessions)-len(states):]
		states = nil
		return func() (err error) {
			for i, state := range from {
				err = cmp.Or(err, proto.Unmarshal(state, into[i]))
			}
			return err
		}
	}
	var decoders errgroup.Group
	err := rows(ctx, s.reader, query, args, func(row *sql.Rows) (bool, error) {
		var state []byte
		err := row.Scan(&state)
		if states, sessions = append(states, state), append(sessions, &coveyv1.Session{}); len(states) == batch {
			decoders.Go(take())
		}
		return true, err
	})
	return sessions, cmp.Or(err, take()(), decoders.Wait())
}

// Session returns one session's stored state.
func (s *Store) Session(ctx context.Context, id string) (*coveyv1.Session, error) {
	if id == "" {
		return nil, unknown(id)
	}
	sessions, err := s.Sessions(ctx, Filter{ID: id})
	if err != nil {
		return nil, err
	} else if len(sessions) == 0 {
		return nil, unknown(id)
	}
	return sessions[0], nil
}

// OpenChildren lists a session's subagents that are in the middle of a turn.
func (s *Store) OpenChildren(ctx context.Context, id string) ([]string, error) {
	return column[string](ctx, s.reader, `SELECT id FROM sessions WHERE parent_id = $1 AND open`, id)
}

// Delete removes a root session, its subagents and all that is kept for them.
func (s *Store) Delete(ctx context.Context, root string) error {
	return s.write(ctx, func(ctx context.Context, t tx) error {
		for _, query := range []string{
			`DELETE FROM events WHERE session_id IN (SELECT id FROM sessions WHERE root_id = $1)`,
			`DELETE FROM sessions WHERE root_id = $1`,
			`DELETE FROM callers WHERE root_id = $1`,
			`DELETE FROM placements WHERE root_id = $1`,
			`DELETE FROM shares WHERE root_id = $1`,
			`DELETE FROM slots WHERE root_id = $1`,
			`DELETE FROM ledger WHERE root_id = $1`,
			`DELETE FROM passages WHERE root_id = $1`,
			`DELETE FROM approvals WHERE root_id = $1`,
		} {
			if _, err := t.exec(ctx, query, root); err != nil {
				return err
			}
		}
		return nil
	})
}
