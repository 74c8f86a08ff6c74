// Package launch runs covey-worker on this machine, for the back ends that do so. It is the outer
// half of package enter.
package launch

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/policy"
)

// Policy is the boundary that a spec asks for.
func Policy(spec sandbox.Spec) policy.Policy {
	return policy.Policy{Env: config.EnvOf(spec.Agent.GetEnvironment()), Settings: spec.Settings, Project: spec.Agent.GetProject()}
}

// Orders are those that every back end gives.
func Orders(spec sandbox.Spec) enter.Orders {
	agent, rules := spec.Agent, Policy(spec)
	return enter.Orders{
		Project: agent.GetProject(), Directory: cmp.Or(agent.GetDirectory(), agent.GetProject()), Shell: agent.GetShell(),
		Env: rules.Environment(agent.GetSecretVariables()), Umask: int(agent.GetUmask()), MaxOutputBytes: rules.MaxOutputBytes(),
	}
}

// Command is a process that is, or leads to, a worker.
type Command struct {
	Args   []string
	Role   string
	Orders enter.Orders
	// Files become descriptors 5 and up. Start closes them.
	Files []*os.File
	// Before, if set, runs on the thread that starts the process, and that thread is not used again.
	Before func()
	// Proxy, if set, is given the listener at Orders.Proxy, and must not block.
	Proxy func(net.Listener)
	// After runs once the process has ended, and before Done is closed.
	After func()
}

// Worker is a started Command.
type Worker struct {
	link        *enter.Link
	ready, done chan struct{}
	failure     error // set before done is closed
}

// Start starts the command in a session of its own, with none of the daemon's environment.
func Start(c Command) (*Worker, error) {
	defer closeAll(c.Files...)
	link, far, err := pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	orders, err := Pipe(c.Orders)
	if err != nil {
		return nil, errors.Join(err, link.Close())
	}
	defer orders.Close()

	var stderr head
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", []string{enter.RoleVariable + "=" + c.Role}, time.Second
	// Pipes all, so that no file of the host's, not even /dev/null, is open inside.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(""), &stderr, &stderr
	cmd.ExtraFiles = append([]*os.File{far, orders}, c.Files...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	w := &Worker{link: link, ready: make(chan struct{}), done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// A signal on a parent's death comes when the thread that forked ends, and Go ends a thread
		// when a goroutine that has locked it returns. Holding the thread keeps it from others.
		runtime.LockOSThread()
		if c.Before != nil {
			c.Before()
		}
		err := cmd.Start()
		if started <- err; err != nil {
			link.Close()
			return
		}
		greeted := make(chan struct{})
		go func() {
			defer close(greeted)
			w.greet(c.Proxy)
		}()
		_ = cmd.Wait()
		link.Close()
		<-greeted
		c.After()
		reason, _, _ := strings.Cut(strings.TrimSpace(string(stderr)), "\n")
		w.failure = fmt.Errorf("the sandbox ended: %s", strings.ToValidUTF8(cmp.Or(reason, cmd.ProcessState.String()), "?"))
		close(w.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return w, nil
}

// greet waits for the worker's word that it is ready.
func (w *Worker) greet(proxy func(net.Listener)) {
	socket, err := w.link.Receive()
	if err != nil {
		return
	}
	if socket != nil {
		defer socket.Close()
		listener, err := net.FileListener(socket)
		if err != nil {
			w.link.Close() // The worker exits.
			return
		}
		proxy(listener)
	}
	close(w.ready)
}

// Dial waits until the worker is ready, and gives it one end of a new connection.
func (w *Worker) Dial(ctx context.Context) (net.Conn, error) {
	select {
	case <-w.ready:
	case <-w.done:
		return nil, w.failure
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	near, far, err := pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if err := w.link.Send(far); err != nil {
		near.Close()
		return nil, fmt.Errorf("the sandbox ended: %w", err)
	}
	return near.UnixConn, nil
}

// Done is closed when the command has ended and After has run.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Pipe returns a file from which a worker can read value.
func Pipe(value any) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer writer.Close()
		_ = gob.NewEncoder(writer).Encode(value) // It fails only if the worker has ended, which Dial reports.
	}()
	return reader, nil
}

func pair() (*enter.Link, *os.File, error) {
	syscall.ForkLock.RLock() // macOS cannot make the pair close-on-exec in one step.
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	far := os.NewFile(uintptr(fds[1]), "link")
	near, err := enter.OpenLink(os.NewFile(uintptr(fds[0]), "link"))
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return near, far, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// head keeps the first kilobyte that is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 1024-len(*h))]...)
	return len(p), nil
}
