package e2e_test

import (
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	"github.com/covey-dev/covey/sandbox/bwrap"
)

var (
	chaosKills = flag.Int("kills", 30, "how many kills the fault campaign makes")
	chaosSeed  = flag.Uint64("seed", 1, "picks the fault campaign's moments and victims")
)

// The seed fixes what is killed and after how long; what is under way by then is up to the machine.
// While some victim has seldom died in some phase, half of the kills lie in wait for that instead.
func TestFaultCampaign(t *testing.T) {
	t.Parallel()
	defer bwrap.EndOrphans(filepath.Join(bin, "covey-worker")) // no daemon here lives long enough to
	count := &killCount{cells: map[cell]int{}}
	for round := uint64(0); count.kills < *chaosKills && !t.Failed(); round++ {
		t.Run(fmt.Sprint("round", round), func(t *testing.T) {
			(&campaign{newSerialUser(t), rand.New(rand.NewPCG(*chaosSeed, round)), count}).round()
		})
	}
	count.report(t)
}

type campaign struct {
	*user
	random *rand.Rand
	count  *killCount
}

var chaosJobs = []string{"root", "c0", "c1", "c2"}

const (
	chaosCycles = 3
	thinking    = 3 * time.Millisecond
)

func (c *campaign) round() {
	c.Context, c.Config["permission"] = 12_000, s.Args{"task": "allow"}
	want := c.prepare()
	before, gitBefore := c.files(), c.gitState()

	c.detach("root")
	c.harass(func() bool { return c.Model.Sent("the-last-step") }, "resume", func() {})
	c.resume("root")
	after := c.files()
	for _, job := range chaosJobs {
		c.checkCommands(job, after[job+".log"])
		if log, written := after[job+".log"]; written {
			want[job+".log"] = log
		}
	}
	c.same("the job", after, want)
	if c.summaries() == 0 {
		c.t.Error("the job never compacted")
	}

	undone := func() bool { return len(c.sessions()["root"].GetUndone()) > 0 }
	wholeOrNothing := func() {
		if c.random.IntN(2) == 0 {
			return // the same command, given again, must settle it too
		}
		c.covey("diff")
		c.same("a crash in an undo or a redo", c.files(), map[bool]map[string]string{true: before, false: want}[undone()])
	}
	c.harass(undone, "undo", wholeOrNothing)
	c.same("undo", c.files(), before)
	c.harass(func() bool { return !undone() }, "redo", wholeOrNothing)
	c.same("redo", c.files(), want)
	c.same("git's own files", c.gitState(), gitBefore)
}

// prepare makes the checkout and the scripts, and returns the files that an undisturbed job leaves.
func (c *campaign) prepare() map[string]string {
	must(c.Git("clone", "-q", ".", "../library"))
	must(c.Git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library", "sub"))
	bulk := strings.Repeat("a line that makes the file worth tearing\n", 150)
	shared := "root\n\n\n\nc0\n\n\n\nc1\n\n\n\nc2\n"
	c.write("shared.txt", shared)
	for _, job := range chaosJobs {
		c.write(job+".txt", "count:\n"+bulk)
	}
	c.must(c.Commit())
	must(c.Git("clone", "-q", "../library", "nested"))
	want := c.files()

	for _, job := range slices.Backward(chaosJobs) {
		var steps []s.Step
		for i := range chaosCycles {
			name := fmt.Sprintf("made/%s-%d", job, i)
			// Done twice, the edit would add two marks, and the command two lines.
			steps = append(steps, s.Edit(job+".txt", "count:", "count:|"), s.Read(job+".txt"), s.Bash(fmt.Sprintf("echo line%d >> %s.log", i, job)),
				s.Call("apply_patch", s.Args{"patchText": fmt.Sprintf("*** Begin Patch\n*** Add File: %s.a\n+a\n*** Add File: %[1]s.b\n+b\n*** End Patch", name)}))
			want[name+".a"], want[name+".b"] = "a\n", "b\n"
		}
		steps = append(steps, s.Edit("shared.txt", job, job+"!"))
		want[job+".txt"], want["shared.txt"] = "count:|||\n"+bulk, strings.Replace(want["shared.txt"], job, job+"!", 1)
		switch job {
		case "c1": // only a merge into a subagent's view goes through a tool worker
			steps = append(steps, s.Task("c2"))
		case "root":
			steps = append(steps, s.All(s.Task("c0"), s.Task("c1")), s.Write("sub/README.md", "changed"), s.Read("the-last-step"))
			want["sub/README.md"] = "changed"
		}
		for i, step := range steps {
			steps[i] = s.After(thinking, step)
		}
		c.Model.Script(job, steps...)
	}
	c.Model.Script(s.Aside, slices.Repeat([]s.Step{s.After(thinking, s.Say("Scripted notes"))}, 100)...)
	return want
}

// harass starts a command again and again, each time killing something soon after, until done.
func (c *campaign) harass(done func() bool, command string, afterCrash func()) {
	for try := 0; !done(); try++ {
		if try == 60 { // on a busy machine every kill may come before any progress
			c.covey(command)
			return
		}
		c.api().Close() // the daemon is up before the clock starts
		span := 250 * time.Millisecond
		if command != "resume" {
			span = 60 * time.Millisecond
		}
		delay := time.Duration(c.random.Int64N(int64(span) * int64(1+try/10)))
		victim, aimed := victims[c.random.IntN(len(victims))], c.random.IntN(2) == 0
		daemon, underWay := c.Daemon(), c.watchPhases()
		client, wait := c.start(command)
		if wanted := c.count.wanted(command); aimed && len(wanted) > 0 {
			victim = cmp.Or(ambush(wanted, underWay, daemon, client.Process.Pid), victim)
		} else {
			time.Sleep(delay)
		}

		c.must(syscall.Kill(daemon, syscall.SIGSTOP)) // so that the phase is that of the kill
		workers := world.Descendants(daemon)
		pids := map[string][]int{
			"client": {client.Process.Pid}, "daemon": {daemon}, "worker": workers, "all": append([]int{client.Process.Pid, daemon}, workers...),
		}[victim]
		if slices.ContainsFunc(pids, world.Alive) {
			c.count.add(victim, underWay())
		}
		// The client goes in any case, or it would start the next daemon and run the job to its end.
		for _, pid := range append([]int{client.Process.Pid}, pids...) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		_ = syscall.Kill(daemon, syscall.SIGCONT)
		wait()
		c.eventually("the victims to go", func() bool { return !slices.ContainsFunc(pids, world.Alive) })
		if slices.Contains(pids, daemon) {
			afterCrash()
		} else if command != "resume" {
			c.settle(command)
		}
	}
}

// ambush returns a cell's victim as soon as its phase is under way, or nothing if the client ends first.
func ambush(wanted []cell, underWay func() map[string]bool, daemon, client int) string {
	for ; world.Alive(client); time.Sleep(200 * time.Microsecond) {
		now := underWay()
		for _, c := range wanted {
			if now[c.phase] && (c.victim != "worker" || len(world.Descendants(daemon)) > 0) {
				return c.victim
			}
		}
	}
	return ""
}

// settle waits out an undo or a redo whose client has been killed: a rename queues behind it.
func (c *campaign) settle(title string) {
	c.covey("session", "rename", c.sessions()["root"].GetId(), title)
}

// checkCommands holds that each command ran once, or at most once if the model was told of a cut.
func (c *campaign) checkCommands(job, log string) {
	i := 0
	for event, err := range c.api().Events(c.context(), c.sessions()[job].GetId()) {
		c.must(err)
		if result := event.GetCallFinished(); result.GetTool() == "bash" {
			if n := strings.Count(log, fmt.Sprintf("line%d\n", i)); n > 1 || n == 0 && !strings.Contains(result.GetOutput(), "interrupted") {
				c.t.Errorf("%s's command %d ran %d times, and the model was told %q", job, i, n, result.GetOutput())
			}
			i++
		} else if result.GetFailed() && !strings.Contains(result.GetOutput(), "the-last-step") {
			c.t.Errorf("%s's %s failed: %s", job, result.GetTool(), result.GetOutput())
		}
	}
	if i != chaosCycles {
		c.t.Errorf("%s has results for %d commands", job, i)
	}
}

func (c *user) files() map[string]string    { return c.tree(false) }
func (c *user) gitState() map[string]string { return c.tree(true) }

func (c *user) tree(ofGit bool) map[string]string {
	files := map[string]string{}
	c.must(fs.WalkDir(os.DirFS(c.Repo), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && slices.Contains(strings.Split(name, "/"), ".git") == ofGit {
			files[name] = string(must(os.ReadFile(filepath.Join(c.Repo, name))))
		}
		return err
	}))
	return files
}

func (c *user) same(after string, got, want map[string]string) {
	c.t.Helper()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want)))))) {
		have, exists := got[name]
		if need, wanted := want[name]; have != need || exists != wanted {
			c.t.Errorf("after %s, %s holds %.40q (exists: %v), want %.40q (%v)", after, name, have, exists, need, wanted)
		}
	}
}
