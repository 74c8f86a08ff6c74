// Package lease tells a cluster's sandbox host, with each request, which view it has been given.
package lease

import (
	"context"
	"strconv"

	"google.golang.org/grpc/metadata"
)

const header = "covey-lease-bin"

// Lease is a host's right to one view.
type Lease struct {
	// View is empty for the checkout of the job whose root session is Root.
	Tenant, Root, View string
	// Generation rises each time the view is given to a host, and fences those that had it before.
	// It is 0 in a request that is about no view.
	Generation int64
}

// With returns a context whose requests carry the lease, in place of any other.
func With(ctx context.Context, l Lease) context.Context {
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	outgoing = outgoing.Copy()
	outgoing.Set(header, l.Tenant, l.Root, l.View, strconv.FormatInt(l.Generation, 10))
	return metadata.NewOutgoingContext(ctx, outgoing)
}

// Outgoing returns the lease that With attached, or the zero Lease.
func Outgoing(ctx context.Context) Lease {
	md, _ := metadata.FromOutgoingContext(ctx)
	l, _ := parse(md.Get(header))
	return l
}

// From returns the lease of the request being served. A laptop's requests have none.
func From(ctx context.Context) (Lease, bool) {
	return parse(metadata.ValueFromIncomingContext(ctx, header))
}

func parse(values []string) (Lease, bool) {
	if len(values) != 4 {
		return Lease{}, false
	}
	generation, err := strconv.ParseInt(values[3], 10, 64)
	return Lease{values[0], values[1], values[2], generation}, err == nil
}
