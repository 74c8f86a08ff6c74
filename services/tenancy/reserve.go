package tenancy

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
)

const (
	// recheck is how long a job that is over a quota stays parked before it looks again.
	recheck = 10 * time.Minute
	// firstMinute is the time that a call holds at its start, since nothing tells how long it will take.
	firstMinute = time.Minute
	// renewals in one lease let a few fail or come late.
	renewals = 4
)

// Reserve holds the most that a model call can use, for as long as this process lives or until
// settle is told what it did use. If the quota has no room, the error is a *provider.Error.
func (m *Meter) Reserve(ctx context.Context, tenant, model string, most *coveyv1.Usage) (settle func(used budget.Amount), err error) {
	quota, lasting := m.Tenants[tenant].Quota, context.WithoutCancel(ctx)
	// A failure to count is only logged, as the reply must not be lost and paid for again.
	report := func(err error) {
		if err != nil {
			slog.Error("a model call may not be counted", "tenant", tenant, "error", err)
		}
	}
	if !quota.limitsSpending() {
		return func(used budget.Amount) { report(m.Store.Spend(lasting, tenant, time.Now(), used)) }, nil
	}
	hold, err := m.hold(ctx, tenant, model, most)
	if err != nil {
		return nil, err
	}
	settled := make(chan struct{})
	go func(hold store.Hold) {
		for began := time.Now(); ; {
			select {
			case <-settled:
				return
			case <-time.After(m.Lease / renewals):
				hold.Expires, hold.Time = time.Now().Add(m.Lease), time.Since(began)+firstMinute
				report(m.Store.Renew(lasting, hold))
			}
		}
	}(hold)
	return func(used budget.Amount) {
		defer close(settled)
		report(m.Store.Settle(lasting, hold, time.Now(), used))
	}, nil
}

func (m *Meter) hold(ctx context.Context, tenant, model string, most *coveyv1.Usage) (store.Hold, error) {
	quota := m.Tenants[tenant].Quota
	hold := store.Hold{ID: rand.Text(), Tenant: tenant, Amount: budget.Of(most).Plus(budget.Amount{Steps: 1, Time: firstMinute})}
	bound := quota.passedBy(hold.Amount, hold.Amount)
	if bound != "" {
		return hold, &provider.Error{Message: fmt.Sprintf("one call to %s can use more than the tenant %s's whole quota of %s", model, tenant, bound)}
	} else if quota.MonthlyCost > 0 && most.GetUnpriced() {
		return hold, &provider.Error{Message: fmt.Sprintf("the tenant %s has a quota in money, and the cost of %s is not known; "+
			"the server's administrator can set it under accounts", tenant, model)}
	}
	held, err := budget.Await(ctx, func() (bool, int, error) {
		hold.Expires = time.Now().Add(m.Lease)
		return m.Store.Hold(ctx, hold, time.Now(), func(day, month budget.Amount) bool {
			bound = quota.passedBy(day, month)
			return bound == ""
		})
	})
	if err == nil && !held {
		err = &provider.Error{Failure: provider.OverQuota, RetryAfter: recheck,
			Message: fmt.Sprintf("the tenant %s's quota of %s (UTC) does not cover another step", tenant, bound)}
	}
	return hold, err
}
