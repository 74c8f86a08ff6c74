package host

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox/checkout"
	"github.com/covey-dev/covey/sandbox/index"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/view"
)

// usedFile holds a project's path. Its time is when a daemon last worked there.
const usedFile = "used"

// closeAfter is how long a checkout stays open with no request for it and no agent in it.
const closeAfter = 30 * time.Minute

// A project is what the host keeps for one checkout.
type project struct {
	name, dir string
	store     *snapshot.Store
	pool      layer.Pool
	views     *view.Set
	used      time.Time // Guarded by Host.mu.

	layers    sync.RWMutex // Held for reading while layers are made that no view names yet.
	writing   sync.Mutex   // Held from planning a merge or a revert until it is applied.
	pruning   atomic.Bool
	unflushed unflushed
	// discards counts the Discard requests, every so many of which free the layers that they leave.
	discards atomic.Int64

	mu       sync.Mutex
	checkout *checkout.Checkout // nil until an agent works here; it never changes after that.
	index    *index.Index
	git      policy.Git
	gitRead  time.Time
}

// project returns the state kept for a checkout, and the checkout's real path.
func (h *Host) project(path string) (p *project, root string, err error) {
	if !filepath.IsAbs(path) {
		return nil, "", status.Errorf(codes.InvalidArgument, "the project's path, %q, is not absolute", path)
	}
	root = policy.Real(path)
	h.mu.Lock()
	defer h.mu.Unlock()
	p = h.projectLocked(fileName(root)[1:])
	p.used = time.Now()
	return p, root, nil
}

func (h *Host) projectNamed(name string) *project {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.projectLocked(name)
}

func (h *Host) projectLocked(name string) *project {
	if h.projects[name] == nil {
		dir := filepath.Join(h.dir, "projects", name)
		pool := layer.Pool{Dir: filepath.Join(dir, "layers"), Temp: h.temp}
		h.projects[name] = &project{
			name: name, dir: dir, pool: pool, views: view.NewSet(filepath.Join(dir, "views"), pool),
			store: snapshot.NewStore(filepath.Join(dir, "snapshots"), h.temp),
		}
		if h.shared != nil {
			h.projects[name].store.Sources = dir
		}
	}
	return h.projects[name]
}

// closeUnused frees the listings, indexes and watches of checkouts that are idle or whose folders are
// gone. A user has few watches, and an evaluation makes a checkout for each of hundreds of tasks.
func (h *Host) closeUnused(now time.Time) {
	if h.shared != nil || !h.tidying.TryLock() { // A cluster evicts whole repositories.
		return
	}
	defer h.tidying.Unlock()
	h.mu.Lock()
	for _, a := range h.agents {
		if a.project != nil {
			a.project.used = now
		}
	}
	projects := maps.Clone(h.projects)
	h.mu.Unlock()
	for name, p := range projects {
		c := p.opened()
		if c == nil {
			continue
		}
		_, err := os.Stat(c.Tree.Root())
		h.mu.Lock()
		unused := h.projects[name] == p && (errors.Is(err, fs.ErrNotExist) || now.Sub(p.used) > closeAfter)
		if unused {
			delete(h.projects, name)
		}
		h.mu.Unlock()
		if unused {
			_ = os.Chtimes(filepath.Join(p.dir, usedFile), now, now) // At worst the index is pruned early.
			_ = p.close()                                            // It writes nothing.
		}
	}
}

// historyDir holds, on a cluster, the repository's git objects.
func (p *project) historyDir() string { return filepath.Join(p.dir, "history") }

func (p *project) chainDir() string { return filepath.Join(p.dir, "chain") }

// open begins to list and index the checkout, the first time. The first caller's environment says
// where git's global settings are.
func (p *project) open(root string, env config.Env) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.checkout != nil {
		return nil
	}
	if err := errors.Join(os.MkdirAll(p.dir, 0o700), os.WriteFile(filepath.Join(p.dir, usedFile), []byte(root), 0o600)); err != nil {
		return err
	}
	c, err := checkout.Open(root, env, p.store, p.pool, p.chainDir())
	if err != nil {
		return fmt.Errorf("opening the project: %w", err)
	}
	p.checkout, p.index = c, index.Open(c.Tree, filepath.Join(p.dir, "index"))
	return nil
}

// opened returns the checkout, or nil if no agent has worked in it.
func (p *project) opened() *checkout.Checkout {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkout
}

func (p *project) close() error {
	if p.opened() == nil {
		return nil
	}
	return errors.Join(p.index.Close(), p.checkout.Close())
}
