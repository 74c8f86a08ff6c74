package enter

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/covey-dev/covey/sandbox/rootfs"
)

// A container has one connection to its host, which carries streams. The host's first is a gob of a
// Mission, answered by a gob of a string: empty when the worker is ready, or else why it is not. The
// host's later streams lead to the worker, and the container's lead to the proxy.
const (
	// HostVariable holds the address that a relay calls. Without it, it uses its standard streams.
	HostVariable = "COVEY_WORKER_HOST"
	// TokenVariable holds what the relay says first when it calls. It is good for one call.
	TokenVariable = "COVEY_WORKER_TOKEN"
	// Programs is the folder of a container that holds covey-worker.
	Programs = "/.covey/bin"
)

// Mission makes a container an agent's sandbox.
type Mission struct {
	Orders Orders
	Plan   rootfs.Plan
	// LeaveNetwork asks for a network with nothing but a loopback, in place of the container's.
	LeaveNetwork bool
}

// Streams is how both ends run the connection. Either gives up after a minute of silence.
func Streams() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout = 15*time.Second, 45*time.Second
	config.MaxStreamWindowSize, config.LogOutput = 1<<20, io.Discard
	// A stream waits while the proxy is full, and a half-closed one may still carry a long answer.
	config.StreamOpenTimeout, config.StreamCloseTimeout = 0, 0
	return config
}
