package fleet

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/lease"
	"github.com/covey-dev/covey/services/store"
)

// baseCost is how many more running agents a host may have, and still be preferred for having the base.
const baseCost = 4

var errNoHost = status.Error(codes.Unavailable, "no sandbox host is available")

// SandboxOf returns the sandbox that a request to a host is about, or nil.
func SandboxOf(request any) *hostv1.Sandbox {
	switch request := request.(type) {
	case interface{ GetSandbox() *hostv1.Sandbox }:
		return request.GetSandbox()
	case interface{ GetParent() *hostv1.Sandbox }:
		return request.GetParent()
	}
	return nil
}

// subject names the view that a request is about. Working says that a running agent makes it.
func subject(request any) (root, view string, working bool) {
	if job, is := request.(interface{ GetRootId() string }); is {
		return job.GetRootId(), "", false
	}
	sandbox := SandboxOf(request)
	return sandbox.GetRootId(), sandbox.GetViewId(), sandbox.GetEpoch() > 0
}

// place returns where a request goes. A view stays on its host for as long as that answers.
func (r *Router) place(ctx context.Context, request any) (store.Placement, error) {
	root, view, working := subject(request)
	if root == "" {
		willing := r.roster.willing(ctx, "")
		if len(willing) == 0 {
			return store.Placement{}, errNoHost
		}
		return store.Placement{Tenant: lease.Outgoing(ctx).Tenant, Host: willing[rand.N(len(willing))]}, nil
	}
	p, err := r.log.Placement(ctx, root, view)
	if err != nil {
		return p, err
	} else if p.Generation == 0 {
		return r.move(ctx, p, working, "")
	}
	h, err := r.roster.meet(p.Host)
	if err != nil {
		return p, err
	}
	switch condition, _ := r.roster.verdict(ctx, h); {
	case ctx.Err() != nil:
		return p, ctx.Err()
	case condition == lost, condition == draining && !p.Busy:
		return r.move(ctx, p, working || p.Busy, "")
	case p.Busy || !working:
		return p, nil
	case view != "": // Its parent's host may have remade it since its agent finished.
		return r.move(ctx, p, true, "")
	}
	return p, r.log.SetBusy(ctx, p, true)
}

// move gives a view to a host anew, which fences the one that had it.
func (r *Router) move(ctx context.Context, p store.Placement, busy bool, refuser string) (store.Placement, error) {
	willing := r.roster.willing(ctx, refuser)
	if len(willing) == 0 {
		return p, errNoHost
	}
	return r.log.Place(ctx, p, busy, func(loads map[string]store.Load) string { return choose(willing, loads, p.Host) })
}

func choose(willing []string, loads map[string]store.Load, last string) string {
	if slices.Contains(willing, last) {
		return last
	}
	cost := func(host string) int {
		if loads[host].HasBase {
			return loads[host].Busy
		}
		return loads[host].Busy + baseCost
	}
	// Ties fall by chance, or jobs that begin together would all pick one host.
	rand.Shuffle(len(willing), func(i, j int) { willing[i], willing[j] = willing[j], willing[i] })
	return slices.MinFunc(willing, func(a, b string) int { return cmp.Compare(cost(a), cost(b)) })
}
