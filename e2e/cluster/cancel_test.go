package cluster_test

import (
	"context"
	"regexp"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestASubagentThatWasCancelledBeforeItChangedAnythingCanGoOn(t *testing.T) {
	u := newUser(t)
	model.Script("halt", s.Task("halted"))
	model.Script("halted", s.Bash("true"), s.NewGate().Then(s.Say("never")))
	u.exits(0, "run", "--detach", s.Prompt("halt"))
	u.await("the subagent", func() bool { return model.Count("halted") == 2 })
	u.exits(0, "cancel")

	model.Script("halt-over", s.Func(func(_ context.Context, r *s.Request) s.Reply {
		return s.Task("revived").With("task_id", regexp.MustCompile(`ses_\w+`).FindString(r.Results()[0]))
	}))
	model.Script("revived", s.Write("late.txt", "done\n"))
	u.exits(0, "run", "--continue", s.Prompt("halt-over"))
	u.exits(0, "apply")
	u.holds("late.txt", "done\n")
}
