package cluster_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestAMembersJobIsAuditedChargedAndMeasured(t *testing.T) {
	u := newUser(t)
	u.Vars["COVEY_TOKEN"] = strings.TrimSpace(u.exits(0, "admin", "token", "create", "audited").Stdout)
	actor, _, _ := strings.Cut(u.exits(0, "whoami").Stdout, ",")
	before := u.exits(0, "admin", "quota").Stdout
	model.Script("audited", s.Bash("echo for the record"))
	u.exits(0, "run", s.Prompt("audited"))
	if after := u.exits(0, "admin", "quota").Stdout; after == before {
		t.Errorf("the job used none of\n%s", after)
	}
	u.contains(u.exits(1, "admin", "audit").Stderr, "needs the role admin")

	u.Vars["COVEY_TOKEN"] = cluster.Token
	log := u.exits(0, "admin", "audit", "--actor", actor).Stdout
	u.contains(log, actor+" Prompt ses_")
	u.contains(log, actor+" ToolCall ses_")
	u.contains(log, "echo for the record")

	var exported strings.Builder
	for _, worker := range cluster.Workers {
		response, err := http.Get("http://" + worker.Ops + "/metrics")
		u.must(err)
		_, err = io.Copy(&exported, response.Body)
		response.Body.Close()
		u.must(err)
	}
	u.contains(exported.String(), `gen_ai_client_token_usage_count{covey_tenant="dev"`)
	u.contains(exported.String(), `covey_tool_calls_total{covey_tenant="dev",failed="false",gen_ai_tool_name="bash"}`)
}
