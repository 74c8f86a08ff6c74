// Package index narrows the searches of one checkout to the few files that can match.
//
// It keeps a Bloom filter of the 4-byte sequences in each file, and never answers a search itself:
// it names a superset of the files that ripgrep would report, and ripgrep, in the agent's sandbox,
// decides. Whatever is in doubt is therefore a candidate.
package index

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/covey-dev/covey/sandbox/tree"
)

const (
	// startDelay keeps the first build clear of the start of the job that opened the index.
	startDelay = 500 * time.Millisecond
	// openCost is what opening a file costs, in bytes read.
	openCost = 8 << 10
	// buildCost is the cost of unindexed files past which they are indexed, rather than read by each search.
	buildCost = 1 << 20
)

// An Index is safe for concurrent use.
type Index struct {
	tree      *tree.Tree
	store     store
	buildCost int64
	walks     chan struct{}
	ctx       context.Context // Ends at Close.
	stop      context.CancelFunc
	running   sync.WaitGroup

	// As of cursor, each listed regular file is in pending, or some shard has its content. Shards
	// may hold older versions as well.
	mu          sync.Mutex
	cursor      tree.Cursor
	shards      []*shard
	pending     map[string]*file
	pendingCost int64
	tidyAt      int64  // The weight of the shards at which outdated ones are looked for.
	build       *build // The one under way, or nil.

	unlisted unlisted
	scans    scans
}

// A file is one version of a listed file.
type file struct {
	path string
	size int64
	key  uint64
}

func fileOf(e tree.Entry) file { return file{e.Path, e.Size, keyOf(e.Path, e.Status)} }

func (f *file) cost() int64 { return min(f.size, maxFileSize) + openCost }

// Open begins to index t in the background, into dir, which is for this index alone. If dir cannot
// be written, the index is kept in memory.
func Open(t *tree.Tree, dir string) *Index { return open(t, dir, startDelay, buildCost) }

func open(t *tree.Tree, dir string, delay time.Duration, buildCost int64) *Index {
	ix := &Index{tree: t, store: store(dir), buildCost: buildCost, walks: make(chan struct{}, max(2, runtime.GOMAXPROCS(0)))}
	ix.ctx, ix.stop = context.WithCancel(context.Background())
	ix.running.Go(func() {
		select {
		case <-time.After(delay):
		case <-ix.ctx.Done():
		}
		select {
		case <-t.Listed():
			if cursor, err := t.Sync(ix.ctx); err == nil { // Or else the next search tries again.
				ix.refresh(cursor)
			}
		case <-ix.ctx.Done():
		}
	})
	return ix
}

// Close ends the work in the background. It does not close the tree.
func (ix *Index) Close() error {
	ix.mu.Lock()
	ix.stop()
	ix.mu.Unlock()
	ix.running.Wait()
	ix.mu.Lock()
	defer ix.mu.Unlock()
	for _, s := range ix.shards {
		s.unmap()
	}
	ix.shards, ix.pending = nil, nil
	return nil
}

// Admit waits for a turn to run a search that Candidates could not narrow. Each such search takes
// every core, so running more at once would only take more memory.
func (ix *Index) Admit(ctx context.Context) (release func(), err error) {
	select {
	case ix.walks <- struct{}{}:
		return sync.OnceFunc(func() { <-ix.walks }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// refresh takes in the tree's changes up to cursor, and starts a build if enough have gathered.
func (ix *Index) refresh(cursor tree.Cursor) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.ctx.Err() != nil {
		return
	}
	if ix.pending == nil {
		ix.shards = ix.store.load()
	}
	changed, ok := ix.tree.Since(ix.cursor)
	if !ok || ix.build == nil && weight(ix.shards) > ix.tidyAt {
		ix.reconcile()
	}
	for _, path := range changed {
		ix.settle(ix.pending[path])
		if e, ok := ix.tree.Stat(path); ok && e.Mode.IsRegular() {
			ix.await(new(fileOf(e)))
		}
	}
	ix.cursor = max(ix.cursor, cursor)
	if ix.build == nil && ix.pendingCost > ix.buildCost {
		ix.startBuild()
	}
}

func (ix *Index) await(f *file) {
	ix.pending[f.path] = f
	ix.pendingCost += f.cost()
}

// settle takes f off the pending files, unless a later version has replaced it there.
func (ix *Index) settle(f *file) {
	if f != nil && ix.pending[f.path] == f {
		delete(ix.pending, f.path)
		ix.pendingCost -= f.cost()
	}
}
