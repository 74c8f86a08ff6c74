package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/runner"
)

const (
	// handOverGrace is how long a successor waits for running calls. Those that take longer are
	// cut off, as by a crash.
	handOverGrace = 30 * time.Second
	// forgetAfter is how long a finished job's caller is kept, for its title and its webhook.
	forgetAfter = 3 * time.Minute
)

// What clients are told. They come back after Unavailable, and not after Aborted.
var (
	errStopped = status.Error(codes.Aborted, "coveyd was stopped")
	errLeaving = status.Error(codes.Unavailable, "coveyd is exiting")
)

// lifetime decides when the daemon ends, and serves DaemonService.
type lifetime struct {
	coveyv1.UnimplementedDaemonServiceServer
	ctx        context.Context
	end        context.CancelCauseFunc
	info       *coveyv1.InfoResponse
	log        *sessionlog.Log
	jobs       *job.Vault
	activities *runner.Runner

	requests atomic.Int64 // under way
	lastUsed atomic.Int64 // in nanoseconds since 1970
	// leaving turns requests away while a successor takes over.
	leaving atomic.Bool
	// over holds when tend first found each job with no open turn.
	over map[*job.Job]time.Time
}

func newLifetime(ctx context.Context, info *coveyv1.InfoResponse, log *sessionlog.Log, jobs *job.Vault, activities *runner.Runner) *lifetime {
	l := &lifetime{info: info, log: log, jobs: jobs, activities: activities}
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.touch()
	return l
}

func (l *lifetime) touch() { l.lastUsed.Store(time.Now().UnixNano()) }

func (l *lifetime) Info(context.Context, *coveyv1.InfoRequest) (*coveyv1.InfoResponse, error) {
	return l.info, nil
}

func (l *lifetime) Stop(ctx context.Context, _ *coveyv1.StopRequest) (*coveyv1.StopResponse, error) {
	open, err := l.log.Sessions(ctx, store.Filter{Roots: true, Open: true})
	l.end(errStopped)
	return &coveyv1.StopResponse{OpenJobs: int32(len(open))}, err
}

func (l *lifetime) HandOver(ctx context.Context, _ *coveyv1.HandOverRequest) (*coveyv1.HandOverResponse, error) {
	defer l.end(errLeaving)
	if len(l.jobs.All()) > 0 {
		grace, cancel := context.WithTimeout(ctx, handOverGrace)
		defer cancel()
		l.activities.Drain(grace)
	}
	l.leaving.Store(true)
	response := &coveyv1.HandOverResponse{Callers: map[string]*coveyv1.Caller{}}
	for root, j := range l.jobs.All() {
		response.Callers[root] = j.Caller
	}
	return response, nil
}

// tend ends the daemon once no client has called, and no job could run, for this long. While one
// could, it calls wakeQuiet, which makes up for a wake that was lost.
func (l *lifetime) tend(idle time.Duration, wakeQuiet func() error) {
	tick := time.NewTicker(min(idle/4+1, time.Minute))
	defer tick.Stop()
	for l.ctx.Err() == nil {
		<-tick.C
		if working := l.forgetFinished(time.Now()); working {
			if err := wakeQuiet(); err != nil && l.ctx.Err() == nil {
				slog.Warn("quiet sessions could not be woken", "error", err)
			}
			l.touch()
		} else if l.requests.Load() == 0 && time.Since(time.Unix(0, l.lastUsed.Load())) > idle {
			l.end(errLeaving)
		}
	}
}

// forgetFinished drops the callers that have had no turn for forgetAfter, and reports whether any has
// one. The log's times would not do: a caller is kept a moment before its turn is logged.
func (l *lifetime) forgetFinished(now time.Time) (working bool) {
	over := map[*job.Job]time.Time{}
	for root, j := range l.jobs.All() {
		switch state, err := l.log.Session(l.ctx, root); {
		case err != nil && !errors.Is(err, transcript.ErrUnknownSession): // It may be running.
		case err == nil && state.GetEnded() == nil:
			working = true
		case now.Sub(cmp.Or(l.over[j], now)) >= forgetAfter:
			l.jobs.Forget(root, j)
		default:
			over[j] = cmp.Or(l.over[j], now)
		}
	}
	l.over = over
	return working
}

// serve counts a request, and gives it the daemon's reason for ending if that is what ends it.
func (l *lifetime) serve(handle func() error) error {
	l.requests.Add(1)
	defer l.requests.Add(-1)
	defer l.touch()
	if l.leaving.Load() {
		return errLeaving
	}
	err := handle()
	if err == nil || l.ctx.Err() == nil {
		return err
	} else if status.Code(context.Cause(l.ctx)) == codes.Aborted {
		return errStopped
	}
	return errLeaving
}

func (l *lifetime) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	err = l.serve(func() (err error) {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

func (l *lifetime) stream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	return l.serve(func() error { return handle(server, streamWithContext{stream, ctx}) })
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }
