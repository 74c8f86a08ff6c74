package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	s "github.com/covey-dev/covey/e2e/scripted"
	usages "github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestChildrenCannotOvershootABudgetTogetherAndTheJobGoesOnWhenItIsRaised(t *testing.T) {
	for limit, within := range map[string]func(*coveyv1.Usage, int64) bool{
		"0.6usd": func(usage *coveyv1.Usage, _ int64) bool { return usage.GetCost() > 0.3 && usage.GetCost() <= 0.6 },
		"60ktokens": func(usage *coveyv1.Usage, _ int64) bool {
			return usages.Tokens(usage) > 30_000 && usages.Tokens(usage) <= 60_000
		},
		"20steps": func(_ *coveyv1.Usage, steps int64) bool { return steps == 20 },
	} {
		t.Run(limit, func(t *testing.T) {
			u := newUser(t)
			jobs, start := u.fanOut(16, func(job string) []s.Step { return []s.Step{s.Write(job, "1"), s.Write(job, "2")} })
			u.Model.Script("root", start)
			u.contains(u.exits(1, "run", "-m", "scripted/priced", "--budget", limit, s.Prompt("root")).Stderr, "covey resume --budget")
			usage, steps := &coveyv1.Usage{}, int64(0)
			u.eventually("every agent to park or end", func() bool {
				usage, steps = &coveyv1.Usage{}, 0
				for _, session := range u.sessions() {
					if sdk.Open(session) && !session.GetOverBudget() {
						return false
					}
					usages.Add(usage, session.GetUsage())
					steps += session.GetSteps()
				}
				return true
			})
			if !within(usage, steps) {
				t.Errorf("spent %v in %d steps", usage, steps)
			}

			u.Crash()
			u.exits(1, "resume")
			u.contains(u.covey("resume", "--budget", "100usd"), s.Answer("root"))
			for _, job := range jobs {
				u.holds(job, "2")
			}
		})
	}
}

func TestBudgetsOfTimeAndOfOneChild(t *testing.T) {
	u := newUser(t)
	u.Model.Script("slow", s.Bash("sleep 4"))
	u.contains(u.exits(1, "run", "--budget", "3s", s.Prompt("slow")).Stderr, "budget of 3s")
	u.covey("cancel")

	u.Model.Script("root", s.All(s.Task("thrifty"), s.Task("greedy")))
	u.Model.Script("thrifty", s.Write("a", "x"))
	u.Model.Script("greedy", s.Write("b", "1"), s.Write("b", "2"))
	u.run("root", "--child-budget", "2steps")
	u.contains(u.result("root", 1), "budget of 2 steps", "kept")
	u.holds("a", "x")
}

func TestAChildsBudgetCoversItsSubagentsAndAllItsTurns(t *testing.T) {
	u := newUser(t)
	var searches []s.Reply
	for i := range 8 {
		job := fmt.Sprint("grandchild", i)
		searches = append(searches, s.Task(job).With("subagent_type", "explore"))
		u.Model.Script(job, s.Bash("echo 1"), s.Bash("echo 2"))
	}
	again := s.Func(func(_ context.Context, r *s.Request) s.Reply {
		return s.Task("again").With("task_id", taskID.FindStringSubmatch(r.Last())[1])
	})
	u.Model.Script("wide", s.All(searches...))
	u.Model.Script("once", s.Write("a", "1"), s.Write("a", "2"), s.Write("a", "3"))
	u.Model.Script("again", s.Write("a", "4"), s.Write("a", "5"), s.Write("a", "6"))
	u.Model.Script("root", s.Task("wide"), s.Task("once"), again)
	u.run("root", "--child-budget", "6steps")

	steps := u.Model.Count("wide")
	for i := range searches {
		steps += u.Model.Count(fmt.Sprint("grandchild", i))
	}
	if resumed := u.Model.Count("again"); steps != 6 || resumed != 2 {
		t.Errorf("a subagent's tree took %d steps, and one that had taken 4 took %d more", steps, resumed)
	}
	u.contains(u.result("root", 0), "budget of 6 steps")
	u.contains(u.result("root", 2), "budget of 6 steps")
	u.holds("a", "3")
}

func TestAReplyThatIsCancelledHalfWayIsCounted(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Reply{Text: strings.Repeat("word ", 3000), Pace: 10 * time.Millisecond})
	u.detach("root", "-m", "scripted/priced", "--title", "root")
	u.awaitRequests(1, "root")
	stream, err := u.api().Watch(u.context(), &coveyv1.WatchRequest{SessionId: u.sessions()["root"].GetId(), Deltas: true})
	u.must(err)
	for heard := false; !heard; {
		news, err := stream.Recv()
		u.must(err)
		heard = len(news.GetDeltas()) > 0
	}
	u.covey("cancel")
	if usage := u.awaitStatus("root", coveyv1.Status_STATUS_IDLE).GetUsage(); usage.GetInputTokens() < 1000 || usage.GetOutputTokens() == 0 || usage.GetCost() == 0 {
		t.Errorf("counted %v", usage)
	}
}

func TestAMoneyBudgetNeedsAKnownPrice(t *testing.T) {
	u := newUser(t)
	u.contains(u.exits(1, "run", "--budget", "5usd", s.Prompt("root")).Stderr, "scripted/model is not known")
	if u.Model.Count("root") > 0 {
		t.Error("the model was called")
	}
}

func TestMemoryReachesLaterSessionsOfItsProjectOnly(t *testing.T) {
	u := newUser(t)
	save := func(text string) s.Reply {
		return s.Call("memory", s.Args{"action": "save", "text": text, "source": "the Makefile"})
	}
	u.Model.Script("first", save("The billing tests need Redis."), save(fmt.Sprint("Log in with ", u.Vars["SCRIPTED_KEY"])), s.Say("Mended the Zebra parser with "+u.Vars["SCRIPTED_KEY"]+". "+s.Answer("first")))
	u.Model.Script("second", s.Call("memory", s.Args{"action": "search", "text": "zebra"}), save("The billing tests need Valkey."))
	u.run("first")
	u.run("second")
	u.contains(u.result("first", 1), "Not saved")
	u.contains(u.result("second", 0), "Mended the Zebra parser with [secret].")
	u.contains(u.covey("session", "search", "ZEBRA", "mended"), "Zebra parser")
	if first, second := u.Model.Requests("first")[0], u.Model.Requests("second")[0]; !second.Holds("need Redis") || first.Messages[0].Content != second.Messages[0].Content {
		t.Error("the fact should be sent, and outside the system prompt")
	}

	u.write("../elsewhere/file", "")
	u.run("stranger", "--dir", "../elsewhere")
	id := strings.Fields(strings.Split(u.covey("memory", "list"), "\n")[1])[0]
	u.exits(1, "memory", "forget", id, "--dir", "../elsewhere")
	u.covey("memory", "edit", id, "The billing tests need Valkey.")
	u.run("third")
	u.covey("memory", "forget", id)
	u.run("fourth")
	if u.last("stranger").Holds("billing") || !u.last("third").Holds("Valkey") || u.last("fourth").Holds("billing") {
		t.Error("a memory went where it should not, or not where it should")
	}
}
