// Package tree keeps a live listing of one checkout: its tracked files, and the untracked ones that
// git does not ignore. After the first listing, learning what changed costs only what changed.
//
// Paths are relative to the root, with slashes, and hold whatever bytes the file system does. Only
// regular files and symbolic links are listed. The files of submodules and nested clones are listed
// by their own repository's rules; nothing named .git ever is. The package only reads the checkout.
package tree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// MaxEntries is the most files and folders that a repository may list.
	MaxEntries = 5_000_000
	// MaxPlainEntries is the same for a root that is not a repository, such as a home folder.
	MaxPlainEntries = 100_000
	// MaxChanges is how many changes Since reaches back over, at the least.
	MaxChanges = 1 << 16
)

var (
	// ErrTooLarge is what Sync returns, from then on, once a tree has passed its limit.
	ErrTooLarge = errors.New("too many files to keep track of")
	// ErrClosed is what Sync returns after Close.
	ErrClosed = errors.New("the file listing is closed")
)

// A Cursor is a position in a tree's log of changes. It means nothing to another Tree, and the
// zero Cursor is one that Since never reaches.
type Cursor uint64

// A Tree is safe for concurrent use. What it reports is the state at the latest Sync by anyone, so
// call Sync first.
type Tree struct {
	root       string
	env        []string
	plainLimit int64
	listed     chan struct{} // Closed when the first listing has ended.
	awaited    atomic.Bool   // Someone has called Sync, so listing may take every core.
	closed     atomic.Bool
	rounds     atomic.Uint64 // How many updates have begun.
	entries    atomic.Int64

	ignoredVersion atomic.Uint64

	mu      sync.RWMutex
	top     *folder
	watcher *watcher // Nil when each update walks.
	err     error    // Of the latest update.
	log     []string
	first   Cursor // The position of log[0].

	shared       sync.Mutex // Guards log, first and repositories among the goroutines of one update.
	repositories map[*folder]bool
}

// Open begins to list and watch root, which is the top of a checkout or any plain folder. env is the
// environment, as NAME=value pairs, in which git's global configuration is found.
func Open(root string, env ...string) (*Tree, error) {
	return open(root, env, true, MaxPlainEntries)
}

func open(root string, env []string, watch bool, plainLimit int64) (*Tree, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", root)
	}
	t := &Tree{
		root: root, env: slices.Clone(env), plainLimit: plainLimit,
		listed: make(chan struct{}), top: &folder{}, first: 1, repositories: map[*folder]bool{},
	}
	t.mu.Lock()
	go func() {
		defer close(t.listed)
		defer t.mu.Unlock()
		if watch {
			t.watcher = newWatcher(root)
		}
		t.update()
	}()
	return t, nil
}

// Root is the absolute path of the tree, with links resolved.
func (t *Tree) Root() string { return t.root }

// Sync takes in every change that was made before the call, by anyone.
func (t *Tree) Sync(ctx context.Context) (Cursor, error) {
	t.awaited.Store(true)
	before := t.rounds.Load()
	select {
	case <-t.listed:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// An update that began after this call did has seen all that this one must.
	if t.rounds.Load() == before && !t.ended() {
		t.update()
	}
	if t.err != nil {
		return 0, t.err
	}
	return t.first + Cursor(len(t.log)), nil
}

// Listed is closed once the first listing has ended. Unlike Sync, waiting on it does not make the
// listing take more than one core.
func (t *Tree) Listed() <-chan struct{} { return t.listed }

// Since returns, sorted, the files that entered or left the listing after c, or may have changed.
// So it does the folders that entered or left, each ending in a slash. What became ignored has left
// the listing but is still on disk. ok is false when the log no longer reaches back to c.
func (t *Tree) Since(c Cursor) (paths []string, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if c < t.first || c > t.first+Cursor(len(t.log)) {
		return nil, false
	}
	paths = slices.Clone(t.log[c-t.first:])
	slices.Sort(paths)
	return slices.Compact(paths), true
}

func (t *Tree) record(f *folder, name string) {
	if t.rounds.Load() == 1 {
		return // The first listing is not a change.
	}
	t.shared.Lock()
	defer t.shared.Unlock()
	if len(t.log) == 2*MaxChanges {
		t.log, t.first = slices.Clone(t.log[MaxChanges:]), t.first+MaxChanges
	}
	t.log = append(t.log, f.prefix+name)
}

// Close stops watching and frees the listing.
func (t *Tree) Close() error {
	t.closed.Store(true)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end(ErrClosed)
	return nil
}

func (t *Tree) ended() bool { return errors.Is(t.err, ErrClosed) || errors.Is(t.err, ErrTooLarge) }

func (t *Tree) end(err error) {
	t.stopWatching()
	t.first += Cursor(len(t.log)) + 1
	t.top, t.log, t.repositories, t.err = &folder{}, nil, nil, err
}

func (t *Tree) stopWatching() {
	if t.watcher != nil {
		t.watcher.close()
		t.watcher = nil
	}
}

func (t *Tree) absolute(path string) string { return t.root + "/" + path }
