package enter

import "github.com/covey-dev/covey/sandbox/rootfs"

// RoleVariable tells a new covey-worker process how to begin.
const RoleVariable = "COVEY_WORKER_ROLE"

const (
	// RoleBuilder builds the file system, gives up its capabilities and becomes the server.
	RoleBuilder = "builder"
	// RoleKeeper runs the server as its child, and ends all that descends from it.
	RoleKeeper = "keeper"
	// RoleRelay is a container's first process. It starts a builder, and stands for the host.
	RoleRelay  = "relay"
	roleServer = "server"
)

// Environment is all the environment that a worker starts with. Hundreds may be alive at once, and
// the real work is their children's, so Go is told to keep one processor's caches and a small heap.
func Environment(role string) []string {
	return []string{RoleVariable + "=" + role, "GOMAXPROCS=1", "GOGC=75"}
}

// The descriptors that a worker inherits.
const (
	linkFD   = 3 + iota
	ordersFD // a gob of Orders
	roleFD   // for a builder, a gob of its rootfs.Plan; for a keeper, a pipe that closes when it must end
)

// Orders are what the host tells a worker. They travel as a gob, which keeps bytes that are not UTF-8.
type Orders struct {
	Project, Directory, Shell, Spill string
	Env                              []string
	Umask                            int
	MaxOutputBytes                   int64
	Limits                           Limits
	// Proxy is the loopback address on which the host's proxy is to be reached, if any.
	Proxy string
	// Moved lists the folders that are not where the agent believes. A later one outranks an earlier.
	Moved []Move
}

// Limits bound a whole sandbox. They need a PID namespace; the zero value bounds nothing.
type Limits struct {
	// Tasks counts processes and their threads.
	Tasks       int
	MemoryBytes int64
	// SharedUser says that the kernel counts other sandboxes' tasks with this one's.
	SharedUser bool
}

// Move says that what the agent calls From is at To.
type Move struct{ From, To string }

func (o *Orders) remap(path string) string {
	moved := path
	for _, move := range o.Moved {
		// A view may itself lie inside the project, as when the project is the home folder.
		if move.To != move.From && rootfs.Within(move.To, path) {
			return path
		}
		if rootfs.Within(move.From, path) {
			moved = move.To + path[len(move.From):]
		}
	}
	return moved
}
