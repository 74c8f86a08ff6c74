package cluster_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/covey-dev/covey/e2e/cluster/rig"
	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestAWideFanOutOutlivesEachPartOfTheCluster(t *testing.T) {
	u := newUser(t)
	faults := []struct {
		name   string
		strike func()
		// vital parts come back after a while. The others stay away for a whole round.
		vital, losesCommands bool
	}{
		{name: "a gateway is killed", strike: cluster.Gateways[0].Kill},
		{name: "an agent worker is killed", strike: cluster.Workers[0].Kill},
		{name: "a sandbox host is killed with its disk", losesCommands: true, strike: func() {
			cluster.Hosts[0].Kill()
			u.must(cluster.Hosts[0].Wipe())
		}},
		{name: "Redis is killed", strike: cluster.Redis.Kill},
		{name: "Temporal is killed", strike: cluster.Temporal.Kill, vital: true},
		{name: "PostgreSQL is killed", strike: cluster.Postgres.Kill, vital: true},
		// Its commands run on to their end, and it tries to save their work once it is back.
		{name: "the other sandbox host is cut off", strike: cluster.Cables[1].Cut, losesCommands: true},
	}
	f := u.fanOut("wide", 64, len(faults))
	f.gather(0)
	for round, fault := range faults {
		t.Log(fault.name)
		fault.strike()
		time.Sleep(time.Second) // for the model to see who has hung up
		f.open(round)
		if fault.vital {
			time.Sleep(3 * time.Second)
			u.restore()
		}
		f.gather(round + 1)
		u.restore()
	}
	time.Sleep(5 * time.Second)
	f.check()
	for round, fault := range faults {
		if lost := f.interrupted[round]; lost > 0 != fault.losesCommands {
			t.Errorf("%d commands were interrupted when %s", lost, fault.name)
		}
	}
}

func TestARollingUpgradeInterruptsNothing(t *testing.T) {
	u := newUser(t)
	// The processes of a round are replaced together: one of each role.
	f := u.fanOut("rolling", 12, 2)
	f.gather(0)
	u.must(cluster.Migrate(u.context()))
	for round := range 2 {
		old := []*rig.Process{cluster.Gateways[round], cluster.Workers[round], cluster.Hosts[round]}
		stopped := make(chan error, len(old))
		for _, p := range old {
			go func() { stopped <- p.Stop(u.context()) }()
		}
		u.await("the host to turn unready", func() bool {
			response, err := http.Get("http://" + cluster.Hosts[round].Ops + "/readyz")
			return err != nil || response.Body.Close() == nil && response.StatusCode == http.StatusServiceUnavailable
		})
		time.Sleep(2 * time.Second)
		f.open(round)
		for range old {
			u.must(<-stopped)
		}
		u.restore()
		f.gather(round + 1)
	}
	f.check()
	if slices.Max(f.interrupted) > 0 {
		t.Errorf("commands were interrupted: %v in each round", f.interrupted)
	}
	for _, child := range f.children {
		if n := model.Count(child); n != 4 {
			t.Errorf("%s made %d requests, want 4: a call was cut off", child, n)
		}
	}
}

func TestJobsOutliveTemporalsDatabaseAndAWakeThatItMissed(t *testing.T) {
	u, late := newUser(t), newUser(t)
	f := u.fanOut("orphans", 4, 1)
	f.gather(0)
	cluster.Temporal.Kill()
	u.must(cluster.Temporal.Wipe())
	model.Script("unwoken", s.Write("late.txt", "done\n"))
	late.exits(0, "run", "--detach", s.Prompt("unwoken"))
	f.open(0)
	u.restore()
	f.gather(1)
	f.check()
	// `covey resume` would wake it.
	late.await("the job that was never woken", func() bool { return model.Count("unwoken") == 2 })
	late.contains(late.exits(0, "resume").Stdout, s.Answer("unwoken"))
}
