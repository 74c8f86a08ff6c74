package daemon

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// room tells clients of a full disk, which the log cannot. Jobs that are under way wait for room.
type room struct{ env config.Env }

// unary refuses new work.
func (r room) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	switch request.(type) {
	case *coveyv1.PromptRequest, *coveyv1.ShellRequest, *coveyv1.StartBatchRequest, *coveyv1.CompactRequest, *coveyv1.ResumeRequest:
		if err := r.env.CheckRoom(); err != nil {
			return nil, status.Error(codes.ResourceExhausted, err.Error())
		}
	}
	return handle(ctx, request)
}

// stream ends a watch that would otherwise go silent.
func (r room) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if info.FullMethod != coveyv1.CoveyService_Watch_FullMethodName {
		return handle(server, stream)
	}
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	go func() {
		for tick := time.Tick(2 * time.Second); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-tick:
				if err := r.env.CheckRoom(); err != nil {
					cancel(status.Errorf(codes.ResourceExhausted, "%v; the job goes on once there is room, and `covey resume` follows it", err))
				}
			}
		}
	}()
	err := handle(server, streamWithContext{stream, ctx})
	if cause := context.Cause(ctx); status.Code(cause) == codes.ResourceExhausted {
		return cause
	}
	return err
}
