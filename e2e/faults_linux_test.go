package e2e_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
)

// withOwnMounts runs a test in a process that has a mount namespace to itself.
func withOwnMounts(t *testing.T, test func(*user)) {
	const inside = "COVEY_TEST_OWN_MOUNTS"
	if os.Getenv(inside) != "" {
		test(newSerialUser(t))
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-outage="+outage.String())
	cmd.Env = append(os.Environ(), inside+"=1", "COVEY_TEST_BIN="+bin)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Errorf("%s", output)
	} else if err != nil {
		t.Skipf("no mount namespace can be made here: %v", err)
	}
}

// onSmallDisk moves a folder to a disk of its own.
func (u *user) onSmallDisk(folder string) {
	u.must(errors.Join(os.Rename(folder, folder+".old"), os.Mkdir(folder, 0o700), syscall.Mount("tmpfs", folder, "tmpfs", 0, "size=48m,mode=700")))
	u.t.Cleanup(func() {
		u.Crash() // its socket may be on this disk
		u.checkRaces()
		u.must(syscall.Unmount(folder, syscall.MNT_DETACH))
	})
	u.must(os.CopyFS(folder, os.DirFS(folder+".old")))
}

// fill takes all the room that a disk has, until makeRoom.
func (u *user) fill(path string) (makeRoom func()) {
	if err := os.WriteFile(path, make([]byte, 48<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		u.t.Fatalf("the disk did not fill: %v", err)
	}
	return func() { u.must(os.Remove(path)) }
}

func TestFaultOfAFullDiskUnderTheState(t *testing.T) {
	withOwnMounts(t, func(u *user) {
		u.onSmallDisk(u.Home)
		filler, gate := filepath.Join(u.Home, "filler"), s.NewGate()
		// The reply is larger than any room that the log has in hand.
		large := strings.Repeat("a line of the large file\n", 80_000)
		jobs, start := u.fanOut(3, func(job string) []s.Step {
			return []s.Step{s.Bash("echo one >> " + job), gate.Then(s.Say("Going on. " + s.Answer(job)))}
		})
		u.Context = 100_000_000
		u.Model.Script("large", gate.Then(s.Write("large", large)))
		u.Model.Script("root", s.All(s.Task("large"), start), s.Bash("echo x >> root.log"))
		_, wait := u.start("run", s.Prompt("root"))
		u.awaitRequests(2, jobs...)
		u.awaitRequests(1, "large")
		before := u.files()

		makeRoom := u.fill(filler)
		gate.Open()
		result := wait()
		if u.contains(result.Stderr, "is full", "covey resume"); result.Status != 1 {
			u.t.Errorf("the client ended with status %d", result.Status)
		}
		u.contains(u.exits(1, "run", s.Prompt("other")).Stderr, "is full")
		u.same("the disk filled", u.files(), before)

		time.Sleep(*outage)
		makeRoom()
		u.resume("root")
		u.holds("root.log", "x\n")
		u.holds("large", large)
		for _, job := range jobs {
			u.holds(job, "one\n")
		}
		for _, job := range append(jobs, "large") {
			if n := u.Model.Count(job); n != 2 {
				u.t.Errorf("%s made %d requests, want 2", job, n)
			}
		}

		u.Crash()
		u.checkRaces()
		u.must(os.RemoveAll(u.Env().RunDir()))
		makeRoom = u.fill(filler)
		u.contains(u.exits(1, "undo").Stderr, "is full")
		makeRoom()
		u.covey("undo")
		u.same("undo", u.files(), before)
	})
}

func TestFaultOfAFullDiskUnderTheCheckout(t *testing.T) {
	withOwnMounts(t, func(u *user) {
		u.onSmallDisk(u.Repo)
		u.withUnwritableCheckout("no space left", func() func() { return u.fill(filepath.Join(u.Repo, ".git", "filler")) })
	})
}

func TestFaultOfAReadOnlyCheckout(t *testing.T) {
	withOwnMounts(t, func(u *user) {
		u.onSmallDisk(u.Repo)
		remount := func(flags uintptr) { u.must(syscall.Mount("", u.Repo, "", syscall.MS_REMOUNT|flags, "")) }
		u.withUnwritableCheckout("read-only", func() func() {
			remount(syscall.MS_RDONLY)
			return func() { remount(0) }
		})
	})
}

// withUnwritableCheckout holds that an edit, a patch, a merge and an undo each give the reason and
// change nothing, and work once the fault is mended.
func (u *user) withUnwritableCheckout(reason string, spoil func() (mend func())) {
	u.write("a", "old\n")
	u.write("b", "old\n")
	before, gate := u.files(), s.NewGate()
	edit := s.Edit("a", "old", "new")
	patch := s.Call("apply_patch", s.Args{"patchText": "*** Begin Patch\n*** Delete File: b\n*** Add File: d/c\n+c\n*** End Patch"})
	u.Model.Script("root", s.Read("a"), edit, patch, s.Task("child"), gate.Then(resumeTask("again")), edit, patch)
	u.Model.Script("child", s.Write("README.md.new", "child\n"))

	mend := spoil()
	u.detach("root")
	u.awaitRequests(5, "root")
	u.contains(u.result("root", 0), "old")
	for i := 1; i <= 3; i++ {
		u.contains(strings.ToLower(u.result("root", i)), reason)
	}
	u.same("the failed writes", u.files(), before)
	mend()
	gate.Open()
	u.resume("root")
	after := map[string]string{"README.md": before["README.md"], "README.md.new": "child\n", "a": "new\n", "d/c": "c\n"}
	u.same("the job", u.files(), after)

	mend = spoil()
	u.contains(u.exits(1, "undo").Stderr, reason)
	u.same("the failed undo", u.files(), after)
	mend()
	u.covey("undo")
	u.same("undo", u.files(), before)
}
