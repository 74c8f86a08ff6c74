package e2e_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// halfwayFanOut scripts children that append one line, wait at the gate, and append another.
func halfwayFanOut(u *user, gate *s.Gate) (jobs []string, check func()) {
	jobs, start := u.fanOut(6, func(job string) []s.Step {
		return []s.Step{s.Bash("echo one >> " + job), gate.Then(s.Bash("echo two >> " + job))}
	})
	u.Model.Script("root", s.Bash("echo x >> root.log"), start)
	return jobs, func() {
		u.holds("root.log", "x\n")
		for _, job := range jobs {
			u.holds(job, "one\ntwo\n")
		}
		if n := u.Model.Count("root"); n != 3 {
			u.t.Errorf("the root made %d requests, want 3", n)
		}
	}
}

func TestAFanOutSurvivesTheLossOfTemporalsDatabase(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"deleted": os.Remove,
		"corrupt": func(path string) error { return os.WriteFile(path, []byte("not a database"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			u, gate := newUser(t), s.NewGate()
			jobs, check := halfwayFanOut(u, gate)
			u.detach("root")
			u.awaitRequests(2, jobs...)
			u.Crash()
			u.must(damage(filepath.Join(u.Env().RunDir(), "temporal", "temporal.db")))
			gate.Open()

			u.contains(u.awaitStatus("root", coveyv1.Status_STATUS_PARKED).GetActivity(), "covey resume")
			u.resume("root")
			check()
		})
	}
}

func TestAFanOutSurvivesDamageToTemporalsDatabaseWhileItRuns(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"deleted": os.Remove,
		"corrupt": func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("junk"), 1<<18), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			u, gate := newUser(t), s.NewGate()
			jobs, check := halfwayFanOut(u, gate)
			_, wait := u.start("run", s.Prompt("root"))
			u.awaitRequests(2, jobs...)
			u.must(damage(filepath.Join(u.Env().RunDir(), "temporal", "temporal.db")))
			gate.Open()
			u.contains(wait().Stdout, s.Answer("root"))
			check()
		})
	}
}

func TestAnAttachedClientCarriesItsJobThroughACrash(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	jobs, check := halfwayFanOut(u, gate)
	_, wait := u.start("run", s.Prompt("root"))
	u.awaitRequests(2, jobs...)
	u.Crash()
	gate.Open()
	u.contains(wait().Stdout, s.Answer("root"))
	check()
}

func TestANewerDaemonTakesOverWithoutLosingAJob(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	u.Bin = filepath.Join(u.Root, "bin")
	u.must(exec.Command("cp", "-r", bin, u.Bin).Run())
	u.Model.Script("root", s.Bash("touch started; until [ -e go-on ]; do sleep 0.05; done; echo whole >> log"), gate.Then(s.Bash("echo after >> log")))
	u.detach("root")
	u.eventually("the command", func() bool { return u.read("started") != missing })
	old := u.Daemon()

	later := time.Now().Add(time.Hour)
	u.must(os.Chtimes(filepath.Join(u.Bin, "coveyd"), later, later))
	delete(u.Vars, "SCRIPTED_KEY") // the job's key can only come from the old daemon
	_, wait := u.start("session", "list")
	time.Sleep(time.Second)
	u.write("go-on", "")
	if result := wait(); result.Status != 0 || u.Daemon() == old {
		t.Fatalf("no take-over: %+v", result)
	}
	gate.Open()
	u.awaitStatus("root", coveyv1.Status_STATUS_IDLE)
	u.holds("log", "whole\nafter\n")
	u.contains(u.last("root").Header.Get("Authorization"), world.Key)
}

func TestStopLeavesTheJobToBeResumed(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Bash("echo x >> log; sleep 1000"))
	_, wait := u.start("run", s.Prompt("root"))
	u.eventually("the command", func() bool { return u.read("log") == "x\n" })
	family := world.Descendants(u.Daemon())
	u.covey("stop")
	if result := wait(); result.Status != 1 || !strings.Contains(result.Stderr, "covey resume") {
		t.Errorf("the client ended with %+v", result)
	}
	u.eventually("the sandbox to go", func() bool { return !slices.ContainsFunc(family, world.Alive) })
	u.resume("root")
	u.contains(strings.ToLower(u.result("root", 0)), "interrupted")
	u.holds("log", "x\n")
	u.covey("undo")
	u.holds("log", missing)
}

func TestAJobWithoutItsCallerCanStillBeCancelled(t *testing.T) {
	u := newUser(t)
	jobs, _ := halfwayFanOut(u, s.NewGate())
	u.detach("root")
	u.awaitRequests(2, jobs...)
	u.Crash()
	u.covey("cancel")
	for name, session := range u.sessions() {
		if session.GetEnded().GetOutcome() != coveyv1.Outcome_OUTCOME_CANCELLED {
			t.Errorf("%s is %v", name, session.GetStatus())
		}
	}
}

func TestADeadToolWorkerInterruptsItsCommandOnly(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Bash("echo x >> log; sleep 1000"), s.Bash("echo y >> log"))
	u.detach("root")
	u.eventually("the command", func() bool { return u.read("log") == "x\n" })
	for _, pid := range world.Descendants(u.Daemon()) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	u.resume("root")
	u.contains(strings.ToLower(u.result("root", 0)), "interrupted")
	u.holds("log", "x\ny\n")
}

func TestASlowCommandIsRejoinedAndNotRunAgain(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Bash("echo x >> log; echo early; sleep 5; echo late"))
	u.run("root")
	u.contains(u.result("root", 0), "early", "late")
	u.holds("log", "x\n")
}

func TestClientsThatRaceGetOneDaemonWhichExitsWhenIdle(t *testing.T) {
	u := newUser(t)
	u.Vars["COVEY_IDLE"] = "3s"
	gate := s.NewGate()
	u.Model.Script("root", gate.Then(s.Say(s.Answer("root"))))
	var clients sync.WaitGroup
	for range 20 {
		_, wait := u.start("run", s.Prompt("root"))
		clients.Go(func() { u.contains(wait().Stdout, s.Answer("root")) })
	}
	u.awaitRequests(20, "root")
	daemon := u.Daemon()
	time.Sleep(4 * time.Second)
	gate.Open()
	clients.Wait()
	if n := u.Model.Count("root"); n != 20 {
		t.Errorf("%d requests for 20 jobs", n)
	}
	u.eventually("the daemon to exit", func() bool { return !world.Alive(daemon) })
}

func TestStateIsPrivateAndHoldsNoKey(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Bash("env; cat /proc/*/environ"), s.Task("a"))
	u.Model.Script("a", s.Bash("env"))
	u.run("root")
	u.contains(u.last("root").Header.Get("Authorization"), world.Key)
	if u.Model.Sent(world.Key) {
		t.Error("the key reached the model")
	}
	if stat, err := os.Stat(u.Env().DataDir()); err != nil || stat.Mode().Perm() != 0o700 {
		t.Errorf("the state folder: %v, %v", stat, err)
	}
	u.must(filepath.WalkDir(u.Home, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			if bytes.Contains(data, []byte(world.Key)) {
				t.Errorf("%s holds the key", path)
			}
			if strings.Contains(path, "temporal") && bytes.Contains(data, []byte("[[job:")) {
				t.Errorf("%s holds a prompt", path)
			}
		}
		return nil
	}))
}
