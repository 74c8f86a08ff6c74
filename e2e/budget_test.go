package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/covey-dev/covey/clients/sdk"
	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestChildrenCannotOvershootABudgetTogetherAndTheJobGoesOnWhenItIsRaised(t *testing.T) {
	for limit, within := range map[string]func(*coveyv1.Usage, int64) bool{
		"0.6usd": func(usage *coveyv1.Usage, _ int64) bool { return usage.GetCost() > 0.3 && usage.GetCost() <= 0.6 },
		"60ktokens": func(usage *coveyv1.Usage, _ int64) bool {
			return sdk.Tokens(usage) > 30_000 && sdk.Tokens(usage) <= 60_000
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
					sdk.AddUsage(usage, session.GetUsage())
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
	u.Model.Script("first", save("The billing tests need Redis."), save(fmt.Sprint("Log in with ", u.Vars["SCRIPTED_KEY"])), s.Say("Mended the Zebra parser. "+s.Answer("first")))
	u.Model.Script("second", s.Call("memory", s.Args{"action": "search", "text": "zebra"}))
	u.run("first")
	u.run("second")
	u.contains(u.result("first", 1), "Not saved")
	u.contains(u.result("second", 0), "Mended the Zebra parser")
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
