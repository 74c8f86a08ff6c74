package roles

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// endWatches sends clients elsewhere when serving ends, since a watch would hold up a drain for ever.
func endWatches(serving context.Context) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		if info.FullMethod != coveyv1.CoveyService_Watch_FullMethodName && info.FullMethod != healthv1.Health_Watch_FullMethodName {
			return handle(server, stream)
		}
		ctx, cancel := context.WithCancel(stream.Context())
		defer cancel()
		defer context.AfterFunc(serving, cancel)()
		err := handle(server, watch{stream, ctx})
		if serving.Err() != nil {
			return status.Error(codes.Unavailable, "this gateway is stopping")
		}
		return err
	}
}

type watch struct {
	grpc.ServerStream
	ctx context.Context
}

func (w watch) Context() context.Context { return w.ctx }
