package fleet

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/lease"
)

const (
	// MinKeepalive is the shortest time between pings that a host must allow.
	MinKeepalive = 5 * time.Second
	// rejoinWithin is how long a tool call counts as running once its caller has left. A worker
	// comes back at once, or another does when the first has missed its heartbeats.
	rejoinWithin = 45 * time.Second
)

// errDraining tells a router to give the view to another host.
var errDraining = status.Error(codes.Unavailable, "the sandbox host is draining")

// Door stands before a host and knows which views have work under way. Once it drains, it turns
// the others away, so that a view moves between two steps and no command is cut off.
type Door struct {
	// Vet sees each request first, and may change or refuse it.
	Vet func(request any) error

	mu       sync.Mutex
	draining bool
	visits   map[*visit]bool
}

type visit struct {
	root, view, call string
	// left is when the caller went away from a tool call that is still running.
	left time.Time
}

// Drain returns when no work is left, or ctx ends.
func (d *Door) Drain(ctx context.Context) {
	for ; ctx.Err() == nil; pause(ctx, 20*time.Millisecond) {
		d.mu.Lock()
		d.draining = true
		d.expire()
		left := len(d.visits)
		d.mu.Unlock()
		if left == 0 {
			return
		}
	}
}

func (d *Door) expire() {
	maps.DeleteFunc(d.visits, func(v *visit, _ bool) bool { return !v.left.IsZero() && time.Since(v.left) > rejoinWithin })
}

// enter admits a request, and returns what to call when it has been served.
func (d *Door) enter(ctx context.Context, request any) (leave func(), err error) {
	l, _ := lease.From(ctx)
	if _, releases := request.(*hostv1.ReleaseRequest); releases || l.Generation == 0 {
		return func() {}, d.Vet(request)
	} else if err := d.Vet(request); err != nil {
		return nil, err
	}
	v := &visit{root: l.Root, view: l.View}
	if run, is := request.(*hostv1.RunRequest); is {
		v.call = run.GetCall().GetId()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.draining && !d.busy(v) {
		return nil, errDraining
	} else if d.visits == nil {
		d.visits = map[*visit]bool{}
	}
	d.visits[v] = true
	return func() { d.leave(v, ctx.Err() != nil) }, nil
}

func (d *Door) busy(v *visit) bool {
	for other := range d.visits {
		if other.root == v.root && other.view == v.view {
			return true
		}
	}
	return false
}

func (d *Door) leave(v *visit, early bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if v.call == "" {
		delete(d.visits, v)
		return
	}
	d.expire()
	maps.DeleteFunc(d.visits, func(other *visit, _ bool) bool { return other == v || other.call == v.call && !other.left.IsZero() })
	if early {
		v.left, d.visits[v] = time.Now(), true
	}
}

// Unary is the door's interceptor for plain requests.
func (d *Door) Unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	leave, err := d.enter(ctx, request)
	if err != nil {
		return nil, err
	}
	defer leave()
	return handle(ctx, request)
}

// Stream is the door's interceptor for streams, which enter with their first request.
func (d *Door) Stream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	entering := &enteringStream{ServerStream: stream, door: d}
	err := handle(server, entering)
	if entering.leave != nil {
		entering.leave()
	}
	return err
}

type enteringStream struct {
	grpc.ServerStream
	door  *Door
	leave func()
}

func (s *enteringStream) RecvMsg(request any) error {
	err := s.ServerStream.RecvMsg(request)
	if err == nil && s.leave == nil {
		s.leave, err = s.door.enter(s.Context(), request)
	}
	return err
}
