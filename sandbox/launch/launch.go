// Package launch is the outer half of package enter: it writes a worker's orders, and runs covey-worker
// for the back ends that do so on this machine.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/covey-dev/covey/sandbox/enter"
)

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
	link, far, err := enter.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	orders, err := enter.Pipe(c.Orders)
	if err != nil {
		return nil, errors.Join(err, link.Close())
	}
	defer orders.Close()

	var stderr enter.Complaint
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", enter.Environment(c.Role), time.Second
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
		if said := stderr.Whole(); said != "" {
			slog.Warn("a sandbox complained", "output", said)
		}
		w.failure = fmt.Errorf("the sandbox ended: %s", cmp.Or(stderr.String(), cmd.ProcessState.String()))
		close(w.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return w, nil
}

// greet waits for the worker's word that it is ready.
func (w *Worker) greet(proxy func(net.Listener)) {
	listener, err := w.link.AwaitReady()
	if err != nil {
		w.link.Close() // The worker exits.
		return
	}
	if listener != nil {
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
	return w.link.Dial()
}

// Done is closed when the command has ended and After has run.
func (w *Worker) Done() <-chan struct{} { return w.done }

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
