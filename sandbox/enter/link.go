package enter

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
)

// Link is one end of a socket pair between the host and a worker, which carries other sockets.
// Neither it nor they have an address, so a command has nothing to connect to.
type Link struct{ *net.UnixConn }

// OpenLink takes over one end of a socket pair.
func OpenLink(end *os.File) (*Link, error) {
	defer end.Close()
	conn, err := net.FileConn(end)
	if err != nil {
		return nil, err
	}
	return &Link{conn.(*net.UnixConn)}, nil
}

// Send passes a copy of a socket to the other end. With nil it passes only the word.
func (l *Link) Send(socket *os.File) error {
	var rights []byte
	if socket != nil {
		rights = syscall.UnixRights(int(socket.Fd()))
	}
	_, _, err := l.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

// Receive returns what the other end sent, which may be nil.
func (l *Link) Receive() (*os.File, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	n, size, _, _, err := l.ReadMsgUnix(make([]byte, 1), control)
	if err == nil && n == 0 {
		err = net.ErrClosed
	}
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), nil
}

// AwaitReady waits for the worker's word, which comes with a listener if it was told of a proxy.
func (l *Link) AwaitReady() (net.Listener, error) {
	socket, err := l.Receive()
	if socket == nil {
		return nil, err
	}
	defer socket.Close()
	return net.FileListener(socket)
}

// Dial gives the worker one end of a new connection, and returns the other.
func (l *Link) Dial() (net.Conn, error) {
	near, far, err := Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if err := l.Send(far); err != nil {
		near.Close()
		return nil, fmt.Errorf("the sandbox ended: %w", err)
	}
	return near.UnixConn, nil
}

type listener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func listen(link *Link) net.Listener {
	l := &listener{conns: make(chan net.Conn), closed: make(chan struct{})}
	go func() {
		for {
			socket, err := link.Receive()
			if err != nil {
				os.Exit(0) // The host is gone.
			}
			l.offer(socket)
		}
	}()
	return l
}

// offer hands a socket to Accept. If that fails, the host sees its connection close.
func (l *listener) offer(socket *os.File) {
	if socket == nil {
		return
	}
	conn, err := OpenLink(socket)
	if err != nil {
		return
	}
	select {
	case l.conns <- conn.UnixConn:
	case <-l.closed:
		conn.Close()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: "host"} }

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

// Pair returns the two ends of a new link.
func Pair() (*Link, *os.File, error) {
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
	near, err := OpenLink(os.NewFile(uintptr(fds[0]), "link"))
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return near, far, nil
}

// Complaint keeps the beginning of a worker's standard error.
type Complaint struct {
	mu   sync.Mutex
	text []byte
}

func (c *Complaint) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = append(c.text, p[:min(len(p), 8192-len(c.text))]...)
	return len(p), nil
}

// Whole is all that was kept.
func (c *Complaint) Whole() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.ToValidUTF8(strings.TrimSpace(string(c.text)), "?")
}

// String is the first line.
func (c *Complaint) String() string {
	line, _, _ := strings.Cut(c.Whole(), "\n")
	return line
}
