package enter

import (
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// relay is a container's first process, so no command can stop it, and its exit ends them all. It
// exits when the host or the worker is gone, and returns only if it cannot begin.
func relay() error {
	runtime.GOMAXPROCS(1)
	if err := shield(); err != nil {
		return err
	}
	conn, err := callHost()
	if err != nil {
		return err
	}
	host, err := yamux.Server(conn, Streams())
	if err != nil {
		return err
	}
	go func() {
		<-host.CloseChan()
		os.Exit(0)
	}()
	control, err := host.Accept()
	if err != nil {
		os.Exit(0)
	}
	var mission Mission
	if err := gob.NewDecoder(control).Decode(&mission); err != nil {
		return fmt.Errorf("read the host's orders: %w", err)
	}
	link, proxy, err := mission.begin()
	if err != nil {
		_ = gob.NewEncoder(control).Encode(err.Error())
		_, _ = io.Copy(io.Discard, control) // Until the host has read it.
		return err
	}
	if proxy != nil {
		go forward(proxy.Accept, host.Open, func(socket, stream net.Conn) { splice(stream, socket) })
	}
	go forward(host.Accept, link.Dial, splice)
	if err := gob.NewEncoder(control).Encode(""); err != nil {
		return err
	}
	for {
		if pid, _ := syscall.Wait4(-1, nil, 0, nil); pid == link.worker {
			os.Exit(0)
		}
	}
}

func callHost() (io.ReadWriteCloser, error) {
	address := os.Getenv(HostVariable)
	if address == "" {
		return struct {
			io.Reader
			io.WriteCloser
		}{os.Stdin, os.Stdout}, nil
	}
	// A new pod's network rules may take a moment to be in force.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		conn, err := net.DialTimeout("tcp", address, 2*time.Second)
		if err == nil {
			_, err = io.WriteString(conn, os.Getenv(TokenVariable))
			return conn, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("reach the sandbox host: %w", err)
		}
	}
}

func forward(accept, dial func() (net.Conn, error), join func(accepted, dialled net.Conn)) {
	for {
		accepted, err := accept()
		if err != nil {
			time.Sleep(100 * time.Millisecond) // Out of descriptors, or about to exit.
		} else if dialled, err := dial(); err != nil {
			accepted.Close()
		} else {
			go join(accepted, dialled)
		}
	}
}

// splice joins a stream to a socket until both have finished sending.
func splice(stream, socket net.Conn) {
	defer socket.Close()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(stream, socket)
		stream.Close() // It closes only this direction.
	}()
	_, _ = io.Copy(socket, stream)
	_ = socket.(interface{ CloseWrite() error }).CloseWrite()
	_, _ = io.Copy(io.Discard, stream) // Else the host would block on a socket that has stopped reading.
	<-sent
}
