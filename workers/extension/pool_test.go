package extension

import (
	"encoding/json"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
)

func newJob(t *testing.T, variable string, servers map[string]config.MCPServer) *job.Job {
	cfg, _ := json.Marshal(config.Config{Project: "/p", MCP: servers})
	j, err := job.New(&coveyv1.Caller{Directory: "/p", Config: cfg, Environment: [][]byte{[]byte(variable)}})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestOnlyCallersThatAgreeShareASetAndOnlyUntilItIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, servers := &Pool{}, map[string]config.MCPServer{"s": {Type: config.MCPLocal, Command: []string{"x"}}}
		open := func(variable, tenant string) *Set {
			set, release := pool.Open(newJob(t, variable, servers), tenant)
			release()
			return set
		}
		if none, _ := pool.Open(newJob(t, "", nil), ""); none != nil {
			t.Error("a job with nothing to run has a set")
		}
		first, release := pool.Open(newJob(t, "KEY=1", servers), "")
		if open("KEY=2", "") == first || open("KEY=1", "other") == first {
			t.Error("different callers share a set")
		}
		if time.Sleep(time.Hour); open("KEY=1", "") != first {
			t.Error("a set in use was retired")
		}
		release()
		if time.Sleep(time.Hour); open("KEY=1", "") == first {
			t.Error("an idle set was kept")
		}
	})
}

func TestABusySetKeepsOnlyTheOffersInUse(t *testing.T) {
	set, release := new(Pool).Open(newJob(t, "", map[string]config.MCPServer{"s": {Enabled: new(false)}}), "")
	defer release()
	offer := func(root string) *Offer {
		offer, err := set.Offer(t.Context(), root)
		if err != nil {
			t.Fatal(err)
		}
		return offer
	}
	ended, running := offer("ended"), offer("running")
	for i := range 2 * keptOffers {
		if offer(strconv.Itoa(i)); offer("running") != running {
			t.Fatal("a session in use lost its offer")
		}
	}
	if offer("ended") == ended {
		t.Error("an offer was kept for ever")
	}
}
