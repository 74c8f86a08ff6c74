package e2e_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

var soakFor = flag.Duration("soak", 0, "how long the soak runs; it always makes a few rounds")

const (
	fewestRounds = 6
	// Temporal's histories and spent layers are freed in batches, so they level off only in a run this long.
	levelledOff = 30 * time.Minute
)

// A gauge is something that a daemon at rest must not have ever more of.
type gauge struct {
	name    string
	read    func() int
	slack   int // pools of connections fill when they happen to be needed
	batched bool
	seen    []int
}

// Work that is still ending only raises a reading, so the least of the last third is held against
// the most of the first.
func TestSoak(t *testing.T) {
	u := newUser(t)
	u.Model.Forget = true
	u.write("notes.txt", "one\n")
	u.must(u.Commit())
	before := u.files()
	u.api().Close()
	daemon, state := u.Daemon(), u.Env().DataDir()
	gauges := []*gauge{
		{name: "processes", read: func() int { return len(world.Descendants(daemon)) }},
		{name: "mounts", read: func() int {
			return strings.Count(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", daemon)))), u.Root)
		}},
		{name: "descriptors", slack: 12, read: func() int { return len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", daemon)))) }},
		{name: "goroutines", slack: 12, read: func() int { return u.goroutines(daemon) }},
		{name: "files of sessions", read: func() int {
			files, _ := usage(state+"/host/journal", state+"/host/scratch", state+"/host/projects/*/views")
			return files
		}},
		{name: "files in all", batched: true, read: func() int { files, _ := usage(u.Home); return files }},
		{name: "kB on disk", batched: true, slack: 512, read: func() int { _, size := usage(u.Home); return size >> 10 }},
		{name: "MB in memory", batched: true, slack: 16, read: func() int { return int(world.MemoryMB(daemon)) }},
	}

	rounds := 0
	for began := time.Now(); (rounds < fewestRounds || time.Since(began) < *soakFor) && !t.Failed(); rounds++ {
		u.soakRound()
		u.same("a round", u.files(), before)
		time.Sleep(min(200*time.Millisecond+*soakFor/100, 4*time.Second))
		for _, g := range gauges {
			g.seen = append(g.seen, g.read())
		}
	}
	if u.Daemon() != daemon {
		t.Error("the daemon was replaced")
	}
	if t.Failed() {
		return
	}
	t.Logf("%d rounds", rounds)
	for _, g := range gauges {
		early, late := g.seen[:rounds/3], g.seen[rounds-rounds/3:]
		t.Logf("%-17s %d to %d at first, %d to %d at last", g.name, slices.Min(early), slices.Max(early), slices.Min(late), slices.Max(late))
		if !g.batched || *soakFor >= levelledOff {
			u.eventually(fmt.Sprintf("%s to fall back from %v", g.name, g.seen), func() bool {
				late = append(late, g.read())
				time.Sleep(50 * time.Millisecond)
				return slices.Min(late) <= slices.Max(early)+g.slack
			})
		}
	}
}

// soakRound leaves the checkout as it found it, and no session.
func (u *user) soakRound() {
	u.Model.Script("edits", s.Read("notes.txt"), s.Edit("notes.txt", "one", "two"), s.Call("grep", s.Args{"pattern": "two"}),
		s.Bash("echo made > made.txt; sleep 1000 >/dev/null 2>&1 &"))
	_, start := u.fanOut(3, func(job string) []s.Step { return []s.Step{s.Write(job+".txt", job), s.Bash("git status --short")} })
	u.Model.Script("fan", start)
	u.run("edits")
	u.run("fan", "--continue")
	u.holds("child2.txt", "child2")
	for _, command := range []string{"diff", "undo", "redo", "undo", "undo"} {
		u.covey(command)
	}
	u.covey("session", "delete", u.sessions()["root"].GetId())

	u.Model.Script("thinking", s.Write("unmerged.txt", "x"), s.NewGate().Then(s.Say("never")))
	u.Model.Script("sleeping", s.Bash("sleep 999"))
	u.Model.Script("aborted", s.All(s.Task("thinking"), s.Task("sleeping")))
	client, wait := u.start("run", s.Prompt("aborted"))
	u.awaitRequests(2, "thinking")
	u.eventually("the command", func() bool { return slices.Contains(u.processes(), "sleep 999") })
	u.must(client.Process.Signal(os.Interrupt))
	if result := wait(); result.Status != 130 {
		u.t.Errorf("the interrupted client ended with %+v", result)
	}
	u.covey("session", "delete", u.sessions()["root"].GetId())
}

var goroutineTotal = regexp.MustCompile(`goroutine profile: total (\d+)`)

// goroutines has the daemon list them in its log, which then holds that list alone.
func (u *user) goroutines(daemon int) (n int) {
	log := sdk.LogPath(u.Env())
	u.checkRaces()
	u.must(os.Truncate(log, 0))
	u.must(syscall.Kill(daemon, syscall.SIGUSR1))
	u.eventually("the list of goroutines", func() bool {
		if total := goroutineTotal.FindSubmatch(must(os.ReadFile(log))); total != nil {
			n = must(strconv.Atoi(string(total[1])))
		}
		return n > 0
	})
	return n
}

// usage counts the files and folders under some patterns, and their bytes.
func usage(patterns ...string) (files, size int) {
	for _, pattern := range patterns {
		for _, top := range must(filepath.Glob(pattern)) {
			_ = filepath.WalkDir(top, func(_ string, entry fs.DirEntry, err error) error {
				if err != nil {
					return nil // it has just been removed
				}
				if info, err := entry.Info(); err == nil {
					files, size = files+1, size+int(info.Size())
				}
				return nil
			})
		}
	}
	return files, size
}
