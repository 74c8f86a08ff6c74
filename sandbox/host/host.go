// Package host serves HostService: it runs tool calls in sandboxes, once each, and moves files
// between the checkout and the views of subagents. Host is a laptop's, and Shared a cluster's.
//
// Its folder holds:
//
//	journal/AGENT/CALL   intents and outcomes
//	scratch/AGENT        a sandbox's /tmp and private caches
//	projects/HASH        snapshots, layers, views and the search index of one checkout
//	temp/LIFE            what is being written or deleted
package host

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/bwrap"
	"github.com/covey-dev/covey/sandbox/docker"
	"github.com/covey-dev/covey/sandbox/journal"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/unconfined"
)

// Format is the version of what the folder holds: snapshots, views, layers and the journal.
const Format = 1

// Options say where a host finds its things.
type Options struct {
	// Dir holds the host's state. Only one host may use it at a time.
	Dir string
	// Worker is the path of covey-worker.
	Worker string
	// Env is the daemon's own environment, which says where a Docker engine is.
	Env config.Env
	// Backend, if set, runs every sandbox, whatever a job's settings name. The caller closes it.
	Backend sandbox.Backend
}

// Host implements HostService.
type Host struct {
	hostv1.UnimplementedHostServiceServer

	dir, temp            string
	journal              journal.Journal
	confined, unconfined sandbox.Backend
	containers           *docker.Backend
	forced               sandbox.Backend
	shared               *Shared // nil on a laptop.
	canMount             func() bool
	builds               slots
	servers              languageServers

	life context.Context // Ends at Close.
	end  context.CancelCauseFunc
	work sync.WaitGroup
	// tidying keeps a project from being replaced while it is pruned, which needs its locks to be the only ones.
	tidying sync.Mutex

	mu       sync.Mutex
	agents   map[string]*agent
	projects map[string]*project // By folder name.
	flights  map[string]*flight
}

var errClosed = status.Error(codes.Unavailable, "the sandbox host is stopping")

// New returns at once, and tidies its folder in the background.
func New(options Options) (*Host, error) {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(options.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	h := &Host{
		dir: dir, temp: filepath.Join(dir, "temp", rand.Text()[:8]), journal: journal.Journal{Dir: filepath.Join(dir, "journal")},
		confined: bwrap.New(options.Worker), unconfined: unconfined.New(options.Worker),
		containers: docker.New(options.Worker, dir, options.Env), forced: options.Backend,
		agents: map[string]*agent{}, projects: map[string]*project{}, flights: map[string]*flight{},
	}
	h.canMount = sync.OnceValue(func() bool { return os.MkdirAll(h.temp, 0o700) == nil && layer.CanMount(h.temp) })
	h.life, h.end = context.WithCancelCause(context.Background())
	h.work.Go(func() { h.keepTidy(options.Worker) })
	return h, nil
}

// Close ends every sandbox. Running commands are journalled as interrupted; edits and merges finish.
func (h *Host) Close() error {
	h.mu.Lock()
	h.end(errClosed)
	h.mu.Unlock()
	h.work.Wait()
	h.mu.Lock()
	agents, projects := h.agents, h.projects
	h.agents, h.projects = map[string]*agent{}, map[string]*project{}
	h.mu.Unlock()
	var stops sync.WaitGroup
	for _, a := range agents {
		stops.Go(a.release)
	}
	stops.Wait()
	var err error
	for _, p := range projects {
		err = errors.Join(err, p.close())
	}
	return err
}

// fileName returns a plain file name that stands for an id alone.
func fileName(id string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if id != "" && len(id) <= 100 && strings.Trim(id, plain) == "" {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return "=" + hex.EncodeToString(sum[:10])
}

func (h *Host) scratch(name string) string { return filepath.Join(h.dir, "scratch", name) }

// refusal gives an error its gRPC code: unless it has one, asking again would not help.
func refusal(err error) error {
	if _, hasCode := status.FromError(err); hasCode {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.FailedPrecondition, valid(strings.ReplaceAll(err.Error(), "\n", "; ")))
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func required(field, value string) error {
	if value == "" {
		return status.Errorf(codes.InvalidArgument, "the request has no %s", field)
	}
	return nil
}
