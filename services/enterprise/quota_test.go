package enterprise_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/store/storetest"
	"github.com/covey-dev/covey/services/tenancy"
)

type modelFunc func(provider.Request) (*provider.Reply, error)

func (f modelFunc) Stream(_ context.Context, req provider.Request, _ func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	return f(req)
}

func ceiling(int) *coveyv1.Usage { return &coveyv1.Usage{OutputTokens: 400, Cost: 2} }

// worker returns a function that calls a model for a session, as one agent worker would.
func (w *world) worker(session string, model modelFunc) func() error {
	client := w.basics.Models(func(context.Context) string { return session })(provider.Model{ID: "acme/large", Client: model, Ceiling: ceiling})
	return func() error {
		_, err := client.Stream(w.Context(), provider.Request{InputTokens: 100}, func(coveyv1.DeltaKind, string) {})
		return err
	}
}

func failedAs(err error, failure provider.Failure) bool {
	refusal, ok := errors.AsType[*provider.Error](err)
	return ok && refusal.Failure == failure
}

// awayFromMidnight waits, if need be, so that a test spends within one day.
func awayFromMidnight() {
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < time.Minute {
		time.Sleep(left)
	}
}

func TestManyAgentsOnSeveralWorkersCannotOvershootAQuotaTogether(t *testing.T) {
	// A call holds 400 tokens and $2, and uses 300 and $1.50.
	for name, quota := range map[string]tenancy.Quota{"tokens": {DailyTokens: 6100}, "money": {MonthlyCost: 31}, "steps": {DailySteps: 20}} {
		t.Run(name, func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, open func() *store.Store) {
				awayFromMidnight()
				var made atomic.Int64
				var workers []func() error
				for range 3 {
					w := worldOn(t, open(), red(func(tenant *tenancy.Tenant) { tenant.Quota = quota }))
					workers = append(workers, w.worker(w.start(w.red, "wide"), func(provider.Request) (*provider.Reply, error) {
						made.Add(1)
						time.Sleep(20 * time.Millisecond)
						return &provider.Reply{Usage: &coveyv1.Usage{OutputTokens: 300, Cost: 1.5}}, nil
					}))
				}
				var agents sync.WaitGroup
				for i := range 64 {
					agents.Go(func() {
						var err error
						for err == nil {
							err = workers[i%len(workers)]()
						}
						if !failedAs(err, provider.OverQuota) {
							t.Error(err)
						}
					})
				}
				agents.Wait()
				day, _, err := open().Spent(t.Context(), "red", time.Now())
				if day.Time = 0; err != nil || made.Load() != 20 || day != (budget.Amount{Cost: 30, Tokens: 6000, Steps: 20}) {
					t.Errorf("%d calls were made, and booked as %+v (%v)", made.Load(), day, err)
				}
			})
		})
	}
}

func TestAHoldLastsAsLongAsItsWorker(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		awayFromMidnight()
		s, ctx := open(), t.Context()
		meter := &tenancy.Meter{Store: s, Tenants: tenancy.Tenants{"red": {Quota: tenancy.Quota{DailyTokens: 500}}}, Lease: 100 * time.Millisecond}
		dead := store.Hold{ID: "dead", Tenant: "red", Expires: time.Now().Add(300 * time.Millisecond), Amount: budget.Amount{Tokens: 400}}
		held, _, err := open().Hold(ctx, dead, time.Now(), func(_, _ budget.Amount) bool { return true })
		check(t, err)
		settle := must(meter.Reserve(ctx, "red", "acme/large", ceiling(0)))
		if !held || time.Now().Before(dead.Expires) {
			t.Error("two calls had the room for one")
		}

		later, others := time.Now().Add(5*meter.Lease), 0
		for deadline := time.Now().Add(time.Minute); others == 0; time.Sleep(meter.Lease) {
			if _, others, err = s.Hold(ctx, dead, later, func(_, _ budget.Amount) bool { return false }); err != nil || time.Now().After(deadline) {
				t.Fatalf("the hold of a call under way was not renewed (%v)", err)
			}
		}
		settle(budget.Amount{Tokens: 10})
		// A worker that was only cut off still pays, and once however often its commit is repeated.
		for range 2 {
			check(t, s.Settle(ctx, dead, time.Now(), budget.Amount{Tokens: 1}))
		}
		if day, _, err := s.Spent(ctx, "red", time.Now()); err != nil || day.Tokens != 11 {
			t.Errorf("spent %+v (%v)", day, err)
		}
	})
}

func TestAQuotaOfTimeCountsCallsThatAreOverAndUnderWay(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		awayFromMidnight()
		meter := &tenancy.Meter{Store: open(), Tenants: tenancy.Tenants{"red": {Quota: tenancy.Quota{DailyMinutes: 3}}}, Lease: time.Minute}
		must(meter.Reserve(t.Context(), "red", "m", nil))(budget.Amount{Time: 90 * time.Second})
		settle := must(meter.Reserve(t.Context(), "red", "m", nil))
		time.AfterFunc(50*time.Millisecond, func() { settle(budget.Amount{Time: 40 * time.Second}) })
		if _, err := meter.Reserve(t.Context(), "red", "m", nil); !failedAs(err, provider.OverQuota) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAQuotaThatCannotBeKeptIsRefused(t *testing.T) {
	for want, most := range map[string]*coveyv1.Usage{"is not known": {Unpriced: true}, "whole quota of $1 a month": ceiling(0)} {
		meter := &tenancy.Meter{Tenants: tenancy.Tenants{"red": {Quota: tenancy.Quota{MonthlyCost: 1}}}}
		if _, err := meter.Reserve(t.Context(), "red", "m", most); !failedAs(err, provider.Fatal) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATenantPaysForRepliesThatBreakOffOrAreNotCounted(t *testing.T) {
	awayFromMidnight()
	w := newWorld(t, red(func(tenant *tenancy.Tenant) { tenant.Quota.MonthlyCost = 100 }))
	id, failure := w.start(w.red, "job"), &provider.Error{Failure: provider.Retry}
	for _, model := range []modelFunc{
		func(provider.Request) (*provider.Reply, error) { return nil, failure },
		func(req provider.Request) (*provider.Reply, error) {
			req.Wasted(&coveyv1.Usage{InputTokens: 7, Cost: 0.25})
			return nil, failure
		},
		func(provider.Request) (*provider.Reply, error) {
			return &provider.Reply{Usage: &coveyv1.Usage{Unpriced: true}}, nil
		},
	} {
		_ = w.worker(id, model)()
	}
	used := must(w.admin.GetQuota(w.red, &coveyv1.GetQuotaRequest{})).GetAllowances()
	if used[1].GetUsed() != 7+100 || used[2].GetUsed() != 0.25+0.5 || used[3].GetUsed() != 2 {
		t.Errorf("got %v", used)
	}
}
