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
}

// A file is one version of a listed file.
type file struct {
	path string
	size int64
	key  uint64
}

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
			_ = ix.refresh(ix.ctx) // The next search tries again.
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

// refresh takes in the tree's changes, and starts a build if enough of them have gathered.
func (ix *Index) refresh(ctx context.Context) error {
	cursor, err := ix.tree.Sync(ctx)
	if err != nil {
		return err
	}
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.ctx.Err(); err != nil {
		return err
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
			ix.await(&file{path, e.Size, keyOf(path, e.Status)})
		}
	}
	ix.cursor = max(ix.cursor, cursor)
	if ix.build == nil && ix.pendingCost > ix.buildCost {
		ix.startBuild()
	}
	return nil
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

// reconcile compares the whole listing with the shards, by stat. It drops the shards that are
// mostly outdated, and those too small to be worth keeping apart.
func (ix *Index) reconcile() {
	missing := map[uint64]*file{}
	var files []*file
	for e := range ix.tree.Files() {
		if e.Mode.IsRegular() {
			f := &file{e.Path, e.Size, keyOf(e.Path, e.Status)}
			missing[f.key], files = f, append(files, f)
		}
	}
	for _, f := range ix.pending {
		delete(missing, f.key) // It is known to have been written, whatever its stat says.
	}
	covered := make(map[*file]bool)
	partial := map[int]int{}
	for _, s := range ix.shards {
		if !s.full {
			partial[s.class]++
		}
	}
	var kept []*shard
	for _, s := range ix.shards {
		var live []*file
		for i := range s.count {
			if f := missing[s.key(i)]; f != nil && !covered[f] {
				live = append(live, f)
			}
		}
		if 4*len(live) < 3*s.count || !s.full && partial[s.class] > maxPartialShards {
			ix.store.remove(s)
			continue
		}
		kept = append(kept, s)
		for _, f := range live {
			covered[f] = true
		}
	}
	ix.shards, ix.pending, ix.pendingCost = kept, map[string]*file{}, 0
	for _, f := range files {
		if !covered[f] {
			ix.await(f)
		}
	}
	expected := weight(kept)
	for _, f := range ix.pending {
		expected += int64(1)<<classOf(f.size)/8 + int64(len(f.path)) + slotSize + shardOverhead/maxShardFiles
	}
	ix.tidyAt = expected + expected/2 + 64*shardOverhead
}
