package checkout

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/tree"
	"github.com/covey-dev/covey/sandbox/view"
)

const (
	// maxChain is the number of layers, the base included, past which the top ones become one.
	maxChain = 12
	// A new base is made when the layers above it weigh more than half of it, and more than this.
	minRebase = 64 << 20
	// fileWeight is the cost of a file besides its bytes.
	fileWeight = 8 << 10
	// progressFrom is the weight from which a copy reports its progress.
	progressFrom = 32 << 20

	chainFile = "chain"
	gone      = -1
)

// A manifest says what a layer holds. A folder's path ends in a slash.
type manifest struct {
	Paths  []string
	Stamps []layer.Stamp // Of the checkout's file that was copied.
	Sizes  []int64       // gone for a whiteout.
}

// A freezer keeps a chain of layers that shows the checkout's listed files: a base, and one layer
// for each later state.
type freezer struct {
	tree *tree.Tree
	pool layer.Pool
	dir  string

	mu      sync.Mutex
	chain   []string // The base first.
	weights []int64
	covered []map[string]*layer.Stamp // For each layer above the base, what it changed in frozen.
	frozen  map[string]layer.Stamp    // What the chain shows; nil until it is loaded.
	cursor  tree.Cursor
}

// Freeze returns the checkout's present state as an origin for views. After the first time it costs
// what has changed, plus a look at each ignored path and git reference.
func (c *Checkout) Freeze(ctx context.Context, progress func(string)) (view.Origin, error) {
	f := &c.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.update(ctx, progress); err != nil {
		f.frozen = nil
		return view.Origin{}, fmt.Errorf("making a view of %s: %w", c.Tree.Root(), err)
	}
	origin := view.Origin{Listed: slices.Clone(f.chain), Moment: view.Moment{Watcher: c.name, Cursor: uint64(f.cursor)}}
	slices.Reverse(origin.Listed)
	ignored, err := f.freezeIgnored(ctx, &origin)
	if err != nil {
		return origin, err
	}
	git, err := f.freezeGit(ctx, &origin)
	origin.Layers = slices.Concat(git, ignored, origin.Listed)
	return origin, err
}

// Chain returns the layers, recorded in stateDir, on which the next Freeze would build. It clears
// away the records of any others, and so must not run beside a Freeze.
func Chain(stateDir string) (chain []string) {
	_ = layer.ReadState(filepath.Join(stateDir, chainFile), &chain) // Without it, a new base is made.
	entries, _ := os.ReadDir(stateDir)
	for _, entry := range entries {
		if entry.Name() != chainFile && !slices.Contains(chain, entry.Name()) {
			os.Remove(filepath.Join(stateDir, entry.Name()))
		}
	}
	return chain
}

func (f *freezer) update(ctx context.Context, progress func(string)) error {
	if f.frozen == nil || !f.intact() {
		f.load(Chain(f.dir))
	}
	cursor, err := f.tree.Sync(ctx)
	if err != nil {
		return err
	}
	present, absent, weight := f.compare(nil)
	if len(f.chain) > 0 && len(present)+len(absent) == 0 {
		f.cursor = cursor
		return nil
	}
	if len(f.chain) >= maxChain {
		present, absent, weight = f.compare(f.popLight())
	}
	above := weight
	for _, w := range f.weights[min(1, len(f.weights)):] {
		above += w
	}
	if len(f.chain) > 0 && above > max(minRebase, f.weights[0]/2) {
		f.load(nil)
		present, absent, weight = f.compare(nil)
	}
	if weight < progressFrom {
		progress = func(string) {}
	}
	if err := f.addLayer(ctx, present, absent, progress); err != nil {
		return err
	}
	f.cursor = cursor
	return layer.WriteState(filepath.Join(f.dir, chainFile), f.chain)
}

func (f *freezer) intact() bool {
	return !slices.ContainsFunc(f.pool.Stack(f.chain...), func(folder string) bool { return unix.Access(folder, unix.F_OK) != nil })
}

// load takes up as many layers of a chain as are sound. Layers are not flushed when they are made,
// so a power cut can leave their files short.
func (f *freezer) load(chain []string) {
	f.chain, f.weights, f.covered, f.frozen, f.cursor = nil, nil, nil, map[string]layer.Stamp{}, 0
	for _, name := range chain {
		var m manifest
		folder := f.pool.Stack(name)[0]
		if layer.ReadState(filepath.Join(f.dir, name), &m) != nil || unix.Access(folder, unix.F_OK) != nil {
			return
		}
		var stat unix.Stat_t
		for i, path := range m.Paths {
			if m.Sizes[i] > 0 && (unix.Lstat(folder+"/"+path, &stat) != nil || stat.Size != m.Sizes[i]) {
				return
			}
		}
		f.push(name, m)
	}
}

func (f *freezer) push(name string, m manifest) {
	var weight int64
	covered := map[string]*layer.Stamp{}
	for i, path := range m.Paths {
		if stamp, was := f.frozen[path]; was {
			covered[path] = &stamp
		} else if len(f.chain) > 0 {
			covered[path] = nil
		}
		if weight += fileWeight + m.Sizes[i]; m.Sizes[i] == gone {
			delete(f.frozen, path)
		} else {
			f.frozen[path] = m.Stamps[i]
		}
	}
	f.chain, f.weights, f.covered = append(f.chain, name), append(f.weights, weight), append(f.covered, covered)
}

// popLight takes the top layers off the chain, down to one that outweighs them, and returns their
// paths. Over a long run of forks each change is thus copied a few times, not at every squash.
func (f *freezer) popLight() (paths []string) {
	var popped int64
	for top := len(f.chain) - 1; top > 0 && (top >= maxChain-2 || f.weights[top] <= 2*popped); top-- {
		for path, stamp := range f.covered[top] {
			if paths = append(paths, path); stamp == nil {
				delete(f.frozen, path)
			} else {
				f.frozen[path] = *stamp
			}
		}
		popped += f.weights[top]
		f.chain, f.weights, f.covered = f.chain[:top], f.weights[:top], f.covered[:top]
	}
	return paths
}

// compare returns what the next layer must hold and hide, and the weight of that. Uncovered are the
// paths of layers that have left the chain.
func (f *freezer) compare(uncovered []string) (present, absent []string, weight int64) {
	check := func(entry tree.Entry) {
		if !f.frozen[entry.Path].Proves(layer.StampOfStatus(entry.Status)) {
			present, weight = append(present, entry.Path), weight+fileWeight+entry.Size
		}
	}
	suspects, known := f.tree.Since(f.cursor)
	if len(uncovered) > 0 {
		suspects = slices.Compact(slices.Sorted(slices.Values(append(uncovered, suspects...))))
	}
	if !known {
		unlisted := maps.Clone(f.frozen)
		for entry := range f.tree.Files() {
			check(entry)
			delete(unlisted, entry.Path)
		}
		for _, folder := range f.tree.Folders() {
			unlisted[folder] = 0
		}
		suspects = slices.Sorted(maps.Keys(unlisted))
	}
	for _, path := range suspects {
		_, was := f.frozen[path]
		if folder, ok := strings.CutSuffix(path, "/"); ok && f.tree.HasFolder(folder) {
			if !was {
				present = append(present, path)
			}
		} else if entry, ok := f.tree.Stat(path); ok {
			check(entry)
		} else if was {
			absent = append(absent, path)
		}
	}
	return present, absent, weight
}

func (f *freezer) addLayer(ctx context.Context, present, absent []string, progress func(string)) error {
	name, paths := "files-"+rand.Text()[:12], slices.Concat(present, absent)
	m := manifest{paths, make([]layer.Stamp, len(paths)), slices.Repeat([]int64{gone}, len(paths))}
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = strings.TrimSuffix(path, "/")
	}
	var copied atomic.Int64
	report := func(done int64) {
		progress(fmt.Sprintf("Preparing the project for subagents: %d of %d files", done, len(present)))
	}
	report(0)
	err := f.pool.Make(name, func(folder string) error {
		copier := layer.Copy{From: f.tree.Root(), To: folder, Copied: func(i int, stat *unix.Stat_t) {
			if m.Sizes[i] = 0; stat.Mode&unix.S_IFMT != unix.S_IFDIR {
				m.Stamps[i], m.Sizes[i] = layer.StampOf(stat), stat.Size
			}
			if done := copied.Add(1); done%int64(len(present)/10+1) == 0 {
				report(done)
			}
		}}
		if err := copier.Run(ctx, names[:len(present)]); err != nil {
			return err
		}
		var hidden []string // What is gone, or went before it could be copied.
		for i, path := range paths {
			if _, was := f.frozen[path]; was && m.Sizes[i] == gone {
				hidden = append(hidden, names[i])
			}
		}
		slices.Sort(hidden)
		return layer.Hide(folder, hidden...)
	})
	if err != nil {
		return err
	}
	f.push(name, m)
	return layer.WriteState(filepath.Join(f.dir, name), m)
}
