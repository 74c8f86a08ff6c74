package enterprise

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/gateway"
)

// Retain calls Expire every hour until ctx ends. Every gateway may do so.
func (b *Basics) Retain(ctx context.Context, api *gateway.Gateway) {
	for tick := time.Tick(time.Hour); ; {
		if err := b.Expire(ctx, api, time.Now()); err != nil && ctx.Err() == nil {
			slog.Error("retention will try again in an hour", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// Expire deletes the idle jobs and the audit entries that are older than their tenants keep them.
func (b *Basics) Expire(ctx context.Context, api *gateway.Gateway, now time.Time) (err error) {
	for name, tenant := range b.settings.Tenants {
		if tenant.RetentionDays > 0 {
			err = errors.Join(err, b.expireJobs(auth.With(ctx, auth.Principal{Name: "retention", Tenant: name}), api, now.AddDate(0, 0, -tenant.RetentionDays)))
		}
		if tenant.AuditDays > 0 {
			err = errors.Join(err, b.store.ExpireAudit(ctx, name, now.AddDate(0, 0, -tenant.AuditDays)))
		}
	}
	return err
}

func (b *Basics) expireJobs(ctx context.Context, api *gateway.Gateway, before time.Time) error {
	who := auth.From(ctx)
	jobs, err := b.store.IdleJobs(ctx, who.Tenant, before)
	for _, job := range jobs {
		_, failure := api.DeleteSession(ctx, &coveyv1.DeleteSessionRequest{SessionId: job})
		switch status.Code(gateway.Status(failure)) {
		case codes.OK:
			failure = b.store.Audit(ctx, who.Tenant, &coveyv1.AuditEntry{
				Id: "expired_" + job, Actor: who.Name, Action: "DeleteSession", Job: job, Detail: "{}", Outcome: codes.OK.String(),
			})
		case codes.NotFound, codes.FailedPrecondition: // another gateway was first, or a user has just come back to it
			continue
		}
		err = errors.Join(err, failure)
	}
	return err
}
