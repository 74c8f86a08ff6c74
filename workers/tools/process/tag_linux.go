package process

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// tag marks a family. It is stored as the soft limit on file locks, which the kernel has not
// enforced since 2.4. Unlike a process group or a variable, a limit is inherited through setsid, a
// double fork and `env -i`; unlike a cgroup, it needs no privilege.
//
// The upper half names this worker and the lower half a family. A lower half of zero means all.
type tag uint64

var (
	everyTag = tag(1<<30|rand.Uint32()>>2) << 32
	// lastTag is guarded by starting.
	lastTag = everyTag
)

// startTagged lends this process the tag while it forks, so that the child has it from birth.
func startTagged(cmd *exec.Cmd) (tag, error) {
	lastTag++
	var own unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &own) == nil &&
		unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(lastTag), Max: own.Max}) == nil {
		defer func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own) }()
	}
	return lastTag, cmd.Start()
}

// processes lists the living processes that have the tag.
func (t tag) processes() (tagged []int) {
	for _, pid := range others() {
		var limit unix.Rlimit
		if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
			continue
		}
		if has := tag(limit.Cur); (has == t || has>>32<<32 == t) && !isZombie(pid) {
			tagged = append(tagged, pid)
		}
	}
	return tagged
}

func isZombie(pid int) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	return bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n"))
}

// others lists every process but this one.
func others() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// ReapOrphans collects the processes that are left to this one if it is the first of its namespace.
func ReapOrphans() {
	if os.Getpid() != 1 {
		return
	}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			starting.Lock()
			for _, pid := range others() {
				if !children[pid] {
					_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
				}
			}
			starting.Unlock()
		}
	}()
}
