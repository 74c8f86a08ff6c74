package e2e_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workflows"
)

var outage = flag.Duration("outage", 0, "how long, at least, the laptop sleeps and a disk stays full")

func TestFaultOfALaptopsSleep(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	jobs, start := u.fanOut(3, func(job string) []s.Step {
		return []s.Step{s.Bash("echo one >> " + job), gate.Then(s.Bash("echo two >> " + job))}
	})
	awake := filepath.Join(u.Root, "awake")
	u.Model.Script("slow", s.Bash("echo one >> slow; until [ -e "+awake+" ]; do sleep 0.1; done; echo two >> slow"))
	u.Model.Script("root", s.All(start, s.Task("slow")))
	client, wait := u.start("run", s.Prompt("root"))
	u.awaitRequests(2, jobs...)
	u.eventually("the command", func() bool { return slices.Contains(u.processes(), "sleep 0.1") })

	daemon := u.Daemon()
	signal := func(signal syscall.Signal) {
		for _, pid := range []int{client.Process.Pid, daemon} {
			u.must(syscall.Kill(pid, signal))
		}
		for _, pid := range world.Descendants(daemon) {
			_ = syscall.Kill(pid, signal) // it may have just ended
		}
	}
	signal(syscall.SIGSTOP)
	u.Model.CloseClientConnections()
	time.Sleep(max(*outage, workflows.HeartbeatTimeout+3*time.Second))
	signal(syscall.SIGCONT)
	u.must(os.WriteFile(awake, nil, 0o600))
	gate.Open()

	if result := wait(); result.Status != 0 || u.Daemon() != daemon {
		t.Fatalf("the job ended with %+v", result)
	}
	for _, job := range append(jobs, "slow") {
		u.holds(job, "one\ntwo\n")
	}
	if n := u.Model.Count("root") + u.Model.Count("slow"); n != 4 {
		t.Errorf("the agents that were not cut off made %d requests, want 4", n)
	}
}

func TestFaultOfAUserWhoEditsAndSwitchesBranchDuringAFanOut(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	const lines = "top\n\n\n\nmiddle\n\n\n\nbottom\n"
	for _, name := range []string{"apart", "clash", "gone"} {
		u.write(name, lines)
	}
	u.must(u.Commit())
	must(u.Git("switch", "-qc", "other"))
	must(u.Git("rm", "-q", "gone"))
	u.write("apart", strings.Replace(lines, "middle", "branch", 1))
	u.must(u.Commit())
	must(u.Git("switch", "-q", "main"))

	jobs := []string{"apart", "clash", "gone"}
	for _, job := range jobs {
		u.Model.Script(job, s.Edit(job, "top", "agent"), gate.Then(s.Bash("git branch --show-current; cat apart clash gone; touch by-"+job)))
	}
	u.Model.Script("root", s.All(s.Task("apart"), s.Task("clash"), s.Task("gone")))
	u.detach("root")
	u.awaitRequests(2, jobs...)
	must(u.Git("switch", "-q", "other"))
	u.write("apart", strings.Replace(u.read("apart"), "bottom", "mine", 1))
	u.write("clash", strings.Replace(lines, "top", "mine", 1))
	users, git := u.files(), u.gitState()
	gate.Open()
	u.resume("root")

	for _, job := range jobs {
		if saw := u.result(job, 1); !strings.Contains(saw, "main") || strings.Count(saw, "middle") != 3 || strings.Contains(saw, "mine") {
			t.Errorf("%s's files moved under it: %q", job, saw)
		}
	}
	u.contains(u.result("root", 1), `state="conflict"`)
	u.contains(u.result("root", 2), `state="conflict"`)
	u.same("the merges", u.files(), map[string]string{
		"README.md": users["README.md"], "clash": users["clash"], "apart": "agent\n\n\n\nbranch\n\n\n\nmine\n", "by-apart": "",
	})
	u.covey("undo")
	u.same("undo", u.files(), users)
	u.same("the job", u.gitState(), git)
}

func TestFaultOfTwoJobsInOneCheckout(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	u.write("shared", "left\n\n\n\nright\n")
	u.must(u.Commit())
	ids := map[string]string{}
	for _, job := range []string{"left", "right"} {
		u.Model.Script(job, gate.Then(s.Task(job+"-child")), s.Write(job+".txt", job))
		u.Model.Script(job+"-child", s.Edit("shared", job, job+"!"), s.Bash("echo x >> "+job+".log"))
		ids[job] = u.detach(job)
	}
	u.awaitRequests(1, "left", "right")
	gate.Open()
	for job, id := range ids {
		u.contains(u.covey("resume", id), s.Answer(job))
	}
	want := map[string]string{
		"README.md": u.read("README.md"), "shared": "left!\n\n\n\nright!\n",
		"left.txt": "left", "left.log": "x\n", "right.txt": "right", "right.log": "x\n",
	}
	u.same("both jobs", u.files(), want)

	u.covey("undo", "-s", ids["left"])
	want["shared"] = "left\n\n\n\nright!\n"
	delete(want, "left.txt")
	delete(want, "left.log")
	u.same("the undo of one", u.files(), want)
}

func TestFaultOfAnUndoThatIsCutOff(t *testing.T) {
	for name, next := range map[string]func(*user){
		"the next job sees it whole": func(u *user) {
			u.Model.Script("next", s.Bash("ls"))
			u.run("next")
			if listed := u.result("next", 0); strings.Contains(listed, "many") {
				u.t.Errorf("the next job saw %q", listed)
			}
		},
		"a second try takes back no more": func(u *user) { u.covey("undo") },
		"a compaction completes it first": func(u *user) { u.covey("compact") },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.Model.Script("first", s.Write("kept", "x"))
			u.Model.Script("second", s.Bash("mkdir many; cd many; touch $(seq 1000 2999)"))
			u.run("first")
			want := u.files()
			u.run("second", "--continue")
			daemon := u.Daemon()
			// An undo that ends before it can be caught is taken back and tried again.
			for caught := false; !caught; {
				_, wait := u.start("undo")
				for deadline := time.Now().Add(patience); u.read("many/1000") != missing && time.Now().Before(deadline); {
					time.Sleep(200 * time.Microsecond)
				}
				u.must(syscall.Kill(daemon, syscall.SIGSTOP))
				if left, _ := os.ReadDir(filepath.Join(u.Repo, "many")); len(left) > 500 {
					caught = true
					u.must(syscall.Kill(daemon, syscall.SIGKILL))
					wait()
				} else {
					u.must(syscall.Kill(daemon, syscall.SIGCONT))
					wait()
					u.covey("redo")
				}
			}
			id := u.sessions()["root"].GetId()
			next(u)
			u.same("the crash", u.files(), want)
			u.covey("redo", "-s", id)
			if n := len(u.files()); n != len(want)+2000 {
				t.Errorf("redo left %d files", n)
			}
		})
	}
}

func TestFaultOfALostWake(t *testing.T) {
	u := newUser(t)
	u.Vars["COVEY_IDLE"] = "4s" // it also sets how often the daemon looks
	u.Model.Script("root", s.Call("question", s.Args{"questions": []s.Args{{"question": "Which?"}}}))
	u.detach("root")
	var id string
	u.eventually("the question", func() bool {
		root := u.sessions()["root"]
		id = root.GetId()
		return len(root.GetAsks()) > 0
	})
	time.Sleep(500 * time.Millisecond) // for the workflow to fall asleep

	events := must(store.OpenSQLite(u.context(), filepath.Join(u.Env().DataDir(), "covey.db")))
	defer events.Close()
	appendUnseen := func(payload proto.Message, age time.Duration) {
		must(sessionlog.New(events, bus.New()).Update(u.context(), id, 0, func(*transcript.State) ([]*coveyv1.Event, error) {
			appended := transcript.Events(payload)
			appended[0].Time = timestamppb.New(time.Now().Add(-age))
			return appended, nil
		}))
	}
	appendUnseen(&coveyv1.CancelRequested{}, 0)
	u.covey("session", "rename", id, "seen") // the daemon now knows of the cancel, but wakes nothing
	appendUnseen(&coveyv1.Titled{Title: "long quiet"}, time.Hour)
	u.eventually("the job to end", func() bool {
		return u.sessions()["root"].GetEnded().GetOutcome() == coveyv1.Outcome_OUTCOME_CANCELLED
	})
}
