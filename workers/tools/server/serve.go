package server

import (
	"net"

	"google.golang.org/grpc"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools/process"
)

// maxRequestBytes leaves room for a search's candidates, and for a call that writes a big file.
const maxRequestBytes = 64 << 20

// Serve answers the host until the listener fails or is closed, and then ends every process that
// the tools started.
func (s *Server) Serve(listener net.Listener) error {
	process.ReapOrphans()
	defer process.StopAll()
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.ReadBufferSize(4<<10),
		grpc.WriteBufferSize(16<<10),
		// Fixed windows spare both ends the pings that measure a network.
		grpc.StaticStreamWindowSize(1<<20),
		grpc.StaticConnWindowSize(1<<20),
	)
	defer server.Stop()
	workerv1.RegisterWorkerServiceServer(server, s)
	return server.Serve(listener)
}
