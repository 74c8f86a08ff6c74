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
	attributes, err := ownerOf(m.Plan.Stage)
	if err != nil {
		return c, nil, err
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
	worker, err := os.StartProcess(self(), os.Args, &os.ProcAttr{Dir: "/", Env: []string{RoleVariable + "=" + RoleBuilder}, Files: files, Sys: attributes})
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

// ownerOf makes the worker the user who owns one of the host's folders, whatever number the engine
// gives that user here. It keeps the capabilities that building takes.
func ownerOf(folder string) (*syscall.SysProcAttr, error) {
	var stat unix.Stat_t
	if err := unix.Stat(folder, &stat); err != nil {
		return nil, fmt.Errorf("the container cannot see %s: %w", folder, err)
	}
	if stat.Uid == 0 {
		return nil, nil
	}
	return &syscall.SysProcAttr{
		Credential:  &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN},
	}, nil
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
