package store

import (
	"context"
	"database/sql"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Audit adds an entry to a tenant's audit log, as of now. If the id is there already, it only gives
// that entry its outcome and job, if it has no outcome. An entry with no actor gets the job's last prompter.
func (s *Store) Audit(ctx context.Context, tenant string, e *coveyv1.AuditEntry) error {
	_, err := s.change(ctx, `INSERT INTO audit (tenant, id, at, action, job, detail, outcome, actor)
		VALUES ($1, $2, $3, $4, $5, $6, $7, COALESCE(NULLIF($8, ''), (
			SELECT actor FROM audit WHERE tenant = $1 AND job = $5 AND action IN ('Prompt', 'Shell', 'StartBatch') AND outcome IN ('', 'OK')
			ORDER BY at DESC LIMIT 1), ''))
		ON CONFLICT (tenant, id) DO UPDATE SET outcome = excluded.outcome, job = excluded.job WHERE audit.outcome = ''`,
		tenant, e.GetId(), time.Now().UnixMicro(), e.GetAction(), e.GetJob(), e.GetDetail(), e.GetOutcome(), e.GetActor())
	return err
}

// AuditPage returns the next entries that a request selects, after one that it returned before or
// from the start. Only an empty page means the end.
func (s *Store) AuditPage(ctx context.Context, tenant string, req *coveyv1.ListAuditRequest, after *coveyv1.AuditEntry) (page []*coveyv1.AuditEntry, err error) {
	from, size := req.GetSince(), 0
	if after != nil {
		from = after.GetTime()
	}
	const query = `SELECT id, at, actor, action, job, detail, outcome FROM audit
		WHERE tenant = $1 AND (at, id) > ($2, $3) AND $4 IN ('', job) AND $5 IN ('', actor) ORDER BY at, id LIMIT 1000`
	args := []any{tenant, from.AsTime().UnixMicro(), after.GetId(), req.GetJob(), req.GetActor()}
	err = rows(ctx, s.reader, query, args, func(row *sql.Rows) (bool, error) {
		var at int64
		e := &coveyv1.AuditEntry{}
		err := row.Scan(&e.Id, &at, &e.Actor, &e.Action, &e.Job, &e.Detail, &e.Outcome)
		e.Time = timestamppb.New(time.UnixMicro(at))
		page, size = append(page, e), size+len(e.GetDetail())
		return size < pageBytes/2, err
	})
	return page, err
}

// ExpireAudit removes a tenant's entries from before a time.
func (s *Store) ExpireAudit(ctx context.Context, tenant string, before time.Time) error {
	_, err := s.change(ctx, `DELETE FROM audit WHERE tenant = $1 AND at < $2`, tenant, before.UnixMicro())
	return err
}
