package process

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The test runs itself again as the first process of new namespaces.
func TestTheFirstProcessReapsOrphansButNotItsOwnChildren(t *testing.T) {
	const unable = "cannot mount /proc"
	if os.Getpid() != 1 {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run="+t.Name())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil || strings.Contains(string(out), unable) {
			t.Skipf("namespaces are not allowed here: %v %s", err, out)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if err := syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""); err != nil {
		t.Skip(unable, err)
	}
	ReapOrphans()
	for range 20 {
		family, err := Start(exec.Command("/bin/sh", "-c", "sleep 0.05 & exit 7"))
		if err != nil || family.State().ExitCode() != 7 {
			t.Fatalf("the child's status was lost: %v", err)
		}
	}
	for deadline := time.Now().Add(time.Minute); len(others()) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("processes %v were never reaped", others())
		}
	}
}
