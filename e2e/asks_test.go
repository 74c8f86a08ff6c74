package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (u *user) awaitAsk(name string) *coveyv1.Ask {
	u.t.Helper()
	return u.awaitStatus(name, coveyv1.Status_STATUS_WAITING_FOR_USER).GetAsks()[0]
}

func (u *user) answer(ask *coveyv1.Ask, answer *coveyv1.Answer) {
	u.t.Helper()
	answer.AskId = ask.GetId()
	_, err := u.api().AnswerAsk(u.context(), &coveyv1.AnswerAskRequest{SessionId: ask.GetSessionId(), Answer: answer})
	u.must(err)
}

func askBeforeTouch(u *user) {
	u.Config["permission"] = s.Args{"bash": s.Args{"touch *": "ask"}, "task": "allow"}
}

func TestAGrandchildsAskReachesTheRootsUser(t *testing.T) {
	script := func(t *testing.T) *user {
		u := newUser(t)
		askBeforeTouch(u)
		u.Model.Script("root", s.Task("child"))
		u.Model.Script("child", s.Task("grandchild"))
		u.Model.Script("grandchild", s.Bash("touch asked"))
		return u
	}
	t.Run("headless", func(t *testing.T) {
		u := script(t)
		u.contains(u.run("root").Stderr, "touch *")
		u.holds("asked", missing)
	})
	t.Run("auto", func(t *testing.T) {
		u := script(t)
		u.run("root", "--auto")
		u.holds("asked", "")
	})
	t.Run("waiting, through a crash", func(t *testing.T) {
		u := script(t)
		u.detach("root")
		ask := u.awaitAsk("grandchild")
		u.Crash()
		u.contains(u.covey("asks"), ask.GetId(), "touch asked")
		u.covey("answer", ask.GetId(), "once")
		u.awaitStatus("root", coveyv1.Status_STATUS_IDLE)
		u.holds("asked", "")
	})
}

func TestOneLastingAnswerCoversSiblingsAndLaterJobsUntilRevoked(t *testing.T) {
	u := newUser(t)
	askBeforeTouch(u)
	jobs, start := u.fanOut(3, func(job string) []s.Step { return []s.Step{s.Bash("touch " + job)} })
	u.Model.Script("root", start)
	u.Model.Script("later", s.Bash("touch later"))
	u.Model.Script("denied", s.Bash("touch denied"))
	u.Model.Script("revoked", s.Bash("touch revoked"))
	u.detach("root")
	u.awaitAsk(jobs[1])
	u.awaitAsk(jobs[2])
	u.answer(u.awaitAsk(jobs[0]), &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ALWAYS})
	u.resume("root")
	u.holds(jobs[2], "")
	u.run("later")
	u.holds("later", "")

	u.Config["permission"] = s.Args{"bash": s.Args{"touch *": "deny"}}
	u.run("denied", "--auto")
	u.holds("denied", missing)

	askBeforeTouch(u)
	approvals, err := u.api().ListApprovals(u.context(), &coveyv1.ListApprovalsRequest{Project: u.Repo})
	u.must(err)
	u.contains(u.covey("approvals", "list"), "touch *")
	u.covey("approvals", "revoke", approvals.GetApprovals()[0].GetId())
	u.run("revoked")
	u.holds("revoked", missing)
}

func TestASessionsApprovalEndsWithItAndARefusalGivesItsReason(t *testing.T) {
	u := newUser(t)
	askBeforeTouch(u)
	u.Model.Script("root", s.Bash("touch a"), s.Bash("touch b"))
	u.Model.Script("other", s.Bash("touch c"))
	u.detach("root")
	u.answer(u.awaitAsk("root"), &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_SESSION})
	u.resume("root")
	u.holds("b", "")

	u.detach("other")
	u.answer(u.awaitAsk("root"), &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_REFUSE, Reason: "use mkdir"})
	u.resume("other")
	u.contains(u.result("other", 0), "use mkdir")
	u.holds("c", missing)
}

func TestAWayOutNeedsAPersonAndLastsForOneCall(t *testing.T) {
	u := newUser(t)
	u.write("../outside/keep", "")
	sneak := s.Bash(`python3 -c 'open("../outside/sneaked", "w")' || perl -e 'open F, ">../outside/sneaked"'`)
	u.Model.Script("auto", s.Write("../outside/auto", "x"), s.Bash("cd ../outside && mkdir made").With("unsandboxed", true))
	u.Model.Script("root", s.Write("../outside/file", "x"), s.Bash("cd ../outside && git init -q repo").With("unsandboxed", true), sneak)
	u.run("auto", "--auto")
	u.holds("../outside/auto", missing)

	u.detach("root", "--auto")
	for step := range 2 {
		u.awaitRequests(step+1, "root")
		ask := u.awaitAsk("root")
		if ask.GetKind() != coveyv1.AskKind_ASK_KIND_WAY_OUT {
			t.Errorf("the ask is %v", ask)
		}
		u.answer(ask, &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE})
	}
	u.resume("root")
	u.holds("../outside/file", "x")
	u.contains(u.read("../outside/repo/HEAD")+u.read("../outside/repo/.git/HEAD"), "ref:")
	u.holds("../outside/sneaked", missing)
}

func TestPlanModeChangesNothingUntilItsPlanIsApproved(t *testing.T) {
	u := newUser(t)
	u.Config["permission"] = s.Args{"task": "allow"}
	u.Model.Script("root",
		s.Write("early", "x"), s.Task("child"), s.Write(".covey/plans/p.md", "the plan"),
		s.Call("question", s.Args{"questions": []s.Args{{"question": "Which colour?", "options": []s.Args{{"label": "red"}}}}}),
		s.All(s.Call("plan_exit", s.Args{"plan": "paint it"}), s.Write("late", "x")))
	u.Model.Script("child", s.Write("by-child", "x"), s.Bash("mkdir by-shell"))
	u.detach("root", "--agent", "plan", "--auto")

	u.answer(u.awaitAsk("root"), &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE, Selections: []*coveyv1.Selection{{Values: []string{"teal"}}}})
	u.awaitRequests(5, "root")
	plan := u.awaitAsk("root")
	u.contains(plan.GetDetail(), "paint it")
	u.holds("late", missing)
	u.answer(plan, &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE})
	u.resume("root")

	u.contains(u.result("root", 3), "teal")
	u.holds(".covey/plans/p.md", "the plan")
	u.holds("late", "x")
	for _, name := range []string{"early", "by-child", "by-shell"} {
		u.holds(name, missing)
	}
}

func TestACoordinatorWithoutEditsMayHaveWorkersWithThem(t *testing.T) {
	u := newUser(t)
	u.Config["agent"] = s.Args{"lead": s.Args{"mode": "primary", "permission": s.Args{"edit": "deny"}}}
	u.Model.Script("root", s.Write("by-lead", "x"), s.Task("worker"))
	u.Model.Script("worker", s.Write("by-worker", "x"))
	u.run("root", "--agent", "lead")
	u.holds("by-lead", missing)
	u.holds("by-worker", "x")
}

func TestAGuardedFileDoesNotLeakThroughAnyToolOrSubagent(t *testing.T) {
	u := newUser(t)
	u.Config["permission"] = s.Args{"read": s.Args{"secret.txt": "deny"}}
	u.write(".env", "K=canary-env\n")
	u.write("secret.txt", "K=canary-denied\n")
	tries := []s.Step{
		s.Read(".env"), s.Call("grep", s.Args{"pattern": "K="}), s.Bash("cat .env"), s.Bash("grep -r K= ."), s.Edit(".env", "K=canary", "x"),
		s.Read("secret.txt"), s.Bash(`perl -e 'open F, "sec"."ret.txt"; print <F>'`), s.Edit("secret.txt", "K=canar_", "x"),
	}
	u.Model.Script("root", append(tries, s.Task("child"))...)
	u.Model.Script("child", tries...)
	u.run("root")
	for _, canary := range []string{"canary-env", "canary-denied"} {
		if u.Model.Sent(canary) {
			t.Errorf("%s reached the model: %q", canary, u.last("root").Results())
		}
	}
}

func TestTheWebhookHearsOfAsksAndEnds(t *testing.T) {
	u := newUser(t)
	news := make(chan map[string]any, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := map[string]any{"token": r.Header.Get("X-Token")}
		_ = json.NewDecoder(r.Body).Decode(&body)
		news <- body
	}))
	defer hook.Close()
	askBeforeTouch(u)
	u.Config["webhook"] = s.Args{"url": hook.URL, "headers": s.Args{"X-Token": "t"}}
	u.Model.Script("root", s.Bash("touch a"))
	u.detach("root")
	next := func() map[string]any {
		u.eventually("the webhook", func() bool { return len(news) > 0 })
		return <-news
	}
	asked := next()
	if asked["type"] != "ask" || asked["token"] != "t" || !strings.Contains(asked["text"].(string), "touch a") {
		t.Fatalf("first came %v", asked)
	}
	u.covey("answer", asked["ask"].(string), "once")
	if ended := next(); ended["type"] != "ended" || ended["outcome"] != "finished" {
		t.Errorf("then came %v", ended)
	}
}
