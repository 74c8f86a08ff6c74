package tenancy

import (
	"context"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/budget"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
)

// Quota bounds what a tenant uses. A zero field sets no bound.
type Quota struct {
	// Weight is the tenant's share of a busy worker, beside the others' weights. 0 means 1.
	Weight int `json:"weight,omitempty"`
	// Jobs counts root sessions in the middle of a turn, and ModelCalls the calls under way on one worker.
	Jobs        int   `json:"jobs,omitempty"`
	ModelCalls  int   `json:"model_calls,omitempty"`
	DailyTokens int64 `json:"daily_tokens,omitempty"`
	// DailySteps counts model calls, and DailyMinutes adds up the time that they take.
	DailySteps   int64   `json:"daily_steps,omitempty"`
	DailyMinutes int64   `json:"daily_minutes,omitempty"`
	MonthlyCost  float64 `json:"monthly_cost,omitempty"`
}

func (q Quota) daily() budget.Amount {
	return budget.Amount{Tokens: q.DailyTokens, Steps: q.DailySteps, Time: time.Duration(q.DailyMinutes) * time.Minute}
}

func (q Quota) limitsSpending() bool { return q.daily() != budget.Amount{} || q.MonthlyCost > 0 }

// passedBy names a bound that a day's or a month's spending is over, or returns "".
func (q Quota) passedBy(day, month budget.Amount) string {
	if bound := month.Over(budget.Amount{Cost: q.MonthlyCost}); bound != "" {
		return bound + " a month"
	} else if bound := day.Over(q.daily()); bound != "" {
		return bound + " a day"
	}
	return ""
}

// Meter holds tenants to their quotas. The counts are in the store, so every node sees the same.
type Meter struct {
	Store   *store.Store
	Tenants Tenants
	// Lease is how long a hold outlasts a worker that has died.
	Lease time.Duration
}

// Admit refuses work that would open a job which the tenant has no room or allowance for.
func (m *Meter) Admit(ctx context.Context, tenant, job string) error {
	quota := m.Tenants[tenant].Quota
	if quota.Jobs == 0 && !quota.limitsSpending() {
		return nil
	}
	open, err := m.Store.OpenJobs(ctx, tenant)
	if err != nil || slices.Contains(open, job) {
		return err
	} else if quota.Jobs > 0 && len(open) >= quota.Jobs {
		return status.Errorf(codes.ResourceExhausted, "the tenant %s has reached its quota of open jobs, %d; wait for one, or cancel one", tenant, quota.Jobs)
	}
	day, month, err := m.Store.Spent(ctx, tenant, time.Now())
	least := budget.Amount{Cost: 1e-6, Tokens: 1, Steps: 1, Time: firstMinute}
	if bound := quota.passedBy(day.Plus(least), month.Plus(least)); bound != "" {
		return status.Errorf(codes.ResourceExhausted, "the tenant %s has used its quota of %s (UTC)", tenant, bound)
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
		{Name: "daily_steps", Used: float64(day.Steps), Limit: float64(quota.DailySteps)},
		{Name: "daily_minutes", Used: math.Ceil(day.Time.Minutes()), Limit: float64(quota.DailyMinutes)},
	}, err
}
