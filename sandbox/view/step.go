package view

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// A sighting is a file as a step found or left it.
type sighting struct {
	stamp   layer.Stamp
	version *coveyv1.FileVersion
	unsaved bool
}

// Step records what happens to a view between Begin and End.
type Step struct {
	view   *View
	store  *snapshot.Store
	rules  Rules
	before map[string]sighting
	// ignored holds the top-most ignored paths that the agent had written to.
	ignored []string
}

// Begin captures the files that differ from the view's origin.
func (v *View) Begin(store *snapshot.Store, rules Rules) (*Step, error) {
	s := &Step{view: v, store: store, rules: rules}
	var err error
	s.before, s.ignored, err = s.look()
	return s, err
}

func (s *Step) look() (map[string]sighting, []string, error) {
	differences, err := s.view.Differences(s.rules)
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	files, seen := s.view.Files(), map[string]sighting{}
	for _, name := range differences.Files {
		seen[name] = s.sight(files, name, s.view.seen[name])
	}
	s.view.seen = seen
	slices.Sort(differences.Ignored)
	return seen, differences.Ignored, err
}

func (s *Step) sight(files layer.Stack, name string, last sighting) sighting {
	node, err := files.Find(name)
	if !node.IsFile() {
		return sighting{unsaved: err != nil}
	}
	now := sighting{stamp: layer.StampOf(&node.Stat), unsaved: node.Stat.Size > snapshot.MaxUntracked}
	if last.stamp.Proves(now.stamp) {
		return last
	}
	if !now.unsaved {
		now.version, err = s.store.PutFile(node.Path)
		now.unsaved = err != nil
	}
	return now
}

// End returns what has changed, and the changed paths that are ignored or too large to store.
func (s *Step) End() (changes []*coveyv1.FileChange, unsaved []string, err error) {
	after, ignored, err := s.look()
	for _, name := range ignored {
		if _, was := slices.BinarySearch(s.ignored, name); !was {
			unsaved = append(unsaved, name)
		}
	}
	touched := maps.Clone(s.before)
	maps.Copy(touched, after)
	for _, name := range slices.Sorted(maps.Keys(touched)) {
		old, ok := s.before[name]
		if !ok {
			old = s.sight(s.view.Below(), name, sighting{})
		}
		now, ok := after[name]
		if !ok {
			now = s.sight(s.view.Files(), name, sighting{})
		}
		switch {
		case old.stamp.Proves(now.stamp):
		case old.unsaved || now.unsaved:
			unsaved = append(unsaved, name)
		case !fileset.Same(old.version, now.version):
			changes = append(changes, &coveyv1.FileChange{Path: []byte(name), Before: old.version, After: now.version})
		}
	}
	return changes, unsaved, err
}

// Flush puts changed files on disk, which fsync inside an overlay does not, and with them the state.
func (v *View) Flush(changes []*coveyv1.FileChange) {
	paths := make([]string, len(changes))
	for i, change := range changes {
		node, _ := layer.Stack{v.Top()}.Find(string(change.Path))
		paths[i] = node.Path
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(changes) > 0 && !v.flushed {
		paths, v.flushed = append(paths, filepath.Join(v.dir, stateFile), v.dir), true
	}
	_ = fileset.Flush(paths) // The changes stand even if they cannot be made to outlast a power cut.
}
