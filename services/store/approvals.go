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
func (s *Store) Approve(ctx context.Context, tenant, project, root, permission, pattern string) error {
	id := "apr_" + strings.ToLower(rand.Text()[:12])
	_, err := s.change(ctx, `INSERT INTO approvals (id, tenant, project, root_id, permission, pattern, created)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`, id, tenant, project, root, permission, pattern, time.Now().UnixMicro())
	return err
}

// Approvals lists those that hold for a root session, oldest first: its own, and those that its
// tenant gave for the whole project.
func (s *Store) Approvals(ctx context.Context, project, root string) ([]*coveyv1.Approval, error) {
	return s.approvals(ctx, `root_id IN ('', $2) AND tenant = (SELECT tenant FROM sessions WHERE id = $2)`, project, root)
}

// TenantApprovals lists all that a tenant has in a project, oldest first.
func (s *Store) TenantApprovals(ctx context.Context, tenant, project string) ([]*coveyv1.Approval, error) {
	return s.approvals(ctx, `tenant = $2`, project, tenant)
}

func (s *Store) approvals(ctx context.Context, condition string, args ...any) ([]*coveyv1.Approval, error) {
	var approvals []*coveyv1.Approval
	query := `SELECT id, root_id, permission, pattern, created FROM approvals WHERE project = $1 AND ` + condition + ` ORDER BY created`
	err := rows(ctx, s.reader, query, args, func(row *sql.Rows) (bool, error) {
		var created int64
		a := &coveyv1.Approval{}
		err := row.Scan(&a.Id, &a.SessionId, &a.Permission, &a.Pattern, &created)
		a.Time = timestamppb.New(time.UnixMicro(created))
		approvals = append(approvals, a)
		return true, err
	})
	return approvals, err
}

// Revoke removes one of a tenant's approvals.
func (s *Store) Revoke(ctx context.Context, tenant, id string) error {
	return s.write(ctx, func(ctx context.Context, t tx) error {
		changed, err := t.exec(ctx, `DELETE FROM approvals WHERE id = $1 AND tenant = $2`, id, tenant)
		if err == nil && changed == 0 {
			return ErrUnknownApproval
		}
		return err
	})
}
