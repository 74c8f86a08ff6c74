package enterprise_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/store/storetest"
	"github.com/covey-dev/covey/services/tenancy"
)

// cannedModel fails with its error, or uses 100 tokens and 50 cents.
type cannedModel struct{ err error }

func (m cannedModel) Stream(_ context.Context, _ provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	if onDelta(coveyv1.DeltaKind_DELTA_KIND_TEXT, "hi"); m.err != nil {
		return nil, m.err
	}
	return &provider.Reply{Finish: "stop", Usage: &coveyv1.Usage{InputTokens: 30, CacheReadTokens: 50, OutputTokens: 20, Cost: 0.5}}, nil
}

func (w *world) callModel(session, model string, failure error) error {
	client := w.basics.Models(func(context.Context) string { return session })(provider.Model{ID: model, Client: cannedModel{failure}, Ceiling: func(int) *coveyv1.Usage {
		return &coveyv1.Usage{OutputTokens: 100, Cost: 0.5}
	}})
	_, err := client.Stream(w.Context(), provider.Request{System: private}, func(coveyv1.DeltaKind, string) {})
	return err
}

func TestAProjectCannotLoosenThePolicy(t *testing.T) {
	w := newWorld(t, red(func(tenant *tenancy.Tenant) {
		tenant.Policy = tenancy.Policy{Models: []string{"acme/*"}, Images: []string{"registry.test/*"}, MaxSubagents: 4, SubagentDepth: new(0), Permission: []config.Rule{
			{Permission: "bash", Pattern: "git *", Action: config.Deny}, {Permission: "bash", Pattern: "git log *", Action: config.Allow},
			{Permission: "bash", Pattern: "make *", Action: config.Ask},
		}}
	}), func(cfg *settings.Config) {
		cfg.Sandbox.Backend, cfg.Sandbox.AllowHosts = "bubblewrap", []string{"proxy.test"}
	})
	open := []config.Rule{{Permission: "*", Pattern: "*", Action: config.Allow}, {Permission: "*", Pattern: "*", Action: config.Allow, Untrusted: true}}
	endpoint := config.Endpoint{URL: "http://inside.test/"}
	loose := config.Config{
		Trusted: true, Permission: open, MaxSubagents: 1000, SubagentDepth: 2, Webhook: endpoint, WebSearch: endpoint, Sourcegraph: endpoint,
		Agents:    map[string]config.Agent{"build": {Permission: open, Options: map[string]any{"model": "dear"}}, "mine": {Permission: open}},
		Providers: map[string]config.Provider{"acme": {API: endpoint.URL}},
		Sandbox:   config.Sandbox{Backend: "none", AllowHosts: []string{"*"}, Image: "registry.test/go"},
	}
	request := &coveyv1.ShellRequest{Prompt: &coveyv1.PromptRequest{Text: "ls", RequestId: "r"}, Caller: caller(loose)}
	request.Caller.Environment = [][]byte{[]byte("HTTPS_PROXY=http://inside.test")}
	id := must(w.Shell(w.red, request)).GetSession().GetId()

	j := must(w.gateway.Jobs.Get(t.Context(), id))
	for _, name := range []string{"build", "mine", "general", "explore"} {
		policy := j.Policy(j.Agents[name], nil)
		policy.Approvals = []*coveyv1.Approval{{Permission: "bash", Pattern: "git *"}}
		for command, want := range map[string]config.Action{"git push x": config.Deny, "git log x": config.Allow, "make x": config.Ask, "ls": config.Allow} {
			if got := policy.Decide("bash", command).Action; got != want {
				t.Errorf("%s: %s gets %s, want %s", name, command, got, want)
			}
		}
	}
	for !strings.Contains(w.host.requests(), "/Prepare") {
		time.Sleep(time.Millisecond)
	}
	if all := fmt.Sprint(*j.Config, j.Env, w.host.requests()); strings.Contains(all, "inside.test") || strings.Contains(all, "dear") ||
		!slices.Equal(j.Config.Sandbox.AllowHosts, []string{"proxy.test"}) || j.Config.MaxSubagents != 4 || j.Config.SubagentDepth != 0 || j.Config.Sandbox.Backend != "bubblewrap" {
		t.Errorf("the job has %s", all)
	}

	loose.Sandbox.Image = "elsewhere.test/go"
	_, err := w.Prompt(w.red, &coveyv1.PromptRequest{Text: "hello", Caller: caller(loose)})
	wantCode(t, "an image that is not listed", err, codes.InvalidArgument)
	check(t, w.callModel(id, "acme/large", nil))
	if refusal, _ := errors.AsType[*provider.Error](w.callModel(id, "other/large", nil)); refusal == nil || refusal.Failure != provider.Fatal {
		t.Errorf("a model that is not listed gave %v", refusal)
	}
}

func TestQuotasRefuseNewJobsAndParkRunningOnes(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s := open()
		for name, quota := range map[string]tenancy.Quota{"tokens": {Jobs: 1, DailyTokens: 200}, "month": {Jobs: 1, MonthlyCost: 1}} {
			w := worldOn(t, s, red(func(tenant *tenancy.Tenant) { tenant.Quota = quota }))
			spend := func(day time.Time, n int64) {
				check(t, s.Spend(t.Context(), "red", day, budget.Amount{Tokens: 200 * n, Cost: float64(n)}))
			}
			spend(time.Now().AddDate(0, 0, -32), 1) // another day and month
			id := w.start(w.red, name)
			w.start(w.red, name) // a repeated request is not another job
			must(w.Prompt(w.red, &coveyv1.PromptRequest{SessionId: id, Text: "steer"}))
			another := &coveyv1.PromptRequest{Text: "more", Caller: caller(config.Config{})}
			_, err := w.Prompt(w.red, another)
			wantCode(t, "a second job", err, codes.ResourceExhausted)

			check(t, errors.Join(w.callModel(id, "acme/large", nil), w.callModel(id, "acme/large", nil)))
			refusal, _ := errors.AsType[*provider.Error](w.callModel(id, "acme/large", nil))
			if refusal == nil || refusal.Failure != provider.OverQuota || !strings.Contains(refusal.Message, name) {
				t.Errorf("a call past the quota gave %v", refusal)
			}
			if used := must(w.admin.GetQuota(w.red, &coveyv1.GetQuotaRequest{})).GetAllowances(); used[0].GetUsed() != 1 || used[1].GetUsed() != 200 || used[2].GetUsed() != 1 {
				t.Errorf("got %v", used)
			}
			w.finish(id)
			_, err = w.Prompt(w.red, another)
			wantCode(t, "a job with nothing to spend", err, codes.ResourceExhausted)
			check(t, w.callModel(w.start(w.blue, name), "acme/large", nil))
			spend(time.Now(), -1)
		}
	})
}

func TestTheAuditLogSaysWhoDidWhatAndOutlivesTheJob(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		w := worldOn(t, open())
		one, two, viewer := w.token("one", coveyv1.Access_ACCESS_MEMBER), w.token("two", coveyv1.Access_ACCESS_MEMBER), w.token("v", coveyv1.Access_ACCESS_VIEWER)
		id := must(w.Prompt(w.as(one.GetSecret()), &coveyv1.PromptRequest{
			Text: "fix\x00it" + strings.Repeat("é", 1<<17), Attachments: []*coveyv1.Attachment{{Name: "a.txt", Data: []byte("content")}},
			Caller: caller(config.Config{}),
		})).GetSession().GetId()
		_, err := w.Prompt(w.as(viewer.GetSecret()), &coveyv1.PromptRequest{SessionId: id, Text: "refused"})
		wantCode(t, "a viewer's prompt", err, codes.PermissionDenied)
		call := w.callTool(id, "make")
		w.append(id, &coveyv1.Ask{Id: "ask_1", CallId: call, Title: "bash make"})
		must(w.AnswerAsk(w.as(two.GetSecret()), &coveyv1.AnswerAskRequest{SessionId: id, Answer: &coveyv1.Answer{AskId: "ask_1", Verdict: coveyv1.Verdict_VERDICT_ONCE}}))
		w.append(id, &coveyv1.ToolResult{CallId: call, Failed: true})
		must(w.Prompt(w.as(two.GetSecret()), &coveyv1.PromptRequest{SessionId: id, Text: "go on"}))
		w.callTool(id, "sleep 9")
		w.finish(id)
		must(w.DeleteSession(w.as(two.GetSecret()), &coveyv1.DeleteSessionRequest{SessionId: id}))

		entries := w.audit(w.red, &coveyv1.ListAuditRequest{Job: id})
		want := [][2]string{
			{"one Prompt OK", `fix\u0000it`}, {"v Prompt PermissionDenied", "refused"}, {"one ToolCall Failed", "make"}, {"two AnswerAsk OK", "VERDICT_ONCE"},
			{"two Prompt OK", "go on"}, {"two ToolCall ", "sleep 9"}, {"two DeleteSession OK", id},
		}
		if len(entries) != len(want) {
			t.Fatalf("got %d entries, want %d", len(entries), len(want))
		}
		for i, e := range entries {
			got := strings.Split(e.GetActor(), ":")[1] + " " + e.GetAction() + " " + e.GetOutcome()
			if detail := e.GetDetail(); got != want[i][0] || !strings.Contains(detail, want[i][1]) || len(detail) > 70<<10 || strings.Contains(detail, `"config"`) || strings.Contains(detail, `"data"`) {
				t.Errorf("entry %d is %s %.200s, want %q", i, got, detail, want[i])
			}
		}
		if got := w.audit(w.red, &coveyv1.ListAuditRequest{Actor: entries[0].GetActor(), Since: entries[2].GetTime()}); len(got) != 1 {
			t.Errorf("by actor and time: got %v", got)
		}
		if all := fmt.Sprint(w.audit(w.red, &coveyv1.ListAuditRequest{})); strings.Contains(all, one.GetSecret()) {
			t.Error("the audit log has a token's secret")
		}
	})
}

func TestRetentionDeletesOnlyWhatIsOldAndIdle(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		w := worldOn(t, open(), red(func(tenant *tenancy.Tenant) { tenant.RetentionDays, tenant.AuditDays = 30, 60 }))
		idle, running, kept := w.start(w.red, "idle"), w.start(w.red, "running"), w.start(w.blue, "kept")
		w.finish(idle)
		w.finish(kept)
		for _, c := range []struct {
			days, entries int
			left          []string
		}{{29, 2, []string{idle, running, kept}}, {31, 3, []string{running, kept}}, {61, 0, []string{running, kept}}} {
			check(t, w.basics.Expire(t.Context(), w.gateway, time.Now().AddDate(0, 0, c.days)))
			left := slices.DeleteFunc([]string{idle, running, kept}, func(id string) bool { return len(must(w.log.Events(t.Context(), id, 0, 1))) == 0 })
			if entries := w.audit(w.red, &coveyv1.ListAuditRequest{}); !slices.Equal(left, c.left) || len(entries) != c.entries {
				t.Errorf("after %d days: %v are left, and %v", c.days, left, entries)
			}
		}
		if len(w.audit(w.blue, &coveyv1.ListAuditRequest{})) != 1 || !strings.Contains(w.host.requests(), "/Discard") {
			t.Error("blue's audit log was touched, or red's files were not")
		}
	})
}
