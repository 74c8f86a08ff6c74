// Package enter is the inside of a sandbox: what covey-worker does before it serves. Every worker
// links it, so its imports stay few.
package enter

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
)

// Setup is what a worker needs in order to serve.
type Setup struct {
	// Listener yields the host's connections. The process exits when the host is gone.
	Listener net.Listener
	// Project and Directory are the paths that the agent knows; Remap says where they really are.
	// Spill is an existing folder for long output.
	Project, Directory, Shell, Spill string
	// Env is for commands. It is the process's own environment too.
	Env []string
	// MaxOutputBytes bounds what is kept of one command's output.
	MaxOutputBytes int64
	// Remap gives the real place of an absolute path. It is never nil, and changes nothing in a
	// sandbox that shows the view at the project's path. Applying it twice is the same as once.
	Remap func(string) string
}

// Worker prepares the process that a back end started. Call it first in main: it may replace the
// process, or keep it as the parent of the real worker and never return.
func Worker() (Setup, error) {
	switch os.Getenv(RoleVariable) {
	case RoleBuilder:
		if err := build(); err != nil {
			return Setup{}, err
		}
		return serve()
	case RoleKeeper:
		return Setup{}, keep()
	case RoleRelay:
		return Setup{}, relay()
	case roleServer:
		return serve()
	}
	return Setup{}, errors.New("this program is started by coveyd, not by hand")
}

func serve() (Setup, error) {
	if err := shield(); err != nil {
		return Setup{}, err
	}
	var orders Orders
	if err := receive(ordersFD, &orders); err != nil {
		return Setup{}, err
	}
	link, err := OpenLink(os.NewFile(linkFD, "link"))
	if err != nil {
		return Setup{}, err
	}
	if err := os.MkdirAll(orders.Spill, 0o700); err != nil {
		return Setup{}, err
	}
	syscall.Umask(orders.Umask)
	os.Clearenv()
	for _, pair := range orders.Env {
		name, value, _ := strings.Cut(pair, "=")
		_ = os.Setenv(name, value) // A nameless variable is of no use to this process.
	}
	// A command may have deleted the directory; the tools then say so.
	_ = os.Chdir(orders.remap(orders.Directory))
	if err := orders.Limits.impose(); err != nil {
		return Setup{}, err
	}
	if err := announce(link, orders.Proxy); err != nil {
		return Setup{}, err
	}
	return Setup{
		Listener: listen(link),
		Project:  orders.Project, Directory: orders.Directory, Shell: orders.Shell, Spill: orders.Spill,
		Env: orders.Env, MaxOutputBytes: orders.MaxOutputBytes, Remap: orders.remap,
	}, nil
}

func receive(fd uintptr, value any) error {
	pipe := os.NewFile(fd, "orders")
	defer pipe.Close()
	if err := gob.NewDecoder(pipe).Decode(value); err != nil {
		return fmt.Errorf("read the host's orders: %w", err)
	}
	return nil
}

// announce tells the host that the worker is ready. The proxy's socket goes with the word: it
// belongs to the sandbox's network, but the host accepts on it, so the worker relays nothing.
func announce(link *Link, proxy string) error {
	if proxy == "" {
		return link.Send(nil)
	}
	listener, err := net.Listen("tcp4", proxy)
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer socket.Close()
	return link.Send(socket)
}
