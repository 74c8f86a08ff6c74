package enter

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// impose starts a watch over the sandbox's processes. Resource limits cannot do the job alone: root
// is exempt from the one on tasks, and those on memory count what runtimes reserve and never use.
func (l Limits) impose() error {
	if l == (Limits{}) {
		return nil
	}
	var tasks unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &tasks); err != nil {
		return err
	}
	// The kernel's limit is a backstop between two looks. It lies higher, because the worker would
	// crash if it could not start a thread.
	if !l.SharedUser {
		tasks.Max = min(tasks.Max, 2*uint64(l.Tasks)+64)
	}
	tasks.Cur = min(tasks.Cur, tasks.Max)
	go func() {
		for pause := time.Second; ; {
			time.Sleep(pause)
			if pause = time.Second; l.enforce() {
				pause /= 4
			}
		}
	}()
	return unix.Setrlimit(unix.RLIMIT_NPROC, &tasks)
}

// enforce ends every command if there are too many tasks, and the largest process if they use too
// much memory. It reports whether any command is running.
func (l Limits) enforce() bool {
	commands := slices.DeleteFunc(processes(), func(p process) bool { return p.pid == 1 || p.pid == os.Getpid() })
	var tasks int
	var resident int64
	for _, p := range commands {
		tasks += p.threads
		resident += p.resident
	}
	switch {
	case tasks > l.Tasks:
		_ = syscall.Kill(-1, syscall.SIGKILL) // All in the PID namespace but its first process and this one.
	case resident > l.MemoryBytes && proportional(commands) > l.MemoryBytes:
		largest := slices.MaxFunc(commands, func(a, b process) int { return cmp.Compare(a.resident, b.resident) })
		_ = syscall.Kill(largest.pid, syscall.SIGKILL)
	}
	return len(commands) > 0
}

// proportional adds up memory with shared pages counted once, which is slow to learn.
func proportional(all []process) (total int64) {
	for _, p := range all {
		rollup, _ := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/smaps_rollup")
		if _, rest, ok := bytes.Cut(rollup, []byte("\nPss:")); ok {
			total += int64(number(bytes.Fields(rest)[0])) << 10
		} else {
			total += p.resident
		}
	}
	return total
}

func processes() []process {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	var all []process
	for _, name := range names {
		if name[0] < '0' || name[0] > '9' {
			continue
		}
		// The fields after the name, which may hold anything, begin with the third of proc_pid_stat(5).
		stat, _ := os.ReadFile("/proc/" + name + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 21 {
			all = append(all, process{
				pid: number([]byte(name)), parent: number(fields[1]), threads: number(fields[17]),
				resident: int64(number(fields[21])) * int64(os.Getpagesize()),
			})
		}
	}
	return all
}

func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits))
	return n
}

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
