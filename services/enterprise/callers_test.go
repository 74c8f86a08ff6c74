package enterprise_test

import (
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/tenancy"
)

func strictWorld(t *testing.T) *world {
	return newWorld(t, func(cfg *settings.Config) { cfg.Sandbox.Image = "the-admins-own" }, red(func(tenant *tenancy.Tenant) {
		tenant.Policy = tenancy.Policy{MaxSubagents: 3, Permission: []config.Rule{{Permission: "bash", Pattern: "ssh *", Action: config.Deny}}}
	}))
}

func denies(cfg *config.Config, pattern string) bool {
	return slices.ContainsFunc(cfg.Permission, func(rule config.Rule) bool { return rule.Pattern == pattern && rule.Action == config.Deny })
}

func TestACallerWithNoConfigurationGetsTheTenants(t *testing.T) {
	w := strictWorld(t)
	session := must(w.Prompt(w.red, &coveyv1.PromptRequest{Text: "hello", Caller: &coveyv1.Caller{Workspace: "w", Directory: "/workspace/shop"}})).GetSession()
	j := must(w.gateway.Jobs.Get(t.Context(), session.GetId()))
	if cfg := j.Config; session.GetProject() != "/workspace/shop" || !cfg.Git || !cfg.Snapshot || cfg.MaxSubagents != 3 || !denies(cfg, "ssh *") || j.Caller.GetUmask() != 0o022 {
		t.Errorf("the job in %s has %+v and the umask %o", session.GetProject(), cfg, j.Caller.GetUmask())
	}
	for _, dir := range []string{"shop", "/", "/workspace/../etc"} {
		_, err := w.Prompt(w.red, &coveyv1.PromptRequest{Text: "hello", Caller: &coveyv1.Caller{Directory: dir}})
		wantCode(t, dir, err, codes.InvalidArgument)
	}
}

func TestAFollowUpWithNoConfigurationKeepsTheProjectsRules(t *testing.T) {
	w := strictWorld(t)
	own := caller(config.Config{Permission: []config.Rule{{Permission: "read", Pattern: "payroll/*", Action: config.Deny}}})
	id := must(w.Prompt(w.red, &coveyv1.PromptRequest{Text: "hello", Caller: own})).GetSession().GetId()
	first := must(w.gateway.Jobs.Get(t.Context(), id))
	for _, given := range []*coveyv1.Caller{nil, {}, {Directory: "/elsewhere"}} {
		w.finish(id)
		_, err := w.Prompt(w.blue, &coveyv1.PromptRequest{SessionId: id, Text: "again", Caller: given})
		wantCode(t, "another tenant's follow-up", err, codes.NotFound)
		must(w.Prompt(w.red, &coveyv1.PromptRequest{SessionId: id, Text: "again", Caller: given}))
		if j := must(w.gateway.Jobs.Get(t.Context(), id)); !proto.Equal(j.Caller, first.Caller) || !denies(j.Config, "payroll/*") || !denies(j.Config, "ssh *") {
			t.Errorf("after a follow-up with %v the job has\n%s\nand it began with\n%s", given, j.Caller.GetConfig(), first.Caller.GetConfig())
		}
	}

	w.finish(id)
	fork := must(w.ForkSession(w.red, &coveyv1.ForkSessionRequest{SessionId: id})).GetSession().GetId()
	_, err := w.Prompt(w.red, &coveyv1.PromptRequest{SessionId: fork, Text: "again", Caller: &coveyv1.Caller{}})
	wantCode(t, "a fork, whose rules the server does not know", err, codes.FailedPrecondition)
}
