// Package lsp runs language servers in an agent's sandbox, so that they see the agent's own view.
//
// A call that needs servers has two halves. PlanCheck or PlanQuestion names them; the host, which
// counts the servers of all agents, has Run start those that it has room for; and then Check or
// Answer uses those that run.
package lsp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	idleTime = 5 * time.Minute
	// A server that stops by itself maxCrashes times within restTime is left alone for the rest of it.
	maxCrashes, restTime = 3, 5 * time.Minute
)

var errNoRoom = errors.New("the host runs as many language servers as it may (sandbox.max_language_servers)")

// Pool is one agent's servers. The zero value is ready, and costs nothing until a call needs one.
type Pool struct {
	// Idle, if set, replaces the time after which an unused server stops.
	Idle time.Duration

	mu    sync.Mutex
	seats map[string]*seat
	// edited is the files of the last planned edit, by server. The host checks it before the next.
	edited map[string][]workspace.Edited
}

// seat is a server that some call has needed, whether or not it runs.
type seat struct {
	spec
	workspace *workspace.Workspace
	server    *server
	crashes   []time.Time
	// failure is why it last stopped by itself, until it is started again.
	failure error
}

func (p *Pool) reserve(w *workspace.Workspace, s spec) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := s.key()
	if p.seats == nil {
		p.seats = map[string]*seat{}
	}
	if p.seats[key] == nil {
		p.seats[key] = &seat{spec: s, workspace: w}
	}
	return key
}

// Run runs a server until ctx ends, it is idle, or it stops. It calls started once the server can be
// consulted, and returns when its processes are gone.
func (p *Pool) Run(ctx context.Context, key string, started func()) {
	seat, s := p.start(key)
	if s == nil {
		return
	}
	started()
	crashed := s.await(ctx, cmp.Or(p.Idle, idleTime))
	s.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	if seat.server == s {
		seat.server = nil
	}
	if crashed {
		seat.crashes, seat.failure = append(seat.crashes, time.Now()), s.explain(errStopped)
	}
}

func (p *Pool) start(key string) (*seat, *server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seat := p.seats[key]
	if seat == nil {
		return nil, nil
	}
	seat.crashes = slices.DeleteFunc(seat.crashes, func(at time.Time) bool { return time.Since(at) > restTime })
	if len(seat.crashes) >= maxCrashes {
		return nil, nil
	}
	if seat.server, seat.failure = launch(seat.workspace, seat.spec); seat.failure != nil {
		seat.failure = fmt.Errorf("%s cannot start: %w", seat.id, workspace.Cause(seat.failure))
	}
	return seat, seat.server
}

// running returns a server, or why there is none.
func (p *Pool) running(key string) (*server, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seat := p.seats[key]
	if seat.server != nil {
		return seat.server, nil
	}
	return nil, cmp.Or(seat.failure, errNoRoom)
}
