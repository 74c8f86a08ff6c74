package daemon

import (
	"context"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/services/telemetry"
)

// connectInProcess serves the sandbox host over a connection in memory, so that its callers are
// the same code whether it is in this process or on another machine.
func connectInProcess(host hostv1.HostServiceServer, tracing *telemetry.Tracing) (hostv1.HostServiceClient, error) {
	listener := bufconn.Listen(256 << 10)
	server := grpc.NewServer(append(tracing.Server, grpc.MaxRecvMsgSize(math.MaxInt32))...)
	hostv1.RegisterHostServiceServer(server, host)
	go server.Serve(listener) //nolint:errcheck // it ends with the process

	conn, err := grpc.NewClient("passthrough:///host", append(tracing.Dial,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)...)
	return hostv1.NewHostServiceClient(conn), err
}
