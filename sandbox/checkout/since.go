package checkout

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/tree"
	"github.com/covey-dev/covey/sandbox/view"
)

// drift remembers what the tree's log cannot tell of how the checkout has moved away from origins.
type drift struct {
	mu sync.Mutex
	// anchors are for the origins of an earlier listing.
	anchors map[view.Moment]*anchor
	// vanished are the paths of each layer of ignored files that were gone at ignoredVersion.
	vanished       map[string][]string
	ignoredVersion uint64
}

// An anchor holds all that may have changed between an origin and a cursor.
type anchor struct {
	paths  []string
	cursor tree.Cursor
}

// ChangedSince lists, sorted, the files and folders that may have changed since an origin was frozen, as of
// the tree's last Sync. Of ignored ones it lists only those that are gone. ok is false if that is not known.
func (c *Checkout) ChangedSince(ctx context.Context, origin view.Origin) (paths []string, ok bool) {
	c.drift.mu.Lock()
	from := c.anchorOf(ctx, origin)
	vanished, err := c.vanishedFrom(origin)
	c.drift.mu.Unlock()
	if from == nil || err != nil {
		return nil, false
	}
	later, ok := c.Tree.Since(from.cursor)
	paths = slices.Concat(from.paths, vanished, later)
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(path, "/")
	}
	slices.Sort(paths)
	return slices.Compact(paths), ok
}

// anchorOf compares an origin of an earlier listing with the whole tree, once. It returns nil if it cannot.
func (c *Checkout) anchorOf(ctx context.Context, origin view.Origin) *anchor {
	if origin.Moment.Watcher == c.name {
		return &anchor{cursor: tree.Cursor(origin.Moment.Cursor)}
	}
	if known, ok := c.drift.anchors[origin.Moment]; ok {
		return known
	}
	cursor, err := c.Tree.Sync(ctx)
	if err != nil {
		return nil
	}
	c.drift.anchors[origin.Moment] = nil
	chain, past := slices.Clone(origin.Listed), freezer{tree: c.Tree, pool: c.freezer.pool, dir: c.freezer.dir}
	slices.Reverse(chain)
	if past.load(chain); len(past.chain) == 0 {
		return nil
	}
	present, absent, _ := past.compare(nil)
	found := &anchor{paths: append(present, absent...), cursor: cursor}
	layers := past.pool.Stack(origin.Listed...)
	for i := range len(chain) - len(past.chain) { // These have left the chain, and their manifests with them.
		touched, err := layer.Touched(layers[i], layers[i+1:])
		if err != nil {
			return nil
		}
		found.paths = append(found.paths, touched...)
	}
	c.drift.anchors[origin.Moment] = found
	return found
}

// vanishedFrom returns the ignored paths that an origin has and the checkout no longer ignores or holds.
func (c *Checkout) vanishedFrom(origin view.Origin) ([]string, error) {
	i := slices.IndexFunc(origin.Layers, func(name string) bool { return strings.HasPrefix(name, ignoredKind) })
	if i < 0 {
		return nil, nil
	}
	if version := c.Tree.IgnoredVersion(); version != c.drift.ignoredVersion {
		c.drift.ignoredVersion = version
		clear(c.drift.vanished)
	}
	name, pool := origin.Layers[i], c.freezer.pool
	if paths, ok := c.drift.vanished[name]; ok {
		return paths, nil
	}
	paths, err := layer.Touched(pool.Stack(name)[0], pool.Stack(origin.Listed...))
	if err != nil {
		return nil, err
	}
	ignored := c.Tree.Ignored()
	isIgnored := func(path string) bool {
		_, found := slices.BinarySearch(ignored, path)
		return found
	}
	c.drift.vanished[name] = slices.Clone(slices.DeleteFunc(paths, func(path string) bool { return isIgnored(path) || isIgnored(path+"/") }))
	return c.drift.vanished[name], nil
}
