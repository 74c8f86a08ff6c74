package rig

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
)

// reserved holds the ports that freeAddress has given out.
var reserved sync.Map

// freeAddress picks a loopback port below those that the kernel hands to outgoing connections, so
// that it is still free when a killed server comes back.
func freeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 10_000+rand.N(22_000))
		if _, taken := reserved.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Cable carries a machine's connections. While it is cut they hang, with no error at either end.
type Cable struct {
	mu        sync.Mutex
	mended    chan struct{} // nil while it is whole
	listeners []net.Listener
}

// Cut holds back every byte.
func (c *Cable) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mended = make(chan struct{})
}

// Mend lets through all that was held back, as TCP would.
func (c *Cable) Mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mended != nil {
		close(c.mended)
		c.mended = nil
	}
}

func (c *Cable) pass() {
	c.mu.Lock()
	mended := c.mended
	c.mu.Unlock()
	if mended != nil {
		<-mended
	}
}

// to returns an address that leads through the cable to the first of the targets that accepts.
func (c *Cable) to(targets ...string) (string, error) {
	listener, err := net.Listen("tcp", freeAddress())
	if err != nil {
		return "", err
	}
	c.listeners = append(c.listeners, listener)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go c.carry(near, targets)
		}
	}()
	return listener.Addr().String(), nil
}

func (c *Cable) carry(near net.Conn, targets []string) {
	c.pass()
	for _, target := range targets {
		if far, err := net.Dial("tcp", target); err == nil {
			go c.copy(far, near)
			c.copy(near, far)
			return
		}
	}
	near.Close()
}

func (c *Cable) copy(to, from net.Conn) {
	_, _ = io.Copy(through{c, to}, from) // either end may hang up
	c.pass()
	to.Close()
}

type through struct {
	cable *Cable
	to    io.Writer
}

func (t through) Write(data []byte) (int, error) {
	t.cable.pass()
	return t.to.Write(data)
}

func (c *Cable) close() {
	c.Mend()
	for _, listener := range c.listeners {
		listener.Close()
	}
}
