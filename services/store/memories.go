package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	excerptBytes = 300
	queryWords   = 8
)

// storable replaces the one character that PostgreSQL's text cannot hold.
func storable(text string) string { return strings.ReplaceAll(text, "\x00", " ") }

// Remember keeps a fact about a session's project, unless it is known already.
func (s *Store) Remember(ctx context.Context, session *coveyv1.Session, text, source string) error {
	id := "mem_" + strings.ToLower(rand.Text()[:10])
	_, err := s.change(ctx, `INSERT INTO memories (id, tenant, project, text, source, session_id, created)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		id, session.GetTenant(), session.GetProject(), storable(text), storable(source), session.GetId(), time.Now().UnixMicro())
	return err
}

// Memories lists a project's facts, oldest first.
func (s *Store) Memories(ctx context.Context, tenant, project string) (memories []*coveyv1.Memory, err error) {
	const query = `SELECT id, text, source, session_id, created FROM memories WHERE tenant = $1 AND project = $2 ORDER BY created`
	err = rows(ctx, s.reader, query, []any{tenant, project}, func(row *sql.Rows) (bool, error) {
		var created int64
		m := &coveyv1.Memory{}
		err := row.Scan(&m.Id, &m.Text, &m.Source, &m.SessionId, &created)
		m.Time, memories = timestamppb.New(time.UnixMicro(created)), append(memories, m)
		return true, err
	})
	return memories, err
}

// Revise replaces a fact's text, or forgets the fact if that is empty. It reports whether there was one.
func (s *Store) Revise(ctx context.Context, tenant, project, id, text string) (found bool, err error) {
	query, args := `DELETE FROM memories WHERE tenant = $1 AND project = $2 AND id = $3`, []any{tenant, project, storable(id)}
	if text != "" {
		query, args = `UPDATE memories SET text = $4, source = 'the user' WHERE tenant = $1 AND project = $2 AND id = $3`, append(args, storable(text))
	}
	err = s.write(ctx, func(ctx context.Context, t tx) error {
		if text != "" { // A fact is kept once, so another that says the same gives way.
			_, err := t.exec(ctx, `DELETE FROM memories WHERE tenant = $1 AND project = $2 AND id <> $3 AND text = $4
				AND EXISTS (SELECT 1 FROM memories WHERE tenant = $1 AND project = $2 AND id = $3)`, args...)
			if err != nil {
				return err
			}
		}
		changed, err := t.exec(ctx, query, args...)
		found = changed > 0
		return err
	})
	return found, err
}

// Archive makes the text of a root session's latest turn searchable.
func (s *Store) Archive(ctx context.Context, session *coveyv1.Session, text string) error {
	text = storable(text)
	_, err := s.change(ctx, `INSERT INTO passages (root_id, turn_seq, tenant, project, created, folded, text) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (root_id, turn_seq) DO UPDATE SET folded = $6, text = $7`,
		session.GetId(), session.GetTurnSeq(), session.GetTenant(), session.GetProject(), time.Now().UnixMicro(), strings.ToLower(text), text)
	return err
}

// Search finds a project's turns that hold every word of a query, the newest first.
func (s *Store) Search(ctx context.Context, tenant, project, words string, limit int) (passages []*coveyv1.Passage, err error) {
	wanted := strings.Fields(strings.ToLower(storable(words)))
	if len(wanted) == 0 {
		return nil, nil
	}
	query := `SELECT s.state, p.turn_seq, p.created, p.text FROM passages p JOIN sessions s ON s.id = p.root_id WHERE p.tenant = $1 AND p.project = $2`
	args := []any{tenant, project}
	for _, word := range wanted[:min(len(wanted), queryWords)] {
		args = append(args, word)
		query += fmt.Sprintf(" AND replace(p.folded, $%d, '') <> p.folded", len(args))
	}
	err = rows(ctx, s.reader, query+" ORDER BY p.created DESC", args, func(row *sql.Rows) (bool, error) {
		var state []byte
		var turn, created int64
		var text string
		session := &coveyv1.Session{}
		if err := row.Scan(&state, &turn, &created, &text); err != nil {
			return false, err
		} else if err := proto.Unmarshal(state, session); err != nil || transcript.Within(session.GetUndone(), turn) {
			return true, err
		}
		start := min(len(text), max(0, strings.Index(strings.ToLower(text), wanted[0])-excerptBytes/3))
		passages = append(passages, &coveyv1.Passage{
			SessionId: session.GetId(), Title: session.GetTitle(), Text: transcript.Line(text[start:], excerptBytes), Time: timestamppb.New(time.UnixMicro(created)),
		})
		return len(passages) < limit, nil
	})
	return passages, err
}
