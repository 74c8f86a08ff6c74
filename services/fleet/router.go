package fleet

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/lease"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
)

// Router is a connection to HostService that takes each request to the host of its view. Whatever
// goes wrong on the way is Unavailable, and asking again finds the view's next host.
type Router struct {
	log    *sessionlog.Log
	roster *roster
}

// NewRouter follows the hosts until ctx ends. One that has been silent for a term loses its views.
func NewRouter(ctx context.Context, log *sessionlog.Log, leases *redis.Client, term time.Duration, dial ...grpc.DialOption) *Router {
	dial = append(slices.Clip(dial),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 2 * MinKeepalive, Timeout: term}),
		grpc.WithConnectParams(grpc.ConnectParams{
			MinConnectTimeout: term, Backoff: backoff.Config{BaseDelay: term / 100, Multiplier: 2, Jitter: 0.2, MaxDelay: term / 10},
		}),
		grpc.WithNoProxy())
	r := &Router{log: log, roster: &roster{ctx: ctx, term: term, hosts: map[string]*host{}}}
	r.roster.dial = func(address string) (*grpc.ClientConn, error) {
		return grpc.NewClient("passthrough:///"+address, dial...)
	}
	go r.roster.discover(func(ctx context.Context) []string { return leased(ctx, leases) }, func(ctx context.Context) []string {
		busy, _ := log.BusyHosts(ctx) // it is asked again in a moment
		return busy
	})
	return r
}

// Invoke implements grpc.ClientConnInterface.
func (r *Router) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	send := func(p store.Placement, response any) error {
		c, err := r.begin(ctx, p)
		if err != nil {
			return err
		}
		return c.end(c.conn.Invoke(c.ctx, method, request, response, options...))
	}
	switch request := request.(type) {
	case *hostv1.ReleaseRequest:
		return retryable(r.release(ctx, request.GetSandboxId(), func(p store.Placement) error { return send(p, response) }))
	case *hostv1.DiscardRequest:
		return retryable(r.everywhere(ctx, request.GetRootId(), func(p store.Placement) error { return send(p, &hostv1.DiscardResponse{}) }))
	}
	p, err := r.place(ctx, request)
	if err == nil {
		err = send(p, response)
	}
	return retryable(err)
}

// release moves no view: a lost host's sandboxes are fenced, and a view that was never placed has none.
func (r *Router) release(ctx context.Context, id string, send func(store.Placement) error) error {
	state, err := r.log.State(ctx, id)
	if err != nil {
		return err
	}
	p, err := r.log.Placement(ctx, state.Session.GetRootId(), state.Assignment.GetViewId())
	if err != nil || p.Generation == 0 {
		return err
	}
	h, err := r.roster.meet(p.Host)
	if err != nil {
		return err
	}
	if condition, _ := r.roster.verdict(ctx, h); condition != lost {
		if err := send(p); err != nil {
			return err
		}
	}
	if p.Busy && (id == p.View || id == p.Root) {
		return r.log.SetBusy(ctx, p, false)
	}
	return nil
}

// everywhere sends a request about a whole job to every host that answers.
func (r *Router) everywhere(ctx context.Context, root string, send func(store.Placement) error) error {
	session, err := r.log.Session(ctx, root)
	if err != nil {
		return err
	} else if len(r.roster.willing(ctx, "")) == 0 {
		return errNoHost
	}
	var group errgroup.Group
	for _, address := range r.roster.in(serving, draining) {
		group.Go(func() error { return send(store.Placement{Root: root, Tenant: session.GetTenant(), Host: address}) })
	}
	return group.Wait()
}

// call is one request on its way to a host.
type call struct {
	ctx  context.Context
	conn *grpc.ClientConn
	// end takes the call's outcome and returns the caller's.
	end func(error) error
}

func (r *Router) begin(caller context.Context, p store.Placement) (*call, error) {
	h, err := r.roster.meet(p.Host)
	if err != nil {
		return nil, err
	}
	_, life := r.roster.verdict(caller, h)
	ctx, cancel := context.WithCancel(lease.With(caller, lease.Lease{Tenant: p.Tenant, Root: p.Root, View: p.View, Generation: p.Generation}))
	unlink := context.AfterFunc(life, cancel)
	context.AfterFunc(ctx, func() { unlink() })
	return &call{ctx, h.conn, func(err error) error {
		cancel()
		switch {
		case errors.Is(err, errDraining):
			_, _ = r.move(caller, p, true, p.Host) // if that fails, the next try is refused likewise
		case status.Code(err) == codes.Canceled && caller.Err() == nil:
			return status.Errorf(codes.Unavailable, "the sandbox host %s was lost", p.Host)
		}
		return err
	}}, nil
}

// retryable keeps a caller from taking the router's own failure for a host's refusal.
func retryable(err error) error {
	if _, coded := status.FromError(err); coded {
		return err
	} else if errors.Is(err, transcript.ErrUnknownSession) {
		return status.Error(codes.NotFound, err.Error())
	}
	return status.Error(codes.Unavailable, err.Error())
}
