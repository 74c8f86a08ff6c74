package checkout

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/view"
)

// maxFrozenFolder is the most entries that an ignored folder may have and still go into a layer.
// A larger one takes a mount in each view, which the many small ones of some languages must not.
const maxFrozenFolder = 200

// ignoredKind begins the name of a layer of ignored files.
const ignoredKind = "ignored"

// freezeIgnored returns the layer, if any, of ignored files and small ignored folders. It adds the
// large folders to origin, and leaves an empty folder in the layer for each.
func (f *freezer) freezeIgnored(ctx context.Context, origin *view.Origin) ([]string, error) {
	root := f.tree.Root()
	var paths []string
	for _, ignored := range f.tree.Ignored() {
		name, isFolder := strings.CutSuffix(ignored, "/")
		contents := []string{name}
		if isFolder {
			if contents = listUpTo(root, name, maxFrozenFolder); contents == nil {
				contents = []string{name}
				origin.Live = append(origin.Live, view.Graft{Path: name, Sources: []string{filepath.Join(root, name)}})
			}
		}
		paths = append(paths, contents...)
	}
	if len(paths) == 0 {
		return nil, nil
	}
	var namer layer.Namer
	addAll(&namer, root, paths, true)
	name := namer.Name(ignoredKind)
	return []string{name}, f.pool.Make(name, func(folder string) error {
		return (&layer.Copy{From: root, To: folder, MayShare: func(string) bool { return true }}).Run(ctx, paths)
	})
}

// listUpTo returns a path below root and all that it holds, or nil if that is more than limit.
func listUpTo(root, name string, limit int) (paths []string) {
	_ = filepath.WalkDir(filepath.Join(root, name), func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			paths = append(paths, strings.TrimPrefix(path[len(root):], "/"))
		}
		if len(paths) > limit {
			paths = nil
			return fs.SkipAll
		}
		return nil
	})
	return paths
}

func addAll(namer *layer.Namer, root string, paths []string, mayShare bool) {
	for _, path := range paths {
		var stat unix.Stat_t
		if unix.Lstat(filepath.Join(root, path), &stat) == nil {
			namer.Add(root+"\x00"+path, stat, mayShare)
		}
	}
}
