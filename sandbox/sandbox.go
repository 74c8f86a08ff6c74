// Package sandbox is the contract between the host, which decides what an agent may see, and the
// back ends, which enforce it.
package sandbox

import (
	"context"
	"net"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

// Backend starts tool workers.
type Backend interface {
	// Probe says what works on this machine. Its error is one line that names what to change.
	Probe(ctx context.Context) (Abilities, error)
	// Start returns once covey-worker is being started; it need not be serving yet.
	Start(ctx context.Context, spec Spec) (Process, error)
}

// Abilities are what a back end can do on this machine.
type Abilities struct {
	// Overlays says that a Mount may have several layers.
	Overlays bool
}

// Process is a running tool worker. It dies with the process that started it.
type Process interface {
	// Dial connects to the worker's gRPC server. If the sandbox could not be built, it says why.
	Dial(ctx context.Context) (net.Conn, error)
	// Done is closed when the worker has ended.
	Done() <-chan struct{}
	// Stale reports that a file which the sandbox hides or guards was made or replaced from outside,
	// which uncovers it. The host asks before each call, and starts a stale sandbox anew.
	Stale() bool
	// Stop ends every process in the sandbox, and returns when they and its mounts are gone.
	Stop() error
}

// Spec is what one sandbox holds.
type Spec struct {
	// Agent gives the paths, the environment and the kind of agent.
	Agent    *hostv1.Sandbox
	Settings config.Sandbox
	// Scratch is a folder for this agent alone, which outlasts the process: the back end keeps
	// /tmp and private writes to build caches there.
	Scratch string
	// Mounts make the project, in order. The back end adds the rest of the disk.
	Mounts []Mount
	// Hidden lists the absolute paths of the project's files that a `read` rule denies.
	Hidden []string
	// Grant widens the sandbox. The host starts a sandbox with one for a single call.
	Grant *hostv1.Grant
}

// Mount shows the host's folders, or one file, at a path in the sandbox.
type Mount struct {
	Target string
	// Layers are the sources, the topmost first. One layer without an Upper is a plain bind.
	Layers []string
	// Upper takes an overlay's writes; Work is the kernel's scratch folder beside it. Writes reach
	// Upper at once, but fsync through an overlay does nothing: sync Upper's own files instead.
	Upper, Work string
	ReadOnly    bool
}
