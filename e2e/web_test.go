package e2e_test

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/covey-dev/covey/clients/web/webtest"
	s "github.com/covey-dev/covey/e2e/scripted"
)

func newBrowserUser(t *testing.T) *user {
	t.Helper()
	if err := webtest.Missing(); err != nil {
		t.Skip(err)
	}
	return newUser(t)
}

func (u *user) browse(script string, args ...string) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), 3*patience)
	defer cancel()
	_, err := u.Browse(ctx, script, args...)
	u.must(err)
}

func (u *user) askBefore(pattern string) {
	u.Config["permission"] = s.Args{"bash": s.Args{pattern: "ask"}}
}

func TestWebConsoleTakesAJobFromPromptToUndo(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	u := newBrowserUser(t)
	u.askBefore("node *")
	u.write("cart.js", "export function total(items) {\n  let sum = 0;\n  for (const { price, count } of items) sum += price * count;\n  return sum;\n}\n")
	u.must(u.Commit())
	u.Model.Script(s.Aside, s.Say("Fix the cart's rounding"))
	look := s.All(s.Say("I will start with `cart.js`."), s.Read("cart.js"))
	look.Reasoning = "Sums of floats drift, so the total needs rounding once, at the end."
	u.Model.Script("root", look,
		s.Call("question", s.Args{"questions": []s.Args{{"header": "Rounding", "question": "How should half a cent be rounded?", "options": []s.Args{
			{"label": "Half up", "description": "What most shops do"}, {"label": "Half to even", "description": "What banks do"},
		}}}}),
		s.Edit("cart.js", "return sum;", "return Math.round(sum * 100) / 100;"),
		s.Bash("node --version"),
		s.All(s.Say("Now each module gets a review."), s.Task("price"), s.Task("stock"), s.Task("tax")),
		s.Write(markup+" é.txt", "A name that is not markup.\n"),
		s.Say("All three modules are **reviewed**, and `total` now rounds once.\n\n| Module | Finding |\n|---|---|\n| price | fine |\n| stock | fine |\n\n"+
			"- These stay text: "+markup+" ![pixel](/pixel.png) [link](javascript:alert(1))\n\n```js\ntotal([{ price: 0.1, count: 3 }]) // 0.3\n```"))
	for i, module := range []string{"price", "stock", "tax"} {
		u.Model.Script(module, s.After(time.Duration(i)*400*time.Millisecond, s.Write(module+".md", "Reviewed.\n")))
	}

	u.browse("journey.mjs")
	u.contains(u.result("root", 1), "Half up")
	if !u.Model.Sent("totals are off by a cent") {
		t.Error("the attachment never reached the model")
	}
}

func TestWebConsoleRunsCommandsAndAttachesMentions(t *testing.T) {
	u := newBrowserUser(t)
	u.Config["command"] = s.Args{"audit": s.Args{"description": "Audit a module", "template": "Audit $1 in !`echo depth`. " + s.Prompt("command")}}
	u.write("docs/to do.md", "line-one\nline-two\nline-three\nline-four\n")
	u.write("a.env", "accepted-secret")
	u.write("b.env", "withheld-secret")
	u.Model.Script("command")
	u.Model.Script("mention")
	u.browse("composer.mjs")
	u.holds("by-hand", "")
	for text, want := range map[string]bool{
		"Audit cart in depth.": true, "line-two": true, "line-three": true, "accepted-secret": true, "line-one": false, "line-four": false, "withheld-secret": false,
	} {
		if u.Model.Sent(text) != want {
			t.Errorf("whether the model was sent %q should be %v", text, want)
		}
	}
}

func TestWebConsoleAppliesWorkThatDidNotMerge(t *testing.T) {
	u := newBrowserUser(t)
	u.write("price.txt", "old\n")
	u.must(u.Commit())
	u.Model.Script("root", s.All(s.Task("first"), s.Task("second")))
	u.Model.Script("first", s.Bash("echo first > price.txt"))
	u.Model.Script("second", s.Bash("echo second | tee price.txt second.txt"))
	u.covey("run", s.Prompt("root"))
	u.browse("apply.mjs")
	u.holds("second.txt", "second\n")
}

func TestWebConsoleAppliesATryThatWasNotPicked(t *testing.T) {
	u := newBrowserUser(t)
	u.Model.Script("try", signedTries()...)
	u.Model.Script(s.Aside, s.Say("WINNER: 1"))
	u.covey("best", "-n", "2", "-m", "scripted/model", "-m", "scripted/other", s.Prompt("try"))
	u.holds("answer", "by model\n")
	u.browse("best.mjs")
	u.holds("answer", "by other\n")
}

func TestWebConsoleNotifiesFromTheDesktopWindow(t *testing.T) {
	if _, err := exec.LookPath("Xvfb"); err != nil {
		t.Skip(err)
	}
	u := newBrowserUser(t)
	u.askBefore("touch *")
	u.Model.Script("root", s.Bash("touch tidy"))
	u.Model.Script("brief")
	u.browse("desktop.mjs")
}

func TestWebConsoleCatchesUp(t *testing.T) {
	u := newBrowserUser(t)
	u.askBefore("touch *")
	u.Model.Script("first", s.All(s.Say("Before the cut."), s.Bash("touch first")))
	u.Model.Script("second", s.Bash("touch second"))
	u.browse("reconnect.mjs")
	u.holds("second", "")
}

func TestWebConsoleShowsAMapsProgress(t *testing.T) {
	u := newBrowserUser(t)
	u.Model.Script("price", s.Write("price.md", "x\n"))
	u.Model.Script("stock", s.Write("stock.md", "x\n"))
	u.Model.Script("tax", s.NewGate().Then(s.Say("never")))
	u.covey("map", "--detach", "--from", "echo price; echo stock; echo tax", "Review [[job:{}]]")
	u.browse("map.mjs")
}

func TestWebConsoleDrawsOnlyWhatIsInView(t *testing.T) {
	u := newBrowserUser(t)
	_, err := u.OpenLarge(u.context(), 1000, 400)
	u.must(err)
}
