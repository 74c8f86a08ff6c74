package view

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// Rules says whether a path is ignored, given the text of the .gitignore in each folder above it.
// A folder is named as "" or "a/b/".
type Rules func(name string, isFolder bool, gitignoreOf func(prefix string) (text string, known bool)) bool

// Differences are the paths that the agent may have changed.
type Differences struct {
	// Files are files and links, before or after, that a merge would consider.
	Files []string
	// Ignored are the top-most ignored paths.
	Ignored []string
	// Git are the folders and files named .git.
	Git []string
}

// compare visits what the agent may have changed, outside the grafts.
func (v *View) compare(visit func(layer.Difference) bool) error {
	if !exists(v.Top()) {
		return nil
	}
	if v.state.Kind == Overlay {
		return layer.Compare(v.Top(), v.Below(), false, visit)
	}
	var copied unix.Stat_t
	if err := unix.Stat(v.path(copiedFile), &copied); err != nil {
		return err
	}
	grafted := map[string]bool{}
	for _, graft := range slices.Concat(v.state.Live, v.state.Borrowed) {
		grafted[graft.Path] = true
	}
	return layer.Compare(v.Top(), v.Below(), true, func(d layer.Difference) bool {
		top, below := d.Top.Stat, d.Below.Stat
		untouched := d.Top.IsFile() && top.Ctim.Nano() < copied.Ctim.Nano() &&
			top.Mode == below.Mode && top.Size == below.Size && top.Mtim == below.Mtim
		return !grafted[d.Path] && !untouched && visit(d)
	})
}

// Differences lists what the agent may have changed. For an Overlay it costs only that much.
func (v *View) Differences(rules Rules) (Differences, error) {
	var found Differences
	var failure error
	ignored := v.ignorer(rules)
	add := func(name string, isFolder bool) bool {
		switch {
		case strings.EqualFold(path.Base(name), ".git"):
			found.Git = append(found.Git, name)
		case ignored(name, isFolder):
			found.Ignored = append(found.Ignored, name)
		case isFolder:
			return true
		default:
			found.Files = append(found.Files, name)
		}
		return false
	}
	err := v.compare(func(d layer.Difference) bool {
		if d.Top.IsFile() || d.Below.IsFile() {
			add(d.Path, false)
		}
		enter := (d.Top.IsFolder() || d.Below.IsFolder()) && add(d.Path, true)
		if enter && !d.Top.IsFolder() && failure == nil {
			failure = d.Below.Folders.Walk(func(name string, node layer.Node) bool { return add(d.Path+"/"+name, node.IsFolder()) })
		}
		return enter
	})
	if err == nil {
		err = failure
	}
	for i, graft := range v.state.Live {
		if written, _ := os.ReadDir(v.liveTop(i)); len(written) > 0 {
			found.Ignored = append(found.Ignored, graft.Path)
		}
	}
	return found, err
}

// ignorer judges paths by the view's own ignore files. What the checkout listed is never ignored.
func (v *View) ignorer(rules Rules) func(name string, isFolder bool) bool {
	files, listed := v.Files(), v.pool.Stack(v.state.Listed...)
	texts := map[string]string{}
	gitignoreOf := func(prefix string) (string, bool) {
		if _, read := texts[prefix]; !read {
			texts[prefix] = readSmall(files, prefix+".gitignore")
		}
		return texts[prefix], true
	}
	return func(name string, isFolder bool) bool {
		if node, _ := listed.Find(name); node.Path != "" && node.IsFolder() == isFolder {
			return false
		}
		return rules(name, isFolder, gitignoreOf)
	}
}

// readSmall returns the start of a plain file, or "".
func readSmall(files layer.Stack, name string) string {
	node, _ := files.Find(name)
	file, err := os.OpenFile(node.Path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return string(text)
}

// Changes compares files with the view's origin by content, and stores both sides.
func (v *View) Changes(store *snapshot.Store, files []string) ([]*coveyv1.FileChange, error) {
	var changes []*coveyv1.FileChange
	now, below := v.Files(), v.Below()
	for _, name := range files {
		before, err := below.Save(store, name)
		if err != nil {
			return nil, err
		}
		after, err := now.Save(store, name)
		if err != nil {
			return nil, err
		}
		if !fileset.Same(before, after) {
			changes = append(changes, &coveyv1.FileChange{Path: []byte(name), Before: before, After: after})
		}
	}
	return changes, nil
}

// Commits counts the commits made in one of the view's git folders, whose log starts out empty.
func (v *View) Commits(gitFolder string) int {
	return strings.Count(readSmall(v.Files(), gitFolder+"/logs/HEAD"), "\tcommit")
}

// Inherited lists the paths at or below which ancestors' views had changed the checkout's files.
func (v *View) Inherited() (paths []string, err error) {
	listed := v.pool.Stack(v.state.Listed...)
	for _, folder := range v.pool.Stack(v.state.Inherited...) {
		touched, err := layer.Touched(folder, listed)
		if err != nil {
			return nil, err
		}
		paths = append(paths, touched...)
	}
	return paths, nil
}

// Freeze returns the view's present state as an origin for others. Large ignored files are shared
// rather than copied.
func (v *View) Freeze(ctx context.Context, rules Rules) (Origin, error) {
	var present, hidden []string
	var namer layer.Namer
	shared := map[string]bool{}
	ignored := v.ignorer(rules)
	namer.Add(v.Top(), unix.Stat_t{}, false)
	err := v.compare(func(d layer.Difference) bool {
		if d.Top.Path == "" {
			hidden = append(hidden, d.Path)
		} else if !d.Top.IsFolder() || !d.Below.IsFolder() {
			present = append(present, d.Path)
			shared[d.Path] = d.Top.IsFile() && !strings.Contains("/"+d.Path, "/.git/") && ignored(d.Path, false)
		}
		namer.Add(d.Path, d.Top.Stat, shared[d.Path])
		return true
	})
	origin := v.state.Origin
	if err != nil || !exists(v.Top()) {
		return origin, err
	}
	origin.Live = slices.Clone(origin.Live)
	for i, graft := range origin.Live {
		if v.state.Kind == Copy {
			origin.Live[i].Sources = []string{filepath.Join(v.Top(), graft.Path)}
		} else {
			origin.Live[i].Sources = append([]string{v.liveTop(i)}, graft.Sources...)
		}
	}
	if len(present)+len(hidden) == 0 {
		return origin, nil
	}
	name := namer.Name("work")
	origin.Layers, origin.Inherited = append([]string{name}, origin.Layers...), append([]string{name}, origin.Inherited...)
	err = v.pool.Make(name, func(folder string) error {
		copier := layer.Copy{From: v.Top(), To: folder, MayShare: func(name string) bool { return shared[name] }}
		if err := copier.Run(ctx, present); err != nil {
			return err
		}
		return layer.Hide(folder, hidden...)
	})
	if err != nil {
		return origin, fmt.Errorf("freezing a view: %w", err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.state.Frozen == name {
		return origin, nil
	}
	v.state.Frozen = name
	return origin, v.save(true)
}

// Editor changes a view that is not mounted.
func (v *View) Editor() layer.Editor {
	if v.state.Kind == Copy {
		return layer.Editor{Top: v.Top()}
	}
	return layer.Editor{Top: v.Top(), Below: v.Below()}
}

// Write puts changes into a view that is not mounted, whatever their paths hold now.
func (v *View) Write(store *snapshot.Store, changes []*coveyv1.FileChange) (err error) {
	for _, change := range changes {
		if change.After == nil && err == nil {
			err = v.Editor().Delete(string(change.Path))
		}
	}
	for _, change := range changes {
		if change.After != nil && err == nil {
			err = v.Editor().Put(string(change.Path), func(path string) error { return store.Restore(change.After, path) })
		}
	}
	return err
}
