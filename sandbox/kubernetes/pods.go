package kubernetes

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/sandbox/container"
)

const (
	tokenLength  = 26
	startTimeout = 10 * time.Minute
)

// pods makes one host's pods, and takes their calls.
type pods struct {
	*cluster
	listener net.Listener
	address  string // the listener's, for pods

	mu       sync.Mutex
	expected map[[sha256.Size]byte]chan net.Conn // by the hash of a token
	owned    map[string]bool                     // by name, from before a pod is made until it is removed
}

// answer gives each call to the pod whose token it begins with, once, until the listener is closed.
func (p *pods) answer() {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			token := make([]byte, tokenLength)
			_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
			_, _ = io.ReadFull(conn, token) // A part of a token matches nothing.
			_ = conn.SetDeadline(time.Time{})
			key := sha256.Sum256(token)
			p.mu.Lock()
			defer p.mu.Unlock()
			if called := p.expected[key]; called != nil {
				delete(p.expected, key)
				called <- conn
			} else {
				conn.Close()
			}
		}()
	}
}

// make returns once a new pod has called.
func (p *pods) make(ctx context.Context, image string) (*container.Box, error) {
	name, token := p.host.Metadata.Name+"-"+strings.ToLower(rand.Text()[:10]), rand.Text()[:tokenLength]
	key, called := sha256.Sum256([]byte(token)), make(chan net.Conn, 1)
	p.mu.Lock()
	p.expected[key], p.owned[name] = called, true
	p.mu.Unlock()
	remove := func() (string, error) {
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.expected, key)
			delete(p.owned, name)
		}()
		return p.remove(name)
	}
	conn, err := p.await(ctx, name, p.describe(name, image, p.address, token), called)
	if err != nil {
		_, _ = remove() // What stays is collected later.
		return nil, err
	}
	return container.NewBox(conn, remove), nil
}

func (p *pods) await(ctx context.Context, name string, description object, called <-chan net.Conn) (net.Conn, error) {
	var status pod
	// A request that was given up could still make the pod, after its removal.
	if err := p.Call(context.WithoutCancel(ctx), http.MethodPost, "/pods", description, &status); err != nil {
		return nil, fmt.Errorf("create a pod: %w", err)
	}
	for deadline := time.Now().Add(startTimeout); !status.doomed() && time.Now().Before(deadline); {
		select {
		case conn := <-called:
			return conn, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
		// Any other failure may pass, and the pod can call without the API server.
		var now pod
		if err := p.Call(ctx, http.MethodGet, "/pods/"+name, nil, &now); container.Missing(err) {
			return nil, fmt.Errorf("the pod %s was deleted before it started", name)
		} else if err == nil {
			status = now
		}
	}
	return nil, fmt.Errorf("the pod %s did not start: %s", name, status.cause())
}

// collect removes this host's pods that nobody holds: those of an earlier life, and failed removals.
func (p *pods) collect(ctx context.Context) error {
	var list struct{ Items []pod }
	if err := p.Call(ctx, http.MethodGet, "/pods?labelSelector="+hostLabel+"%3D"+p.host.Metadata.UID, nil, &list); err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	var removals sync.WaitGroup
	failures := make(chan error, len(list.Items)+1)
	p.mu.Lock()
	for _, item := range list.Items {
		if !p.owned[item.Metadata.Name] {
			removals.Go(func() {
				if _, err := p.remove(item.Metadata.Name); err != nil {
					failures <- err
				}
			})
		}
	}
	p.mu.Unlock()
	removals.Wait()
	close(failures)
	return <-failures
}
