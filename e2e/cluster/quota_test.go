package cluster_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/covey-dev/covey/e2e/cluster/rig"
	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
)

// setQuota restarts the agent workers with another quota for the tenant.
func (u *user) setQuota(quota object) {
	for _, worker := range cluster.Workers {
		var cfg object
		text, err := os.ReadFile(worker.Config)
		u.must(err)
		u.must(json.Unmarshal(text, &cfg))
		cfg["tenants"].(object)[rig.Tenant].(object)["quota"] = quota
		text, err = json.Marshal(cfg)
		u.must(err)
		u.must(os.WriteFile(worker.Config, text, 0o600))
		u.must(worker.Stop(u.context()))
		u.must(worker.Start(u.context()))
	}
}

func TestAFanOutParksExactlyAtItsTenantsQuotaAndGoesOnWhenThatIsRaised(t *testing.T) {
	const children, allowed = 64, 40
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < patience {
		t.Skip("the quota's day is about to end")
	}
	u := newUser(t)
	database, err := store.OpenPostgres(cluster.PostgresURL())
	u.must(err)
	defer database.Close()
	spent := func() int64 {
		day, _, err := database.Spent(u.context(), rig.Tenant, time.Now())
		u.must(err)
		return day.Steps
	}
	limit := spent() + allowed
	u.setQuota(object{"daily_steps": limit})
	lifted := false
	defer func() {
		if !lifted {
			u.setQuota(nil)
		}
	}()

	var tasks []s.Reply
	for i := range children {
		job := fmt.Sprint("metered-", i)
		tasks = append(tasks, s.Task(job).With("subagent_type", "explore"))
		model.Script(job, s.After(200*time.Millisecond, s.Say("seen")))
	}
	calls := func() (n int) {
		for i := range children {
			n += model.Count(fmt.Sprint("metered-", i))
		}
		return n + model.Count("metered")
	}
	model.Script("metered", s.All(tasks...))
	finish := u.attach("metered")
	u.await("the first subagents", func() bool { return calls() > 1 })
	cluster.Redis.Kill()
	u.await("every subagent to park or end", func() bool {
		return spent() >= limit && u.parked(database) >= children+1-calls()
	})
	if calls() > allowed || spent() != limit {
		t.Errorf("the model was called %d times, and %d steps of %d are booked", calls(), spent(), limit)
	}

	u.restore()
	u.setQuota(nil)
	lifted = true
	u.exits(0, "resume")
	if finish(); calls() != children+2 {
		t.Errorf("the model was called %d times in all", calls())
	}
}

// parked counts the tenant's parked agents.
func (u *user) parked(database *store.Store) (n int) {
	jobs, err := database.OpenJobs(u.context(), rig.Tenant)
	u.must(err)
	for _, job := range jobs {
		children, err := database.OpenChildren(u.context(), job)
		u.must(err)
		for _, id := range children {
			child, err := database.Session(u.context(), id)
			if u.must(err); child.GetStatus() == coveyv1.Status_STATUS_PARKED {
				n++
			}
		}
	}
	return n
}
