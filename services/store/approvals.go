package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ErrUnknownApproval is Revoke's answer to an id that no approval has.
var ErrUnknownApproval = errors.New("no such approval")

// Approve stores a lasting answer, for one root session or, if root is empty, for the project.
func (s *Store) Approve(ctx context.Context, project, root, permission, pattern string) error {
	id := "apr_" + strings.ToLower(rand.Text()[:12])
	return s.write(ctx, func(ctx context.Context, t tx) error {
		_, err := t.exec(ctx, `INSERT INTO approvals (id, project, root_id, permission, pattern, created)
			VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`, id, project, root, permission, pattern, time.Now().UnixMicro())
		return err
	})
}

// Approvals lists those of a project, oldest first. Given a root session, it leaves out other sessions'.
func (s *Store) Approvals(ctx context.Context, project, root string) ([]*coveyv1.Approval, error) {
	var approvals []*coveyv1.Approval
	const query = `SELECT id, root_id, permission, pattern, created FROM approvals
		WHERE project = $1 AND ($2 = '' OR root_id IN ('', $2)) ORDER BY created`
	err := rows(ctx, s.reader, query, []any{project, root}, func(row *sql.Rows) (bool, error) {
		var created int64
		a := &coveyv1.Approval{}
		err := row.Scan(&a.Id, &a.SessionId, &a.Permission, &a.Pattern, &created)
		a.Time = timestamppb.New(time.UnixMicro(created))
		approvals = append(approvals, a)
		return true, err
	})
	return approvals, err
}

// Revoke removes an approval.
func (s *Store) Revoke(ctx context.Context, id string) error {
	return s.write(ctx, func(ctx context.Context, t tx) error {
		changed, err := t.exec(ctx, `DELETE FROM approvals WHERE id = $1`, id)
		if err == nil && changed == 0 {
			return ErrUnknownApproval
		}
		return err
	})
}
