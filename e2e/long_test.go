package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (u *user) summaries() (n int) {
	for _, r := range u.Model.Requests(s.Aside) {
		if r.Holds("<transcript>") {
			n++
		}
	}
	return n
}

// bulkyReads scripts steps of three reads, each of about 2,500 tokens.
func bulkyReads(u *user, n int) (steps []s.Step) {
	for i := range n {
		var batch s.Reply
		for k := range 3 {
			name := fmt.Sprintf("f%d-%d.txt", i, k)
			u.write(name, strings.Repeat(name+" has this line again and again\n", 200))
			batch = s.All(batch, s.Read(name))
		}
		steps = append(steps, batch)
	}
	return steps
}

func TestCompactionKeepsTheRequestTheTodosAndTheHistory(t *testing.T) {
	u := newUser(t)
	u.Context = 30_000
	todo := s.Call("todowrite", s.Args{"todos": []s.Args{{"content": "polish the knobs", "status": "pending"}}})
	u.Model.Script("b", append([]s.Step{todo}, bulkyReads(u, 12)...)...)
	u.run("a")
	u.run("b", "--continue")

	if n := u.summaries(); n < 2 {
		t.Errorf("%d compactions", n)
	}
	for _, r := range slices.Concat(u.Model.Requests("b"), u.Model.Requests(s.Aside)) {
		if len(r.Body)/4 > u.Context {
			t.Errorf("a request of %d bytes does not fit", len(r.Body))
		}
	}
	if last := u.last("b"); !last.Holds(s.Prompt("b")) || !last.Holds("polish the knobs") || last.Holds(s.Prompt("a")) {
		t.Errorf("after compaction the model was sent:\n%s", last.Messages[1].Content)
	}
	u.contains(u.covey("export"), s.Answer("a"), "f0-0.txt has this line")
}

func TestOldOutputIsPrunedBeforeAnythingIsSummarised(t *testing.T) {
	u := newUser(t)
	u.Context = 100_000
	u.Model.Script("root", bulkyReads(u, 16)...)
	u.run("root")
	results := u.last("root").Results()
	if u.summaries() > 0 || len(results) != 48 {
		t.Fatalf("%d summaries, %d results", u.summaries(), len(results))
	}
	u.contains(results[0], "removed")
	u.contains(results[36], "again and again")
}

func TestAProvidersOverflowIsRecoveredFrom(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Read("README.md"), s.Error(400, "This model's maximum context length is 100 tokens (context_length_exceeded)"), s.Write("done", "x"))
	u.run("root")
	u.holds("done", "x")
	if u.summaries() != 1 {
		t.Errorf("%d summaries", u.summaries())
	}
}

func TestFruitlessCompactionsEndWithAClearError(t *testing.T) {
	u := newUser(t)
	u.Context = 30_000
	var steps []s.Step
	for i := range 20 {
		step := s.Bash(fmt.Sprint("echo ", i))
		step.Tokens = 50_000
		steps = append(steps, step)
	}
	u.Model.Script("root", steps...)
	u.contains(u.exits(1, "run", s.Prompt("root")).Stderr, "even after compaction")
	if n := u.summaries(); n > 3 {
		t.Errorf("%d summaries", n)
	}
}

func TestCompactOnRequest(t *testing.T) {
	u := newUser(t)
	u.Model.Script("a", bulkyReads(u, 2)...)
	u.run("a")
	u.covey("compact")
	u.run("b", "--continue")
	if last := u.last("b"); !last.Holds("Scripted notes") || last.Holds("f0-0.txt has this line") {
		t.Error("the conversation was not compacted")
	}
}

func TestADoomLoop(t *testing.T) {
	cycle := slices.Repeat([]s.Step{s.Read("README.md"), s.Bash("echo same")}, 10)
	t.Run("is warned of once and then stops a headless job", func(t *testing.T) {
		u := newUser(t)
		u.Model.Script("root", cycle...)
		u.contains(u.exits(1, "run", "--auto", s.Prompt("root")).Stderr, "doom loop")
		u.contains(u.result("root", 6), "three times")
		if n := u.Model.Count("root"); n != 8 {
			t.Errorf("%d requests, want 8", n)
		}
	})
	t.Run("asks where someone can answer", func(t *testing.T) {
		u := newUser(t)
		u.Model.Script("root", cycle[:9]...)
		u.detach("root", "--auto")
		u.answer(u.awaitAsk("root"), &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE})
		u.resume("root")
		u.contains(u.result("root", 6), "A project")
	})
	t.Run("is not made of waiting", func(t *testing.T) {
		u := newUser(t)
		u.Model.Script("root", slices.Repeat([]s.Step{s.Bash("sleep 1"), s.Read("README.md")}, 5)...)
		u.run("root")
		u.contains(u.result("root", 9), "A project")
	})
}

func TestAStepLimitIsEnforced(t *testing.T) {
	u := newUser(t)
	u.Config["agent"] = s.Args{"build": s.Args{"steps": 3}}
	u.Model.Script("root", s.Write("a", "x"), s.Write("b", "x"), s.Write("c", "x"))
	u.contains(u.exits(1, "run", s.Prompt("root")).Stderr, "limit of 3 steps")
	u.contains(u.last("root").Last(), "limit of steps")
	u.holds("b", "x")
	u.holds("c", missing)
}

func TestAnOutageAfterAGoodReplyParksTheJobUntilItIsOver(t *testing.T) {
	u := newUser(t)
	down := s.Error(503, "down for repairs")
	u.Model.Script("root", s.Bash("true"), down, down, down, down, s.Write("done", "x"))
	u.contains(u.run("root").Stderr, "down for repairs")
	u.holds("done", "x")
}

func TestALongWaitIsShownAndCanBeEndedOrCancelled(t *testing.T) {
	u := newUser(t)
	limited := s.Error(429, "quota used up")
	limited.Header = http.Header{"Retry-After": {"20000"}}
	u.Model.Script("root", limited)
	u.Model.Script("other", limited)
	u.detach("root")
	u.contains(u.awaitStatus("root", coveyv1.Status_STATUS_PARKED).GetActivity(), "quota used up")
	u.resume("root")

	u.detach("other")
	u.awaitStatus("root", coveyv1.Status_STATUS_PARKED)
	u.covey("cancel")

	u.Config["park_hours"] = 1
	u.Model.Script("past", s.Bash("true"), limited)
	u.contains(u.exits(1, "run", s.Prompt("past")).Stderr, "quota used up", "park_hours")
}

func TestAFallbackModelStandsInDuringAnOutage(t *testing.T) {
	u := newUser(t)
	u.Config["fallback_models"] = []string{"scripted/other"}
	u.Model.Script("root", s.Error(503, "down"), s.Error(503, "down"))
	u.contains(u.run("root").Stderr, "scripted/other")
	if model := u.last("root").Model; model != "other" {
		t.Errorf("the answer came from %q", model)
	}
}
