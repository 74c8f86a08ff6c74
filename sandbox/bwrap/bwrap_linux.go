package bwrap

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/egress"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/launch"
	"github.com/covey-dev/covey/sandbox/layout"
)

// New returns the back end. Worker is the path of covey-worker.
//
// With Grant.Unconfined, a sandbox has the agent's view and the rest of the host as it is.
func New(worker string) sandbox.Backend { return &backend{worker: worker, starts: newPacer()} }

type backend struct {
	worker string
	starts *pacer

	probing   sync.Mutex
	abilities *sandbox.Abilities // nil until a probe has passed
}

func (b *backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	if spec.Agent.GetRootAgent() {
		return b.start(ctx, spec)
	} else if err := b.starts.wait(ctx); err != nil {
		return nil, err
	}
	started, err := b.start(ctx, spec)
	go func() {
		if err == nil {
			<-started.Done()
		}
		b.starts.ended()
	}()
	return started, err
}

func (b *backend) start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	files, err := layout.New(ctx, spec, launch.Policy(spec), layout.Host)
	if err != nil {
		return nil, err
	}
	if files.Plan.Open {
		orders := launch.Orders(spec)
		orders.Spill = files.Tmp + "/covey-output"
		return b.launch(disk(orders.Project), files, orders, nil)
	}
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return nil, err
	}
	orders, proxy := launch.Confined(spec, int64(machine.Totalram)*int64(machine.Unit), !spec.Agent.GetRootAgent())
	return b.launch(disk(orders.Project), files, orders, proxy)
}

// arguments ask only for what bubblewrap has had since 0.3. They leave out --dev, for which it
// would nest a second user namespace that cannot mount. The worker drops the capabilities.
func (b *backend) arguments(ownNetwork bool, mounts []string) []string {
	args := []string{
		"bwrap", "--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--info-fd", "6",
		"--cap-drop", "ALL", "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_DAC_OVERRIDE",
		"--cap-add", "CAP_FOWNER", "--cap-add", "CAP_CHOWN", "--cap-add", "CAP_FSETID", "--cap-add", "CAP_MKNOD",
	}
	args = append(append(args, mounts...), "--proc", "/proc")
	if ownNetwork {
		args = append(args, "--unshare-net")
	}
	return append(args, b.worker)
}

// launch starts a sandbox on the mounts that bubblewrap is to make, with a network of its own if it is given a proxy.
func (b *backend) launch(mounts []string, files *layout.Layout, orders enter.Orders, proxy *egress.Proxy) (sandbox.Process, error) {
	files.Plan.SharedNetwork = proxy == nil
	plan, err := enter.Pipe(files.Plan)
	if err != nil {
		return nil, err
	}
	info, infoWriter, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, plan.Close())
	}
	p := &process{files: files, first: make(chan *os.File, 1)}
	go func() { p.first <- firstProcess(info) }()
	life, end := context.WithCancel(context.Background())
	p.Worker, err = launch.Start(launch.Command{
		Args: b.arguments(proxy != nil, mounts), Role: enter.RoleBuilder, Orders: orders, Files: []*os.File{plan, infoWriter},
		Before: func() {
			// A fresh session keyring hides the user's. A kernel that refuses has no keys to show.
			if !files.Plan.Open {
				_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
			}
		},
		Proxy: func(listener net.Listener) { go proxy.Serve(life, listener) },
		After: func() {
			p.kill()
			end()
			files.Tidy()
		},
	})
	if err != nil {
		end()
		p.kill()
		return nil, err
	}
	if err := files.WatchGit(life, p.kill); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

type process struct {
	*launch.Worker
	files *layout.Layout
	// first yields a handle on the PID namespace's first process, or nil if it is gone.
	first  chan *os.File
	killed sync.Once
}

func firstProcess(info *os.File) *os.File {
	defer info.Close()
	var sandbox struct {
		PID int `json:"child-pid"`
	}
	if json.NewDecoder(info).Decode(&sandbox) != nil {
		return nil
	}
	handle, err := unix.PidfdOpen(sandbox.PID, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(handle), "process")
}

// kill ends the first process and waits. The kernel lets it finish only when the namespace is empty.
func (p *process) kill() {
	p.killed.Do(func() {
		first := <-p.first
		if first == nil {
			return
		}
		defer first.Close()
		_ = unix.PidfdSendSignal(int(first.Fd()), unix.SIGKILL, nil, 0) // It may have ended by itself.
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(first.Fd()), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	})
}

func (p *process) Stale() bool { return p.files.Stale() }

func (p *process) Stop() error {
	p.kill()
	<-p.Done()
	return nil
}
