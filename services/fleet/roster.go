package fleet

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// forgetAfter is how long a silent host is still probed.
const forgetAfter = 10 * time.Minute

type condition int

const (
	// doubtful is a host that has not answered yet, or not lately.
	doubtful condition = iota
	serving
	draining
	lost
)

type host struct {
	address string
	conn    *grpc.ClientConn

	// These are guarded by roster.mu. Calls are made within life, which ends when the host is lost.
	condition condition
	life      context.Context
	end       context.CancelFunc
}

// roster is what one process knows of the hosts.
type roster struct {
	ctx  context.Context
	term time.Duration
	dial func(address string) (*grpc.ClientConn, error)

	mu     sync.Mutex
	hosts  map[string]*host
	leased []string
}

// meet returns a host, which is probed from now on.
func (r *roster) meet(address string) (*host, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hosts[address] == nil {
		conn, err := r.dial(address)
		if err != nil {
			return nil, err
		}
		h := &host{address: address, conn: conn}
		h.life, h.end = context.WithCancel(r.ctx)
		r.hosts[address] = h
		go r.probe(h)
	}
	return r.hosts[address], nil
}

// discover meets the hosts that hold leases or, when none does, those that have work.
func (r *roster) discover(leased, busy func(context.Context) []string) {
	for ; r.ctx.Err() == nil; pause(r.ctx, r.term/10) {
		ctx, cancel := context.WithTimeout(r.ctx, r.term)
		addresses := leased(ctx)
		r.mu.Lock()
		r.leased = addresses
		r.mu.Unlock()
		if len(addresses) == 0 {
			addresses = busy(ctx)
		}
		cancel()
		for _, address := range addresses {
			if _, err := r.meet(address); err != nil {
				slog.Warn("a sandbox host cannot be dialled", "host", address, "error", err)
			}
		}
	}
}

func (r *roster) probe(h *host) {
	defer h.conn.Close()
	for heard := time.Now(); r.ctx.Err() == nil && time.Since(heard) < forgetAfter; pause(r.ctx, r.term/10) {
		ctx, cancel := context.WithTimeout(r.ctx, r.term/2)
		response, err := healthv1.NewHealthClient(h.conn).Check(ctx, &healthv1.HealthCheckRequest{})
		cancel()
		r.mu.Lock()
		if err == nil {
			heard = time.Now()
			r.answered(h, response.GetStatus() == healthv1.HealthCheckResponse_SERVING)
		} else if h.condition != lost {
			h.condition = doubtful
			if time.Since(heard) > r.term || !r.mayHoldLease(h) {
				slog.Warn("a sandbox host is lost", "host", h.address, "error", err)
				h.condition = lost
				h.end()
			}
		}
		r.mu.Unlock()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.hosts, h.address)
}

func (r *roster) answered(h *host, takesWork bool) {
	if h.condition == lost {
		slog.Info("a sandbox host is back", "host", h.address)
		h.life, h.end = context.WithCancel(r.ctx)
	}
	if h.condition = draining; takesWork {
		h.condition = serving
	}
}

// mayHoldLease is false only if Redis shows leases, and none for this host.
func (r *roster) mayHoldLease(h *host) bool {
	return len(r.leased) == 0 || slices.Contains(r.leased, h.address)
}

// verdict waits until a host answers or is lost.
func (r *roster) verdict(ctx context.Context, h *host) (condition, context.Context) {
	for {
		r.mu.Lock()
		condition, life := h.condition, h.life
		r.mu.Unlock()
		if condition != doubtful || ctx.Err() != nil {
			return condition, life
		}
		pause(ctx, 20*time.Millisecond)
	}
}

// in lists the hosts that are in one of these conditions, sorted.
func (r *roster) in(conditions ...condition) (addresses []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for address, h := range r.hosts {
		if slices.Contains(conditions, h.condition) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// willing lists the hosts that take new work, but for one. If there is none it waits a term for one.
func (r *roster) willing(ctx context.Context, but string) []string {
	ctx, cancel := context.WithTimeout(ctx, r.term)
	defer cancel()
	for {
		addresses := slices.DeleteFunc(r.in(serving), func(address string) bool { return address == but })
		if len(addresses) > 0 || ctx.Err() != nil {
			return addresses
		}
		pause(ctx, 20*time.Millisecond)
	}
}
