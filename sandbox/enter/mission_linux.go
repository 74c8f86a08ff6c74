package enter

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type child struct {
	*Link
	worker int
}

// begin starts the worker, gives up this process's capabilities, and waits until the worker is ready.
func (m Mission) begin() (c child, proxy net.Listener, err error) {
	runtime.LockOSThread() // The worker inherits this thread's network and its no_new_privs.
	if m.LeaveNetwork {
		if err := leaveNetwork(); err != nil {
			return c, nil, fmt.Errorf("make a private network: %w", err)
		}
	}
	m.Orders.adapt(os.Environ())
	link, far, linkErr := Pair()
	orders, ordersErr := Pipe(m.Orders)
	plan, planErr := Pipe(m.Plan)
	said, stderr, pipeErr := os.Pipe()
	if err := cmp.Or(linkErr, ordersErr, planErr, pipeErr, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); err != nil {
		return c, nil, err
	}
	files := []*os.File{stderr, stderr, stderr, far, orders, plan}
	worker, err := os.StartProcess(self(), os.Args, &os.ProcAttr{Dir: "/", Env: Environment(RoleBuilder), Files: files})
	for _, file := range files {
		file.Close()
	}
	if err := cmp.Or(err, dropCapabilities(syscall.AllThreadsSyscall)); err != nil {
		return c, nil, err
	}
	if proxy, err = link.AwaitReady(); err != nil {
		var complaint Complaint
		link.Close()
		_, _ = io.Copy(&complaint, said)
		return c, nil, errors.New(cmp.Or(complaint.String(), "the worker ended before it was ready"))
	}
	go func() { _, _ = io.Copy(os.Stderr, said) }()
	return child{link, worker.Pid}, proxy, nil
}

// buildersCapabilities is an argument of capset(2).
var buildersCapabilities [2]unix.CapUserData

// becomeOwner makes the process the user who owns one of the host's folders, whatever number the
// engine gives that user here. It keeps its capabilities.
func becomeOwner(folder string) error {
	var stat unix.Stat_t
	if err := unix.Stat(folder, &stat); err != nil {
		return fmt.Errorf("the container cannot see %s: %w", folder, err)
	}
	if stat.Uid == 0 {
		return nil
	}
	err := unix.Capget(&capabilityHeader, &buildersCapabilities[0])
	_, _, kept := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0)
	err = cmp.Or(err, syscall.Setgroups(nil), syscall.Setgid(int(stat.Gid)), syscall.Setuid(int(stat.Uid)))
	_, _, raised := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&capabilityHeader)), uintptr(unsafe.Pointer(&buildersCapabilities)), 0)
	if errno := cmp.Or(kept, raised); err != nil || errno != 0 {
		return fmt.Errorf("become the user %d: %w", stat.Uid, cmp.Or[error](err, errno))
	}
	return nil
}

func leaveNetwork() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	if err := unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, loopback); err != nil || loopback.Uint16()&unix.IFF_UP != 0 {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}

// adapt adds the image's variables that the caller has not set, and finds the caller's shell in it.
func (o *Orders) adapt(image []string) {
	path := cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin") + ":" + Programs
	o.Env = append(o.Env, "PATH="+path)
	for _, pair := range image {
		name, _, _ := strings.Cut(pair, "=")
		set := slices.ContainsFunc(o.Env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
		if !set && !strings.HasPrefix(name, "COVEY_WORKER_") {
			o.Env = append(o.Env, pair)
		}
	}
	shell := filepath.Base(o.Shell)
	o.Shell = ""
	for _, folder := range filepath.SplitList(path) {
		if info, err := os.Stat(filepath.Join(folder, shell)); err == nil && !info.IsDir() {
			o.Shell = shell
		}
	}
}
