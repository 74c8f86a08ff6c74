package host

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

const (
	defaultLanguageServers = 6
	// An edit takes the place only of a server that has been unused for this long. Were it less, many
	// agents that edit by turns would do nothing but start servers.
	staleServer = 30 * time.Second
	// serverWait is how long a question waits for a place.
	serverWait = time.Minute
)

// languageServers counts the language servers of all workers.
type languageServers struct {
	mu     sync.Mutex
	leases []*serverLease
	// changed, if set, is closed when a lease ends or falls out of use.
	changed chan struct{}
}

// A serverLease is one server's place. It lasts as long as the stream on which the worker runs the server.
type serverLease struct {
	worker *worker
	name   string
	end    context.CancelFunc
	// started is closed once the server runs, or has failed to.
	started chan struct{}
	users   int
	used    time.Time
}

// consult completes a result with what language servers have to say. A call that may wait gets a
// server at the cost of any that is not in use. The worker explains whatever it has to do without.
func (r *run) consult(w *worker, names []string, result *coveyv1.ToolResult, mayWait bool) error {
	ctx, stop := context.WithTimeout(r.ctx, serverWait)
	defer stop()
	limit, stale := cmp.Or(max(r.settings.MaxLanguageServers, 0), defaultLanguageServers), staleServer
	if mayWait || r.sandbox.RootAgent {
		stale = 0
	}
	for i, name := range names {
		// Only a call that holds no place may wait for one.
		if l := r.host.servers.hold(ctx, w, name, limit, stale, mayWait && i == 0); l != nil {
			defer r.host.servers.change(func() { l.users, l.used = l.users-1, time.Now() })
			select {
			case <-l.started:
			case <-ctx.Done():
			}
		}
	}
	request := &workerv1.RunRequest{Call: w.callIn(r.request.Call), ReadRules: r.sandbox.ReadRules}
	response, err := w.Consult(r.ctx, &workerv1.ConsultRequest{Run: request})
	result.Output, result.Failed = result.Output+w.out(response.GetOutput()), response.GetFailed()
	return lost(err)
}

// checkEdit adds the errors that an applied edit has caused. The edit stands whatever happens here.
func (r *run) checkEdit(result *coveyv1.ToolResult) {
	// A wider sandbox has ended with the edit, and its plan with it.
	if len(r.servers) == 0 || proto.Size(r.request.Grant) > 0 {
		return
	}
	if w, done, err := r.host.acquire(r.ctx, r.agent, r.need()); err == nil {
		defer done()
		_ = r.consult(w, r.servers, result, false)
	}
}

func (s *languageServers) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if do(); s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// hold returns a worker's lease on a server with one more user, or nil if there is no room.
func (s *languageServers) hold(ctx context.Context, w *worker, name string, limit int, stale time.Duration, wait bool) *serverLease {
	for {
		l, changed := s.tryHold(w, name, limit, stale)
		if l != nil || !wait {
			return l
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *languageServers) tryHold(w *worker, name string, limit int, stale time.Duration) (*serverLease, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var oldest *serverLease
	for _, l := range s.leases {
		if l.worker == w && l.name == name {
			l.users++
			return l, nil
		} else if l.users == 0 && time.Since(l.used) >= stale && (oldest == nil || l.used.Before(oldest.used)) {
			oldest = l
		}
	}
	if len(s.leases) >= limit {
		if oldest == nil {
			if s.changed == nil {
				s.changed = make(chan struct{})
			}
			return nil, s.changed
		}
		oldest.end()
		s.drop(oldest)
	}
	ctx, end := context.WithCancel(context.Background())
	l := &serverLease{worker: w, name: name, end: end, started: make(chan struct{}), users: 1}
	s.leases = append(s.leases, l)
	go s.keep(ctx, l)
	return l, nil
}

func (s *languageServers) drop(l *serverLease) {
	s.leases = slices.DeleteFunc(s.leases, func(other *serverLease) bool { return other == l })
}

// keep has the worker run a server, and frees its place when it stops, as it does with its sandbox.
func (s *languageServers) keep(ctx context.Context, l *serverLease) {
	defer l.end()
	started := sync.OnceFunc(func() { close(l.started) })
	stream, err := l.worker.RunServer(ctx, &workerv1.RunServerRequest{Server: l.name})
	for err == nil {
		if _, err = stream.Recv(); err == nil {
			started()
		}
	}
	s.change(func() { s.drop(l) })
	started()
}
