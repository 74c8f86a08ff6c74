package cluster_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// cappedUser's client, and for the length of the test every role, die past 1.5 GiB each.
func cappedUser(t *testing.T) *user {
	if _, err := exec.LookPath("prlimit"); err != nil {
		t.Skip(err)
	}
	u, limit := newUser(t), fmt.Sprint("--data=", 1536<<20, ":")
	u.Under = []string{"prlimit", limit, "--cpu=15"}
	for _, p := range cluster.Roles() {
		pid := fmt.Sprint("--pid=", p.Pid())
		u.must(exec.Command("prlimit", pid, limit).Run())
		t.Cleanup(func() {
			if err := exec.Command("prlimit", pid, "--data=unlimited:").Run(); err != nil {
				t.Errorf("%s has died: %v", p.Name, err)
			}
		})
	}
	return u
}

func TestAFilePastTheLimitIsLeftOutOfCheckpoints(t *testing.T) {
	u := cappedUser(t)
	model.Script("huge", scripted.Bash("truncate -s 8G huge; echo kept >small"), scripted.Bash("rm huge"))
	u.exits(0, "run", "--auto", scripted.Prompt("huge"))
	u.contains(model.Requests("huge")[1].Results()[0], "over 1 GB. They are not checkpointed, so they may be lost, and no other agent sees them: huge")
	u.exits(0, "apply")
	u.holds("small", "kept\n")
}

func TestRequestsPastALimitAreRefusedAndAuditedShort(t *testing.T) {
	u := cappedUser(t)
	u.contains(u.exits(1, "admin", "token", "create", "old", "--days", "3651").Stderr, "from 1 to 3650 days")

	client, err := cluster.Connect(u.context())
	u.must(err)
	defer client.Close()
	many, long := &coveyv1.Workspace{Repository: "many"}, strings.Repeat("x", 33<<20)
	for i := range 100_001 {
		many.Files = append(many.Files, &coveyv1.FileChange{Path: fmt.Appendf(nil, "%06d", i)})
	}
	_, err = client.Workspaces().Offer(u.context(), &coveyv1.OfferRequest{Workspace: many})
	u.contains(fmt.Sprint(err), "at most 100000")
	_, err = client.Prompt(u.context(), &coveyv1.PromptRequest{Text: long})
	u.contains(fmt.Sprint(err), "limit of 32 MB")
	for _, targets := range [][]string{{long}, append(make([]string, 1000), "past-the-list")} {
		if _, err = client.StartBatch(u.context(), &coveyv1.StartBatchRequest{Batch: &coveyv1.Batch{Targets: targets}}); err == nil {
			t.Error("a map with no prompt was accepted")
		}
	}
	if _, err = client.Cancel(u.context(), &coveyv1.CancelRequest{SessionId: long}); err == nil || len(err.Error()) > 17<<10 {
		t.Errorf("cancelling a session with a long id: %.300v", err)
	}

	audit := u.exits(0, "admin", "audit", "--format", "json").Stdout
	if cuts := strings.Count(audit, "bytes left out"); cuts < 3 || strings.Contains(audit, long[:64<<10]) || strings.Contains(audit, "past-the-list") {
		t.Errorf("the audit log has %d bytes, and %d cut texts", len(audit), cuts)
	}
}
