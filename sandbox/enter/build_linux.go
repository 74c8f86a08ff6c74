package enter

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/rootfs"
)

// build returns only if it fails. Capabilities belong to a thread, and Go has several, so one
// thread gives them up and then replaces the whole process.
func build() error {
	runtime.LockOSThread()
	var plan rootfs.Plan
	if err := receive(roleFD, &plan); err != nil {
		return err
	}
	if err := plan.Build(); err != nil {
		return err
	}
	if !plan.Open {
		closeAbstractSockets()
		// A fresh session keyring hides the user's. A kernel that refuses has no keys to show.
		_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	}
	if err := errors.Join(unix.Chdir("/"), dropCapabilities(), os.Setenv(RoleVariable, roleServer)); err != nil {
		return fmt.Errorf("give up capabilities: %w", err)
	}
	return syscall.Exec(self(), os.Args, os.Environ())
}

// closeAbstractSockets cuts off the abstract sockets made outside the sandbox, which a shared
// network would show. Kernels before 6.12 cannot, and refuse the rule set.
func closeAbstractSockets() {
	scope := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&scope)), unsafe.Sizeof(scope), 0)
	if errno == 0 {
		_, _, _ = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0)
	}
}

// dropCapabilities empties the bounding set too, from which root would regain them at each exec.
func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// shield keeps commands from tracing the worker, reading its memory or taking its descriptors.
func shield() error {
	_ = os.WriteFile("/proc/self/comm", []byte("covey-worker"), 0) // Else ps calls it "exe".
	// When memory runs out, the kernel should pick a sandbox before the user's own programs.
	// It refuses if the score is higher already.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// self names this program, even if its file is hidden or has been replaced.
func self() string { return "/proc/self/exe" }
