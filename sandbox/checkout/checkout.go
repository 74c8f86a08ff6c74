// Package checkout is all that depends on the user's own folder: it records what each step changes
// there, and freezes its state into layers. It never writes to the folder, and runs none of the
// hooks, filters or monitors that a repository names.
package checkout

import (
	"crypto/rand"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/tree"
	"github.com/covey-dev/covey/sandbox/view"
)

// Checkout is one project folder. It is safe for concurrent use.
type Checkout struct {
	Tree *tree.Tree

	name     string // Tells this listing's cursors from those of an earlier daemon.
	recorder recorder
	freezer  freezer
	denied   deniedFiles
	drift    drift
}

// Open begins to list root. Versions go into store, layers into pool, and what is known of the
// layers into stateDir.
func Open(root string, env config.Env, store *snapshot.Store, pool layer.Pool, stateDir string) (*Checkout, error) {
	t, err := tree.Open(root, env...)
	if err != nil {
		return nil, err
	}
	return &Checkout{
		Tree: t, name: rand.Text(),
		recorder: recorder{tree: t, store: store, env: env},
		freezer:  freezer{tree: t, pool: pool, dir: stateDir},
		drift:    drift{anchors: map[view.Moment]*anchor{}, vanished: map[string][]string{}},
	}, nil
}

// Close ends the listing. No step may be under way.
func (c *Checkout) Close() error {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	c.recorder.dropBaseline()
	return c.Tree.Close()
}

// Covers reports whether undo covers a path that holds, or held, size bytes.
func (c *Checkout) Covers(path string, size int64) bool {
	if entry, _ := c.Tree.Stat(path); entry.Tracked {
		return size <= maxTracked
	}
	return size <= snapshot.MaxUntracked && !c.Tree.Ignores(path, false)
}
