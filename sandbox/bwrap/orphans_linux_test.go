package bwrap

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// startHeld starts bubblewrap as a sandbox's is started, and holds it before its word to the first
// process. It returns both.
func startHeld(t *testing.T, worker string) (*exec.Cmd, *os.File) {
	info, infoWriter, _ := os.Pipe()
	hold, release, _ := os.Pipe()
	cmd := exec.Command("bwrap", "--unshare-user", "--unshare-pid", "--die-with-parent", "--info-fd", "3", "--userns-block-fd", "4", worker)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{infoWriter, hold}, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		t.Skip(err)
	}
	infoWriter.Close()
	hold.Close()
	first := firstProcess(info)
	t.Cleanup(func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), release.Close()
		_, _ = unix.PidfdSendSignal(int(first.Fd()), unix.SIGKILL, nil, 0), first.Close()
	})
	if first == nil {
		t.Skip("bubblewrap cannot make a user namespace here")
	}
	return cmd, first
}

func endsWithin(process *os.File, limit time.Duration) bool {
	for {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(process.Fd()), Events: unix.POLLIN}}, int(limit.Milliseconds())); err == nil {
			return n == 1
		}
	}
}

func TestOnlyThisWorkersOrphansAreEnded(t *testing.T) {
	worker := filepath.Join(t.TempDir(), "worker")
	_, starting := startHeld(t, worker)
	killed, orphan := startHeld(t, worker)
	stranger, strangersOrphan := startHeld(t, worker+"2")
	for _, cmd := range []*exec.Cmd{killed, stranger} {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	EndOrphans(worker)
	if !endsWithin(orphan, time.Minute) {
		t.Error("the orphan lives")
	}
	if endsWithin(starting, 100*time.Millisecond) {
		t.Error("a sandbox that was starting was ended")
	}
	if endsWithin(strangersOrphan, 100*time.Millisecond) {
		t.Error("another program's process was ended")
	}
}
