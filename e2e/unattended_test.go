package e2e_test

import (
	"context"
	"regexp"
	"slices"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestAnImportedLogRunsNoCommand(t *testing.T) {
	u := newUser(t)
	events := transcript.Events(&coveyv1.Created{}, &coveyv1.Prompted{Text: "old", Check: "touch checked", Agent: "build", Model: "scripted/model"},
		&coveyv1.Delivered{Seqs: []int64{2}}, &coveyv1.Ended{},
		&coveyv1.Replied{Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Call{
			Call: &coveyv1.ToolCall{Id: "c", ModelCallId: "c", Tool: "bash", Arguments: `{"command":"touch called"}`},
		}}}}})
	stream, err := u.api().ImportSession(u.context())
	u.must(err)
	u.must(stream.Send(&coveyv1.ImportSessionRequest{Project: u.Repo, Directory: u.Repo, Events: events}))
	imported, err := stream.CloseAndRecv()
	u.must(err)

	u.covey("compact", "-s", imported.GetSession().GetId())
	u.run("next", "-s", imported.GetSession().GetId())
	u.holds("checked", missing)
	u.holds("called", missing)
}

func TestAFailedTargetThatIsGoneOnWithMustStillPassItsCheck(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Call("map", s.Args{"prompt": "[[job:{}]]", "targets": []string{"a"}, "check": "test -e good"}),
		s.Func(func(_ context.Context, r *s.Request) s.Reply {
			return s.Task("again").With("task_id", regexp.MustCompile(`task_id (\w+)`).FindStringSubmatch(r.Last())[1])
		}))
	u.Model.Script("a", s.Write("bad", ""))
	u.run("root")
	u.contains(u.result("root", 1), "the check failed")
	u.holds("bad", missing)
}

func TestCancelEndsTheCommandThatListsAMapsTargets(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Call("map", s.Args{"prompt": "{}", "targets_command": "sleep 1005"}))
	u.detach("root")
	u.eventually("the command", func() bool { return slices.Contains(u.processes(), "sleep 1005") })
	u.covey("cancel")
	if left := u.processes(); len(left) > 0 {
		t.Errorf("still running: %q", left)
	}
}

func TestAMessageWithALargerBudgetSetsAParkedJobGoing(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Task("a"))
	u.Model.Script("a", s.Write("a", "1"), s.Write("a", "2"))
	u.exits(1, "run", "--budget", "2steps", s.Prompt("root"))
	u.covey("run", "--continue", "--budget", "20steps", "go on")
	u.holds("a", "2")
}

func TestAMapThatHasBegunIsNotAskedAboutAgain(t *testing.T) {
	u := newUser(t)
	u.Config["permission"] = s.Args{"map": "ask"}
	gate := s.NewGate()
	u.Model.Script("root", s.Call("map", s.Args{"prompt": "[[job:{}]]", "targets": []string{"a"}}))
	u.Model.Script("a", gate.Then(s.Write("a", "done")))
	u.detach("root", "--auto")
	u.awaitRequests(1, "a")
	u.covey("run", "--continue", "--detach", "--on-ask", "refuse", "go on")
	gate.Open()
	u.awaitStatus("root", coveyv1.Status_STATUS_IDLE)
	u.holds("a", "done")
}
