// Package merge plans how changes that were made to one state of a tree apply to another. It reads
// files and stores contents, but changes no tree.
package merge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// Target is the tree that changes are merged into.
type Target struct {
	Files layer.Stack
	// Added lists the files that are new since the changes' starting point, to follow renames. It
	// is called only when a changed file is missing, and may be nil.
	Added func() []string
}

// Plan is what a merge would do. The store holds both sides of every change.
type Plan struct {
	// Changes take the target to the merged state, sorted by path. Where there is a conflict they
	// hold conflict markers or, failing that, the incoming side.
	Changes []*coveyv1.FileChange
	// Conflicts each name a path and a reason.
	Conflicts []string
}

// Merge plans changes, one for each path, into the target.
func Merge(store *snapshot.Store, target Target, changes []*coveyv1.FileChange) (Plan, error) {
	return plan(store, target, [][]*coveyv1.FileChange{changes})
}

// Undo plans taking back changes, given oldest first. Edits made between and after them survive.
func Undo(store *snapshot.Store, target Target, changes []*coveyv1.FileChange) (Plan, error) {
	// An unbroken run of changes to a path is one step back. Round n holds each path's nth step.
	var rounds [][]*coveyv1.FileChange
	steps := map[string][]*coveyv1.FileChange{}
	for _, c := range slices.Backward(changes) {
		taken := steps[string(c.Path)]
		if n := len(taken); n > 0 && fileset.Same(taken[n-1].After, c.After) {
			taken[n-1].After = c.Before
			continue
		}
		if len(taken) == len(rounds) {
			rounds = append(rounds, nil)
		}
		step := &coveyv1.FileChange{Path: c.Path, Before: c.After, After: c.Before}
		rounds[len(taken)] = append(rounds[len(taken)], step)
		steps[string(c.Path)] = append(taken, step)
	}
	return plan(store, target, rounds)
}

type planner struct {
	store     *snapshot.Store
	target    Target
	files     map[string]*coveyv1.FileChange // Each path looked at: as it is, and as planned.
	conflicts map[string]string
}

func plan(store *snapshot.Store, target Target, rounds [][]*coveyv1.FileChange) (Plan, error) {
	p := &planner{store, target, map[string]*coveyv1.FileChange{}, map[string]string{}}
	for _, changes := range rounds {
		if err := p.round(changes); err != nil {
			return Plan{}, err
		}
	}
	if err := p.clearObstacles(); err != nil {
		return Plan{}, err
	}
	result := Plan{Changes: snapshot.Net(slices.Collect(maps.Values(p.files)))}
	for _, c := range result.Changes {
		if c.After != nil && !store.Keep(c.After.Hash) {
			return Plan{}, at(string(c.Path), snapshot.ErrMissing)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.conflicts)) {
		result.Conflicts = append(result.Conflicts, snapshot.Quote(path)+": "+p.conflicts[path])
	}
	return result, nil
}

func at(path string, err error) error { return fmt.Errorf("%s: %w", snapshot.Quote(path), err) }

func (p *planner) file(path string) (*coveyv1.FileChange, error) {
	if p.files[path] == nil {
		version, err := p.target.Files.Save(p.store, path)
		if err != nil {
			return nil, err
		}
		p.files[path] = &coveyv1.FileChange{Path: []byte(path), Before: version, After: version}
	}
	return p.files[path], nil
}

func (p *planner) round(changes []*coveyv1.FileChange) error {
	var orphans []*coveyv1.FileChange // One side changed the file, and the other deleted or moved it.
	for _, c := range changes {
		ours, err := p.file(string(c.Path))
		switch {
		case err != nil:
			return err
		case fileset.Same(c.Before, c.After), fileset.Same(ours.After, c.After):
		case fileset.Same(ours.After, c.Before):
			ours.After = c.After
		case ours.After == nil || c.After == nil:
			orphans = append(orphans, c)
		default:
			if err := p.combine(ours, c.Before, ours.After, c.After); err != nil {
				return err
			}
		}
	}
	return p.followRenames(orphans, changes)
}

// clearObstacles finds the new files whose place is taken by a folder, or lies below a file or link.
func (p *planner) clearObstacles() error {
	for _, path := range slices.Sorted(maps.Keys(p.files)) {
		if c := p.files[path]; c.Before != nil || c.After == nil {
			continue
		}
		obstacles, err := p.target.Files.FilesIn(path)
		if err != nil {
			return err
		}
		for _, other := range append(obstacles, layer.Parents(path)...) {
			obstacle, err := p.file(other)
			if err != nil {
				return err
			}
			if obstacle.After != nil {
				p.conflicts[path] = snapshot.Quote(other) + " is in the way"
				obstacle.After = nil
			}
		}
	}
	return nil
}
