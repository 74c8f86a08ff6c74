// Package gateway serves the public API. It keeps no state of its own: a request appends to a
// session's log and wakes its workflow, or reads the log.
package gateway

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/extension"
	"github.com/covey-dev/covey/workers/job"
)

// Models is what the gateway needs of a registry. It calls no model.
type Models interface {
	Model(ctx context.Context, cfg *config.Config, env config.Env, id string) (*provider.Model, error)
	List(ctx context.Context, cfg *config.Config, env config.Env, all bool) ([]*coveyv1.Model, error)
}

// Gateway implements coveyv1.CoveyServiceServer. Serve it with the interceptors of this package.
type Gateway struct {
	coveyv1.UnimplementedCoveyServiceServer
	Log    *sessionlog.Log
	Jobs   job.Keeper
	Models Models
	Host   hostv1.HostServiceClient
	// Extensions is nil on a shared server.
	Extensions *extension.Pool
	// Wake makes a session's workflow read its log, starting the workflow if need be.
	Wake func(ctx context.Context, id string) error
	// Rewinds is the folder for undos that are under way. A cluster has none: its files change in one step.
	Rewinds string

	rewinding sync.Mutex // guards the files in Rewinds
}

// UnaryErrors gives every error its gRPC code.
func UnaryErrors(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(ctx, request)
	return response, Status(err)
}

// StreamErrors is UnaryErrors for streams.
func StreamErrors(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return Status(handle(server, stream))
}

// maxErrorBytes bounds an error, which may quote the request and must fit in a header.
const maxErrorBytes = 16 << 10

// Status gives an error its gRPC code.
func Status(err error) error {
	known, coded := status.FromError(err)
	code := codes.Internal
	switch {
	case coded && len(known.Message()) <= maxErrorBytes:
		return err
	case coded:
		code = known.Code()
	case errors.Is(err, transcript.ErrUnknownSession), errors.Is(err, store.ErrUnknownApproval):
		code = codes.NotFound
	case errors.Is(err, store.ErrClosed):
		code = codes.Unavailable
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	}
	return status.Error(code, transcript.Clip(known.Message(), maxErrorBytes))
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func notNow(format string, args ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, args...)
}

// wake outlives its request, since the log already says that there is work to do.
func (g *Gateway) wake(ctx context.Context, id string) error {
	return g.Wake(context.WithoutCancel(ctx), id)
}

func decodeCaller(caller *coveyv1.Caller) (*job.Job, error) {
	j, err := job.New(caller)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return j, nil
}

// idleRoot is the check of every request that rewrites a conversation.
func idleRoot(state *transcript.State, verb string) error {
	if session := state.Session; session.GetParentId() != "" {
		return notNow("cannot %s a subagent's session; its root is %s", verb, session.GetRootId())
	} else if state.Turn.Open {
		return notNow("cannot %s %s while its job is open; let it finish, or use `covey cancel`", verb, session.GetId())
	}
	return nil
}
