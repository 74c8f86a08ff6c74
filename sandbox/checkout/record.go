package checkout

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/tree"
)

// A recorder knows how to bring back each listed file as it was at cursor.
type recorder struct {
	tree  *tree.Tree
	store *snapshot.Store
	env   config.Env

	mu       sync.Mutex
	known    map[string]record // nil until the first step.
	cursor   tree.Cursor
	ignored  ignoredPaths
	steps    map[*Step]bool
	expected map[string]*coveyv1.FileVersion
	baseline baseline
	// recalled says that known is from a baseline, and so of no cursor.
	recalled bool
}

// Step records what happens to the checkout between Begin and End, whoever does it. Steps may overlap.
type Step struct {
	// Mark, if kept somewhere safe, lets Finish end the step after a crash.
	Mark Mark

	recorder *recorder
	changes  []*coveyv1.FileChange
	unsaved  []string
}

// Begin captures whatever git could not bring back, and starts a step. End must follow.
func (c *Checkout) Begin(ctx context.Context) (*Step, error) {
	r := &c.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.catchUp(ctx); err != nil {
		return nil, err
	}
	s := &Step{recorder: r, Mark: r.mark()}
	r.steps[s] = true
	return s, nil
}

// Expect announces changes that are about to be made and recorded by other means, so that a step
// which is under way does not claim them.
func (c *Checkout) Expect(changes []*coveyv1.FileChange) {
	r := &c.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.steps) > 0 && r.catchUp(context.Background()) == nil {
		for _, change := range changes {
			r.expected[string(change.Path)] = change.After
			after := record{id: change.After.GetHash(), mode: change.After.GetMode()}
			if change.After != nil {
				after.source = inStore
			}
			r.baseline.note(isAnothers, string(change.Path), after)
		}
		r.writeNotes(0)
	}
}

// End returns what has changed, and the changed paths for which there is no snapshot.
func (s *Step) End() (changes []*coveyv1.FileChange, unsaved []string, err error) {
	r := s.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.catchUp(context.Background())
	if delete(r.steps, s); len(r.steps) == 0 {
		clear(r.expected)
	}
	slices.Sort(s.unsaved)
	return s.changes, slices.Compact(s.unsaved), err
}

// catchUp takes in every change so far, and gives it to the steps that are under way.
func (r *recorder) catchUp(ctx context.Context) error {
	cursor, err := r.tree.Sync(ctx)
	if err != nil {
		return err
	}
	if r.known == nil {
		r.steps, r.expected = map[*Step]bool{}, map[string]*coveyv1.FileVersion{}
		r.known, r.cursor = r.survey(), cursor
	}
	now := map[string]record{}
	var paths []string
	for _, path := range r.suspects() {
		old, existed := r.known[path]
		entry, listed := r.tree.Stat(path)
		if listed && old.stamp.Proves(layer.StampOfStatus(entry.Status)) {
			continue
		}
		current, exists := r.capture(path)
		if exists {
			now[path] = current
		}
		switch {
		case exists && !listed: // It has become ignored.
			delete(r.known, path)
			r.baseline.note(isGone, path, record{})
		case exists && existed && current.source != nowhere && fileset.Same(old.version(), current.version()):
			r.known[path] = current
			r.baseline.note(isListed, path, current)
		case exists || existed:
			paths = append(paths, path)
		}
	}
	var before map[string]*coveyv1.FileVersion
	if len(r.steps) > 0 {
		before = r.oldSides(paths)
	}
	var changes []*coveyv1.FileChange
	unsaved := r.ignored.update(r.tree)
	for _, path := range unsaved {
		if r.ignored.paths[path] {
			r.baseline.note(isIgnored, path, record{})
		} else {
			r.baseline.note(isNotIgnored, path, record{})
		}
	}
	for _, path := range paths {
		current, exists := now[path]
		if exists {
			r.known[path] = current
			r.baseline.note(isListed, path, current)
		} else {
			delete(r.known, path)
			r.baseline.note(isGone, path, record{})
		}
		old, saved := before[path]
		if expected, ok := r.expected[path]; ok && fileset.Same(expected, current.version()) {
			delete(r.expected, path)
		} else if !saved || exists && current.source == nowhere {
			unsaved = append(unsaved, path)
		} else if !fileset.Same(old, current.version()) {
			changes = append(changes, &coveyv1.FileChange{Path: []byte(path), Before: old, After: current.version()})
		}
	}
	for step := range r.steps {
		step.changes, step.unsaved = append(step.changes, changes...), append(step.unsaved, unsaved...)
	}
	r.cursor = cursor
	return nil
}

func (r *recorder) suspects() []string {
	paths, ok := r.tree.Since(r.cursor)
	if !ok || r.recalled {
		paths = slices.Collect(maps.Keys(r.known))
		for entry := range r.tree.Files() {
			paths = append(paths, entry.Path)
		}
		slices.Sort(paths)
	}
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return strings.HasSuffix(path, "/") })
}

// capture stores a file as it is now, if undo covers it.
func (r *recorder) capture(path string) (now record, exists bool) {
	node, err := layer.Stack{r.tree.Root()}.Find(path)
	if !node.IsFile() {
		return now, err != nil
	}
	entry, listed := r.tree.Stat(path)
	now.stamp = layer.StampOf(&node.Stat)
	if size := node.Stat.Size; listed && (size <= snapshot.MaxUntracked || entry.Tracked && size <= maxTracked) {
		if version, err := r.store.PutFile(filepath.Join(r.tree.Root(), path)); err == nil {
			now.source, now.id, now.mode = inStore, version.Hash, version.Mode
		}
	}
	return now, true
}

// oldSides stores and returns what paths held at the cursor: nil for no file. It leaves out those
// that cannot be brought back, among them any that was ignored then, and so may have existed.
func (r *recorder) oldSides(paths []string) map[string]*coveyv1.FileVersion {
	sides := map[string]*coveyv1.FileVersion{}
	borrowed := map[string][]string{}
	for _, path := range paths {
		switch old, existed := r.known[path]; {
		case !existed && !r.ignored.covers(path):
			sides[path] = nil
		case old.source != nowhere && !old.converted && r.store.Keep(old.id) && r.hasSize(old):
			sides[path] = old.version()
		case old.source == inGit:
			borrowed[old.repository] = append(borrowed[old.repository], path)
		}
	}
	for top, paths := range borrowed {
		r.repository(top).fetch(r.store, paths, r.known, sides)
	}
	return sides
}

// hasSize tells a blob that git converted from one that holds a file's bytes.
func (r *recorder) hasSize(old record) bool {
	size, _ := r.store.Size(old.id)
	return old.source == inStore || size == old.size
}
