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

// build lays out the file system and gives up every capability.
//
// Capabilities and Landlock domains belong to a thread, and Go has several. The sure way
// is for one thread to change and then replace the process. Changing all threads saves a second
// start, but Go cannot do it under cgo, and it would give each thread a domain of its own.
func build() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var plan rootfs.Plan
	if err := receive(roleFD, &plan); err != nil {
		return err
	}
	if len(plan.Lent) > 0 {
		if err := becomeOwner(plan.Stage); err != nil {
			return err
		}
	}
	if err := errors.Join(plan.Build(), unix.Chdir("/")); err != nil {
		return err
	}
	if plan.SharedNetwork && !plan.Open {
		closeAbstractSockets()
	} else if err := dropCapabilities(syscall.AllThreadsSyscall); !errors.Is(err, syscall.ENOTSUP) {
		return err
	}
	if err := errors.Join(dropCapabilities(syscall.RawSyscall), os.Setenv(RoleVariable, roleServer)); err != nil {
		return err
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

// The arguments of capset(2). As globals they stay in place however the call is made.
var (
	capabilityHeader = unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	noCapabilities   [2]unix.CapUserData
)

// dropCapabilities leaves the bounding set: with no_new_privs, which every back end sets, not even root
// gains anything from it.
func dropCapabilities(call func(trap, a1, a2, a3 uintptr) (uintptr, uintptr, syscall.Errno)) error {
	if _, _, errno := call(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&capabilityHeader)), uintptr(unsafe.Pointer(&noCapabilities)), 0); errno != 0 {
		return fmt.Errorf("give up capabilities: %w", errno)
	}
	return nil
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
