// Package view gives subagents private, writable states of a project, made of shared layers. It
// knows nothing of where the layers came from.
package view

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/layer"
)

// Kind is how a view keeps its writes.
type Kind int

const (
	// Overlay keeps them in the upper folder of an overlay mount.
	Overlay Kind = iota
	// Copy keeps them in a clone or copy of all the files.
	Copy
)

// Origin is the frozen state from which views start.
type Origin struct {
	// Layers name the pool's layers, the topmost first.
	Layers []string
	// Listed are those of them that hold the checkout's tracked and untracked files, and
	// Inherited those that hold the work of ancestors' views.
	Listed, Inherited []string
	// Live are the ignored folders that are too big to freeze.
	Live []Graft
	// Borrowed are the object folders of git repositories, which are never written.
	Borrowed []Graft
	// Moment tells the maker of the origin when it was made.
	Moment Moment
}

// Moment is a position in one watcher's log of changes.
type Moment struct {
	Watcher string
	Cursor  uint64
}

// Graft shows folders of the host, the topmost first, at a path relative to the project.
type Graft struct {
	Path    string
	Sources []string
}

// State is what is stored of a view.
type State struct {
	Origin
	Kind Kind
	// Fork names the fork that made the view, and Conflicts is what that fork told of it.
	Fork, Conflicts string
	// Folder is the subfolder that holds this fork's writes.
	Folder string
	// Merged says that the parent has all of the work.
	Merged bool
	// Frozen names the latest layer made of the view's own work.
	Frozen string
}

// View is one agent's files. It is safe for concurrent use.
type View struct {
	dir  string
	pool layer.Pool

	mu    sync.Mutex
	state State
	seen  map[string]sighting // The differing files, at the last step.
	// flushed says that the state file is known to be on disk.
	flushed bool
}

// State returns what is stored of the view.
func (v *View) State() State {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state
}

// SetMerged records whether the parent has all of the view's work.
func (v *View) SetMerged(merged bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state.Merged == merged {
		return nil
	}
	v.state.Merged = merged
	return v.save(false) // The parent has all of the work, or had until now.
}

// save writes the state. It waits for the disk only if the view holds work that a power cut would
// otherwise put out of reach; for later work, Flush does.
func (v *View) save(holdsWork bool) error {
	write := layer.WriteState
	if v.flushed = false; holdsWork {
		write = layer.CommitState
	}
	return write(filepath.Join(v.dir, stateFile), v.state)
}

// path is in the folder of this fork. Like the origin and the kind, that never changes.
func (v *View) path(name string) string { return filepath.Join(v.dir, v.state.Folder, name) }

// Top is the folder that takes the view's writes. It may be changed only while it is not mounted.
func (v *View) Top() string { return v.path("top") }

func (v *View) liveTop(i int) string { return v.path("live-" + strconv.Itoa(i)) }

// Below is the state from which the view started.
func (v *View) Below() layer.Stack { return v.pool.Stack(v.state.Layers...) }

// Files is what the view shows, without its live folders.
func (v *View) Files() layer.Stack {
	if v.state.Kind == Copy && exists(v.Top()) {
		return layer.Stack{v.Top()}
	}
	return append(layer.Stack{v.Top()}, v.Below()...)
}

// Mounts returns what a sandbox needs to show the view, writable, at project. Only one sandbox may
// use them at a time. An unconfined one can mount nothing, and gets the one folder of a Copy.
func (v *View) Mounts(ctx context.Context, project string, confined bool) ([]sandbox.Mount, error) {
	if err := v.create(ctx); err != nil {
		return nil, err
	}
	mounts := []sandbox.Mount{{Target: project, Layers: []string{v.Top()}}}
	if v.state.Kind == Overlay {
		mounts[0] = sandbox.Mount{Target: project, Layers: v.Below(), Upper: v.Top(), Work: v.path("work")}
		for i, graft := range v.state.Live {
			if sources := usable(v.Files(), graft); len(sources) > 0 {
				if err := os.MkdirAll(v.liveTop(i), 0o755); err != nil {
					return nil, err
				}
				mounts = append(mounts, sandbox.Mount{
					Target: filepath.Join(project, graft.Path), Layers: sources, Upper: v.liveTop(i), Work: v.liveTop(i) + "-work",
				})
			}
		}
	} else if err := v.linkBorrowed(!confined); err != nil || !confined {
		return mounts, err
	}
	return append(mounts, readOnly(project, v.Files(), v.state.Borrowed)...), nil
}

// ReaderMounts shows the view as it is now, read-only, beside a sandbox that is writing to it. For
// an Overlay the result changes when the files do, and the reader must then be started anew.
func (v *View) ReaderMounts(ctx context.Context, project string, confined bool, rules Rules) ([]sandbox.Mount, error) {
	if v.state.Kind == Copy {
		mounts, err := v.Mounts(ctx, project, confined)
		for i := range mounts {
			mounts[i].ReadOnly = true
		}
		return mounts, err
	}
	origin, err := v.Freeze(ctx, rules)
	if err != nil {
		return nil, err
	}
	files := v.pool.Stack(origin.Layers...)
	mounts := []sandbox.Mount{{Target: project, Layers: files, ReadOnly: true}}
	return append(mounts, readOnly(project, files, slices.Concat(origin.Live, origin.Borrowed))...), nil
}

func readOnly(project string, files layer.Stack, grafts []Graft) (mounts []sandbox.Mount) {
	for _, graft := range grafts {
		if sources := usable(files, graft); len(sources) > 0 {
			mounts = append(mounts, sandbox.Mount{Target: filepath.Join(project, graft.Path), Layers: sources, ReadOnly: true})
		}
	}
	return mounts
}

// usable returns the sources of a graft that are still folders, and have not been made to lead
// elsewhere, if files still has a place for them.
func usable(files layer.Stack, graft Graft) []string {
	if place, _ := files.Find(graft.Path); !place.IsFolder() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(graft.Sources), func(source string) bool {
		node, _ := layer.Stack{""}.Find(source[1:])
		return !node.IsFolder()
	})
}

// create makes the top folder at first need, so that a fork costs next to nothing for each child.
func (v *View) create(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state.Kind == Overlay {
		return os.MkdirAll(v.Top(), 0o755)
	}
	return layer.Pool{Dir: v.path(""), Temp: v.pool.Temp}.Make(filepath.Base(v.Top()), func(folder string) error {
		err := v.Below().Flatten(ctx, folder)
		for _, graft := range v.state.Live {
			if err == nil {
				err = layer.Stack(usable(layer.Stack{folder}, graft)).Flatten(ctx, filepath.Join(folder, graft.Path))
			}
		}
		return errors.Join(err, os.WriteFile(v.path(copiedFile), nil, 0o600))
	})
}

// linkBorrowed makes each borrowed folder of a Copy a link to its source, or a place to mount it.
func (v *View) linkBorrowed(link bool) error {
	for _, graft := range v.state.Borrowed {
		node, _ := v.Files().Find(graft.Path)
		if node.Path == "" || node.IsFile() == link {
			continue
		}
		err := os.Remove(node.Path)
		if err == nil && link {
			err = os.Symlink(graft.Sources[0], node.Path)
		} else if err == nil {
			err = os.Mkdir(node.Path, 0o755)
		}
		if err != nil {
			return fmt.Errorf("lending git's objects to a view: %w", err)
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
