package host

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/index"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/tree"
	"github.com/covey-dev/covey/sandbox/view"
)

// baseIndexes are the open search indexes of a repository on a cluster's host, by layer. A base stands
// where a laptop has the checkout.
type baseIndexes struct {
	mu   sync.Mutex
	open map[string]*baseIndex
}

type baseIndex struct {
	*index.Index
	tree   *tree.Tree
	layers sync.Map // The paths at which a layer differs from the base, by the layer's folder.
}

// baseOf names a view's lowest layer.
func baseOf(v *view.View) string {
	layers := v.State().Layers
	return layers[len(layers)-1]
}

// indexOf begins to index a view's base, the first time. It returns nil if that cannot be listed.
func (r *repo) indexOf(v *view.View) *baseIndex {
	base := baseOf(v)
	r.bases.mu.Lock()
	defer r.bases.mu.Unlock()
	if r.bases.open == nil {
		r.bases.open = map[string]*baseIndex{}
	}
	if r.bases.open[base] == nil {
		if files, err := tree.Open(r.pool.Stack(base)[0]); err == nil {
			r.bases.open[base] = &baseIndex{Index: index.Open(files, filepath.Join(r.indexesDir(), base)), tree: files}
		}
	}
	return r.bases.open[base]
}

func (r *repo) indexesDir() string { return filepath.Join(r.dir, "index", "bases") }

// keepIndexes closes those of all other bases, and deletes those whose bases are gone. A search that
// is under way then walks.
func (r *repo) keepIndexes(bases []string) {
	r.bases.mu.Lock()
	defer r.bases.mu.Unlock()
	for base, ix := range r.bases.open {
		if ix.layers.Clear(); !slices.Contains(bases, base) {
			_, _ = ix.Close(), ix.tree.Close() // Neither writes anything.
			delete(r.bases.open, base)
		}
	}
	stored, _ := os.ReadDir(r.indexesDir())
	for _, entry := range stored {
		if base := entry.Name(); r.bases.open[base] == nil && modified(r.pool.Stack(base)[0]).IsZero() {
			_ = layer.Remove(filepath.Join(r.indexesDir(), base)) // It is tried again next time.
		}
	}
}

// baseCandidates is candidates for a view on a cluster.
func (at *place) baseCandidates(ctx context.Context, call *workerv1.Call) (*workerv1.Candidates, error) {
	ix := at.held.from.indexOf(at.view)
	own, err := at.view.Differences(at.rules())
	if ix == nil || err != nil {
		return nil, nil
	}
	differing, below := slices.Concat(own.Files, own.Ignored, own.Git), at.view.Below()
	for _, folder := range below[:len(below)-1] {
		paths, err := ix.differences(folder)
		if err != nil {
			return nil, nil
		}
		differing = append(differing, paths...)
	}
	differing = slices.DeleteFunc(differing, func(name string) bool { return name == ".git" })

	// The index knows the files where the base lies, and the agent where its project does.
	inBase := func(name string) (string, bool) {
		rest, inside := strings.CutPrefix(name+"/", at.sandbox.Project+"/")
		return ix.tree.Root() + "/" + rest, inside
	}
	var arguments map[string]any
	directory, inside := inBase(at.sandbox.Directory)
	if !inside || json.Unmarshal([]byte(call.Arguments), &arguments) != nil {
		return nil, nil
	}
	if folder, _ := arguments["path"].(string); path.IsAbs(folder) {
		if arguments["path"], inside = inBase(folder); !inside {
			return nil, nil
		}
	}
	encoded, _ := json.Marshal(arguments) // It came from JSON.
	return ix.Candidates(ctx, call.Tool, string(encoded), directory, differing)
}

// differences lists the paths at or below which a layer may hold something that the base does not.
func (ix *baseIndex) differences(folder string) (paths []string, err error) {
	if known, ok := ix.layers.Load(folder); ok {
		return known.([]string), nil
	}
	if paths, err = layer.Touched(folder, layer.Stack{ix.tree.Root()}); err == nil {
		ix.layers.Store(folder, paths)
	}
	return paths, err
}
