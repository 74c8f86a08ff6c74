package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestChildrenWorkApartAndEveryKindOfChangeIsMerged(t *testing.T) {
	u := newUser(t)
	u.write("gone.txt", "x\n")
	u.write("old/name.txt", "one\ntwo\nthree\nfour\nfive\nsix\n")
	u.write("run.sh", "echo\n")
	u.must(u.Commit())
	gate := s.NewGate()
	u.Model.Script("root", s.All(s.Task("a"), s.Task("b")))
	u.Model.Script("a", s.Bash("git switch -qc other && rm gone.txt && mv old new && chmod +x run.sh && pwd"), gate.Then(s.Bash("ls")))
	u.Model.Script("b",
		s.Bash(`ln -s run.sh link && printf '\0\377' > `+u.Repo+`/blob && sed -i s/six/6/ old/name.txt`),
		gate.Then(s.Bash("ls; git branch --show-current")))

	u.detach("root")
	u.awaitRequests(2, "a", "b")
	u.holds("blob", missing)
	u.holds("gone.txt", "x\n")
	gate.Open()
	u.resume("root")

	u.contains(u.result("a", 0), u.Repo)
	u.contains(u.result("b", 1), "gone.txt", "main")
	if strings.Contains(u.result("a", 1), "blob") {
		t.Error("a saw b's unfinished work")
	}
	u.holds("gone.txt", missing)
	u.holds("new/name.txt", "one\ntwo\nthree\nfour\nfive\n6\n")
	u.holds("old/name.txt", missing)
	u.holds("blob", "\x00\xff")
	if target, _ := os.Readlink(filepath.Join(u.Repo, "link")); target != "run.sh" {
		t.Errorf("link leads to %q", target)
	}
	if stat, err := os.Stat(filepath.Join(u.Repo, "run.sh")); err != nil || stat.Mode()&0o100 == 0 {
		t.Errorf("run.sh is not executable: %v", err)
	}
	if branch, _ := u.Git("branch", "--all"); branch != "* main\n" {
		t.Errorf("the user's branches are now %q", branch)
	}
	if left := u.processes(); len(left) > 0 {
		t.Errorf("still running: %q", left)
	}
}

var taskID = regexp.MustCompile(`<task id="(\w+)"`)

// resumeTask goes on with the subagent that the last result tells of.
func resumeTask(job string) s.Step {
	return s.Func(func(_ context.Context, r *s.Request) s.Reply {
		return s.Task(job).With("task_id", taskID.FindStringSubmatch(r.Last())[1])
	})
}

func TestAConflictAppliesNothingAndTheChildCanBeResumed(t *testing.T) {
	u := newUser(t)
	u.write("f.txt", "value = 0\n")
	u.Model.Script("root", s.All(s.Task("a"), s.Task("b")), s.Bash("cat f.txt; ls"), s.Func(func(ctx context.Context, r *s.Request) s.Reply {
		return s.Task("mend").With("task_id", taskID.FindStringSubmatch(r.Results()[1])[1])
	}))
	u.Model.Script("a", s.Write("f.txt", "value = a\n"))
	u.Model.Script("b", s.Write("f.txt", "value = b\n"), s.Write("only-b.txt", "b\n"))
	u.Model.Script("mend", s.Read("f.txt"), s.Write("f.txt", "value = ab\n"))
	u.run("root")

	u.contains(u.result("root", 1), `state="conflict"`, "f.txt", "+value = b")
	if between := u.result("root", 2); !strings.Contains(between, "value = a") || strings.Contains(between, "only-b") {
		t.Errorf("after the conflict the parent saw %q", between)
	}
	u.contains(u.result("mend", 2), "<<<<<<<", "value = a", "value = b")
	u.holds("f.txt", "value = ab\n")
	u.holds("only-b.txt", "b\n")
}

func TestAFailedChildKeepsItsWorkForLater(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Task("a"), resumeTask("again"), s.Task("c").With("task_id", "ses_nonsense"))
	u.Model.Script("a", s.Write("half.txt", "kept\n"), s.Error(400, "it broke"))
	u.Model.Script("again", s.Write("rest.txt", "done\n"))
	u.run("root")
	u.contains(u.result("root", 0), `state="failed"`, "it broke")
	u.contains(u.result("root", 2), "no task with the id")
	u.holds("half.txt", "kept\n")
	u.holds("rest.txt", "done\n")
}

func TestExploreReadsItsParentsViewAndNestingStopsAtTwo(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Task("a"))
	u.Model.Script("a", s.Write("private.txt", "from-a\n"), s.Task("look").With("subagent_type", "explore"), s.Task("denied"))
	u.Model.Script("look", s.Call("grep", s.Args{"pattern": "from-a"}), s.Bash("sed -i s/a/b/ private.txt"))
	u.run("root")
	u.contains(u.result("look", 0), "private.txt")
	u.contains(u.result("look", 1), "Read-only")
	u.holds("private.txt", "from-a\n")
	if r := u.last("look"); r.Offers("task") || r.Offers("write") || u.Model.Count("denied") > 0 {
		t.Error("a subagent has more than it should")
	}
}

func TestChildrenBeyondTheLimitWaitInAQueue(t *testing.T) {
	u := newUser(t)
	u.Config["max_subagents"] = 3
	gate := s.NewGate()
	jobs, start := u.fanOut(10, func(job string) []s.Step { return []s.Step{gate.Then(s.Write(job, job))} })
	u.Model.Script("root", start)
	u.detach("root")
	u.eventually("three to run and seven to queue", func() bool {
		count := map[coveyv1.Status]int{}
		for _, session := range u.sessions() {
			count[session.GetStatus()]++
		}
		if count[coveyv1.Status_STATUS_THINKING] > 3 {
			t.Fatalf("more than three run: %v", count)
		}
		return count[coveyv1.Status_STATUS_THINKING] == 3 && count[coveyv1.Status_STATUS_QUEUED] == 7
	})
	gate.Open()
	u.resume("root")
	for _, job := range jobs {
		u.holds(job, job)
	}
}

func TestSiblingsShareOnePrefix(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.All(s.Task("a"), s.Task("b")))
	u.run("root")
	if a, b := string(u.last("a").Body), string(u.last("b").Body); strings.Replace(a, "job:a", "job:b", 1) != b {
		t.Errorf("the requests differ by more than their prompts:\n%s\n%s", a, b)
	}
}

func TestChildrenOutliveTheirParentsContinueAsNew(t *testing.T) {
	u := newUser(t)
	gate := s.NewGate()
	writers, start := u.fanOut(3, func(job string) []s.Step {
		return []s.Step{s.Bash("echo one >> " + job), gate.Then(s.Bash("echo two >> " + job))}
	})
	const idlers = 450 // they fill most of the parent's history, and the wakes of steering the rest
	for i := range idlers {
		start = s.All(start, s.Task(fmt.Sprint("idle", i)).With("subagent_type", "explore"))
	}
	u.Model.Script("root", start)
	u.detach("root")
	u.awaitRequests(1, fmt.Sprint("idle", idlers-1))
	client, root := u.api(), u.sessions()["root"].GetId()
	u.eventually("the parent to continue as new", func() bool {
		must(client.Prompt(u.context(), &coveyv1.PromptRequest{SessionId: root, Text: "go on"}))
		time.Sleep(30 * time.Millisecond)
		log, _ := os.ReadFile(sdk.LogPath(u.Env()))
		return strings.Contains(string(log), "continuing as new")
	})
	gate.Open()
	u.resume("root")
	for _, job := range writers {
		u.holds(job, "one\ntwo\n")
		if n := u.Model.Count(job); n != 3 {
			t.Errorf("%s made %d requests, want 3", job, n)
		}
	}
	u.contains(u.result("root", idlers+2), s.Answer(fmt.Sprint("idle", idlers-1)))
}

// views lists the subagents whose views are on disk.
func (u *user) views() []string {
	views := must(filepath.Glob(u.Env().DataDir() + "/host/projects/*/views/*"))
	for i, view := range views {
		views[i] = filepath.Base(view)
	}
	return views
}

func TestInterruptCancelsEveryDescendantAndProcess(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Bash("sleep 1001 &"), s.All(s.Task("a"), s.Task("b"), s.Task("thinking")))
	u.Model.Script("a", s.Bash("echo x > a.txt; setsid sleep 1002 & sleep 1003"))
	u.Model.Script("b", s.Task("grandchild").With("subagent_type", "explore"))
	u.Model.Script("grandchild", s.Bash("sleep 1004"))
	u.Model.Script("thinking", s.NewGate().Then(s.Say("never")))
	cmd, wait := u.start("run", s.Prompt("root"))
	u.awaitRequests(1, "grandchild", "thinking")
	u.eventually("the commands", func() bool {
		p := u.processes()
		return slices.Contains(p, "sleep 1003") && slices.Contains(p, "sleep 1004")
	})

	u.must(cmd.Process.Signal(syscall.SIGINT))
	if result := wait(); result.Status != 130 {
		t.Fatalf("ended with %+v", result)
	}
	if left := u.processes(); len(left) > 0 {
		t.Errorf("still running: %q", left)
	}
	sessions := u.sessions()
	for name, session := range sessions {
		if session.GetEnded().GetOutcome() != coveyv1.Outcome_OUTCOME_CANCELLED {
			t.Errorf("%s is %v", name, session.GetStatus())
		}
	}
	u.holds("a.txt", missing)
	u.contains(u.covey("diff", "-s", sessions["a"].GetId()), "a.txt")
	if views := u.views(); !slices.Equal(views, []string{sessions["a"].GetId()}) {
		t.Errorf("only one subagent changed anything, and the views %q are left", views)
	}
	u.run("next", "--continue") // the model refuses a history with an unanswered call
}

func TestOneChildCanBeSteeredAndAnotherCancelled(t *testing.T) {
	u := newUser(t)
	gate := s.NewGate()
	u.Model.Script("root", s.All(s.Task("doomed"), s.Task("steered")))
	u.Model.Script("doomed", s.Bash("touch doomed; sleep 1000"))
	u.Model.Script("steered", gate.Then(s.Write("kept", "yes")))
	u.detach("root")
	u.awaitRequests(1, "doomed", "steered")
	sessions := u.sessions()
	u.covey("cancel", "-s", sessions["doomed"].GetId())
	u.covey("steer", "-s", sessions["steered"].GetId(), "use tabs")
	u.covey("steer", "be brief")
	gate.Open()
	u.resume("root")
	u.contains(u.result("root", 0), `state="cancelled"`)
	u.contains(u.last("steered").Last(), "use tabs")
	u.contains(u.last("root").Last(), "be brief")
	u.holds("doomed", missing)
	u.holds("kept", "yes")
}

func TestABackgroundTaskRunsBesideItsParentAndReportsLater(t *testing.T) {
	u := newUser(t)
	gate := s.NewGate()
	u.Model.Script("root", s.Task("a").With("background", true), s.Write("mine", "root"), s.Say("Waiting for it."))
	u.Model.Script("a", gate.Then(s.Write("theirs", "a")))
	u.detach("root")
	u.awaitRequests(3, "root")
	u.awaitStatus("root", coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS)
	u.holds("mine", "root")
	gate.Open()
	u.resume("root")
	u.contains(u.last("root").Last(), s.Answer("a"), "theirs")
	u.holds("theirs", "a")
}

func TestAChildThatEndsInSilenceIsSummarised(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Task("a"))
	u.Model.Script("a", s.Write("f", "x"), s.Say(""))
	u.run("root")
	u.contains(u.result("root", 0), "Scripted notes")
}

func TestAFolderThatIsNoRepositoryWorks(t *testing.T) {
	u := newUser(t)
	u.must(os.RemoveAll(filepath.Join(u.Repo, ".git")))
	u.Model.Script("root", s.Call("grep", s.Args{"pattern": "project"}), s.Task("a"))
	u.Model.Script("a", s.Edit("README.md", "A project", "A folder"))
	u.run("root")
	u.contains(u.result("root", 0), "README.md")
	u.holds("README.md", "A folder.\n")
	u.covey("undo")
	u.holds("README.md", "A project.\n")
}

func TestAChildSearchesItsOwnVersionOfFilesThatHaveSinceChanged(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	u.write("had.txt", "the needle\n")
	u.write("lacked.txt", "hay\n")
	u.write("mine.txt", "hay\n")
	u.must(u.Commit())
	u.Model.Script("root", s.All(s.Task("quick"), s.Task("slow")))
	u.Model.Script("quick", s.Write("had.txt", "hay\n"), s.Write("lacked.txt", "the needle\n"))
	u.Model.Script("slow", s.Write("mine.txt", "the needle\n"), gate.Then(s.Call("grep", s.Args{"pattern": "the needle"})))
	u.detach("root")
	u.eventually("the first merge", func() bool { return u.read("lacked.txt") == "the needle\n" })
	gate.Open()
	u.resume("root")
	if found := u.result("slow", 1); !strings.Contains(found, "had.txt") || !strings.Contains(found, "mine.txt") || strings.Contains(found, "lacked.txt") {
		t.Errorf("the child found:\n%s", found)
	}
}
