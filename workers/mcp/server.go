// Package mcp is a client of Model Context Protocol servers. It keeps one connection to each, and
// makes another when that is lost.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/covey-dev/covey/internal/config"
)

const (
	connectTimeout = 30 * time.Second
	callTimeout    = time.Minute
	// retryPause is how long a server that would not start is left alone.
	retryPause = 5 * time.Second
)

// ErrNeedsLogin is the error of a server that wants an OAuth token.
var ErrNeedsLogin = errors.New("it needs a login")

// Place is where a caller's servers are used from.
type Place struct {
	Config *config.Config
	Env    config.Env
	// Transport reaches remote servers. With none, they are unavailable.
	Transport http.RoundTripper
	// Local says that this is the caller's own machine, where programs may start and logins are kept.
	Local bool
}

// Server is one configured server. It connects on first use.
type Server struct {
	Name     string
	Settings config.MCPServer
	place    Place

	deadlines sync.Map // of running calls, as *time.Timer by progress token

	mu     sync.Mutex
	link   *link
	closed bool
}

// link is one attempt to connect, and then the connection.
type link struct {
	// alive ends when the attempt fails or the connection is lost. Its cause says why.
	alive context.Context
	end   context.CancelCauseFunc
	// ready is closed once session, or else failed, is set.
	ready   chan struct{}
	session *sdk.ClientSession
	failed  time.Time
	retried bool

	mu      sync.Mutex // held while listing
	catalog *Catalog
	stale   chan struct{} // holds a token once the server has announced a change
}

// New returns the server of this name in a place's configuration.
func New(name string, place Place) *Server {
	return &Server{Name: name, Settings: place.Config.MCP[name], place: place}
}

// OnThisMachine reports whether the server may be able to reach the checkout.
func (s *Server) OnThisMachine() bool {
	u, err := url.Parse(s.Settings.URL)
	if s.Settings.Type == config.MCPLocal || err != nil {
		return true
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Hostname() == "localhost" || address.IsLoopback() || address.IsUnspecified()
}

func (s *Server) timeout(otherwise time.Duration) time.Duration {
	return cmp.Or(time.Duration(s.Settings.Timeout)*time.Millisecond, otherwise)
}

// Start connects in the background, unless there is a connection or a very recent failure. It
// reports whether the server is worth waiting for: one that failed the last time is not.
func (s *Server) Start() (promising bool) { return !s.current().retried }

func (s *Server) current() *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, retried := s.link, false
	if old != nil {
		if old.alive.Err() == nil || s.closed {
			return old
		}
		<-old.ready
		if retried = old.session == nil && !errors.Is(context.Cause(old.alive), ErrNeedsLogin); retried && time.Since(old.failed) < retryPause {
			return old
		}
	}
	l := &link{ready: make(chan struct{}), stale: make(chan struct{}, 1), retried: retried}
	l.alive, l.end = context.WithCancelCause(context.Background())
	s.link = l
	go s.open(l)
	return l
}

func (s *Server) open(l *link) {
	defer close(l.ready)
	limit := s.timeout(connectTimeout)
	defer time.AfterFunc(limit, func() { l.end(fmt.Errorf("it did not start within %v", limit)) }).Stop()
	session, err := s.connect(l)
	if err == nil {
		context.AfterFunc(l.alive, func() { _ = session.Close() }) // nothing is left to tell
		l.catalog, err = s.list(l.alive, session)
	}
	if err != nil {
		l.failed = time.Now()
		l.end(s.explain(err))
		return
	}
	l.session = session
	go func() {
		_ = session.Wait() // the calls that it cuts short have the error
		l.end(errors.New("the connection was lost"))
	}()
}

func (s *Server) await(ctx context.Context) (*link, error) {
	l := s.current()
	select {
	case <-l.ready:
	default:
		select {
		case <-l.ready:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if l.session == nil {
		return nil, context.Cause(l.alive)
	}
	return l, nil
}

// Catalog waits for the connection, for as long as ctx lasts, and returns what the server offers now.
func (s *Server) Catalog(ctx context.Context) (*Catalog, error) {
	l, err := s.await(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.stale:
		ctx, cancel := context.WithTimeout(ctx, s.timeout(connectTimeout))
		defer cancel()
		if fresh, err := s.list(ctx, l.session); err == nil {
			l.catalog = fresh
		} else {
			l.outdate()
		}
	default:
	}
	return l.catalog, nil
}

func (l *link) outdate() {
	select {
	case l.stale <- struct{}{}:
	default:
	}
}

// Close ends the connection, and the server's process with it.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.link != nil {
		s.link.end(errors.New("it was stopped"))
	}
}

// explain leaves out the server's address, which may hold a secret.
func (s *Server) explain(err error) error {
	if errors.Is(err, ErrNeedsLogin) {
		return fmt.Errorf("%w: run `covey mcp auth %s`", ErrNeedsLogin, s.Name)
	} else if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
