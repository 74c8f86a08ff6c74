package tenancy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
)

// recheck is how long a job that is over a quota stays parked before it looks again, in case the
// quota has been raised.
const recheck = 10 * time.Minute

// Quota bounds what a tenant uses. A zero field sets no bound.
type Quota struct {
	// Weight is the tenant's share of a busy worker, beside the others' weights. 0 means 1.
	Weight int `json:"weight,omitempty"`
	// Jobs counts root sessions in the middle of a turn, and ModelCalls the calls under way on one worker.
	Jobs        int     `json:"jobs,omitempty"`
	ModelCalls  int     `json:"model_calls,omitempty"`
	DailyTokens int64   `json:"daily_tokens,omitempty"`
	MonthlyCost float64 `json:"monthly_cost,omitempty"`
}

// Meter holds tenants to their quotas. The counts are in the store, so every node sees the same.
type Meter struct {
	Store   *store.Store
	Tenants Tenants
}

// Tokens counts all that a model read and wrote.
func Tokens(u *coveyv1.Usage) int64 {
	return u.GetInputTokens() + u.GetCacheReadTokens() + u.GetCacheWriteTokens() + u.GetOutputTokens()
}

// Check returns a *provider.Error that parks a job, if its tenant may make no more model calls for now.
func (m *Meter) Check(ctx context.Context, tenant string) error {
	quota := m.Tenants[tenant].Quota
	if quota.DailyTokens == 0 && quota.MonthlyCost == 0 {
		return nil
	}
	var spent string
	switch day, month, err := m.Store.Spent(ctx, tenant, time.Now()); {
	case err != nil:
		return err
	case quota.MonthlyCost > 0 && month.Cost >= quota.MonthlyCost:
		spent = fmt.Sprintf("$%g for this month", quota.MonthlyCost)
	case quota.DailyTokens > 0 && day.Tokens >= quota.DailyTokens:
		spent = fmt.Sprintf("%d tokens for today", quota.DailyTokens)
	default:
		return nil
	}
	return &provider.Error{Failure: provider.Wait, RetryAfter: recheck, Message: fmt.Sprintf("the tenant %s has used its quota of %s (UTC)", tenant, spent)}
}

// Charge counts a finished model call. A failure is only logged, as the reply must not be lost and paid for again.
func (m *Meter) Charge(ctx context.Context, tenant string, usage *coveyv1.Usage) {
	if err := m.Store.Spend(context.WithoutCancel(ctx), tenant, time.Now(), store.Spending{Tokens: Tokens(usage), Cost: usage.GetCost()}); err != nil {
		slog.Error("a model call was not counted", "tenant", tenant, "error", err)
	}
}

// Admit refuses work that would open a job which the tenant has no room or allowance for.
func (m *Meter) Admit(ctx context.Context, tenant, job string) error {
	quota := m.Tenants[tenant].Quota
	if quota.Jobs == 0 && quota.DailyTokens == 0 && quota.MonthlyCost == 0 {
		return nil
	}
	open, err := m.Store.OpenJobs(ctx, tenant)
	if err != nil || slices.Contains(open, job) {
		return err
	} else if quota.Jobs > 0 && len(open) >= quota.Jobs {
		return status.Errorf(codes.ResourceExhausted, "the tenant %s has reached its quota of open jobs, %d; wait for one, or cancel one", tenant, quota.Jobs)
	}
	err = m.Check(ctx, tenant)
	if refusal, ok := errors.AsType[*provider.Error](err); ok {
		return status.Error(codes.ResourceExhausted, refusal.Message)
	}
	return err
}

// Allowances says how much of each quota is used.
func (m *Meter) Allowances(ctx context.Context, tenant string) ([]*coveyv1.Allowance, error) {
	open, err := m.Store.OpenJobs(ctx, tenant)
	if err != nil {
		return nil, err
	}
	day, month, err := m.Store.Spent(ctx, tenant, time.Now())
	quota := m.Tenants[tenant].Quota
	return []*coveyv1.Allowance{
		{Name: "jobs", Used: float64(len(open)), Limit: float64(quota.Jobs)},
		{Name: "daily_tokens", Used: float64(day.Tokens), Limit: float64(quota.DailyTokens)},
		{Name: "monthly_cost", Used: month.Cost, Limit: quota.MonthlyCost},
	}, err
}
