package tree

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Stat returns a listed file.
func (t *Tree) Stat(path string) (Entry, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	f, name := t.top.descend(path)
	i, ok := findFile(f.files, name)
	if !ok {
		return Entry{}, false
	}
	return f.entry(f.files[i]), true
}

// Files yields every listed file, a folder's own before those of its subfolders, each by name. The
// loop may call the tree. A file that another Sync changes meanwhile is seen in either state, and
// Since reports it.
func (t *Tree) Files() iter.Seq[Entry] { return t.FilesIn("") }

// FilesIn is Files for what lies below one folder.
func (t *Tree) FilesIn(path string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		var entries []Entry
		for pending := []string{path}; len(pending) > 0; {
			last := len(pending) - 1
			next := pending[last]
			entries, pending = entries[:0], pending[:last]
			t.mu.RLock()
			if f := t.folderAt(next); f != nil {
				for _, listed := range f.files {
					entries = append(entries, f.entry(listed))
				}
				for _, name := range slices.Backward(slices.Sorted(maps.Keys(f.folders))) {
					pending = append(pending, f.prefix+name)
				}
			}
			t.mu.RUnlock()
			for _, e := range entries {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (t *Tree) folderAt(path string) *folder {
	if path == "" {
		return t.top
	}
	f, name := t.top.descend(path)
	return f.folders[name]
}

// Ignored returns, sorted, the top-most ignored files and folders; a folder's path ends in a slash.
// An ignored folder that holds tracked files is not among them, but its other contents are.
func (t *Tree) Ignored() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var paths []string
	t.top.each(func(f *folder) {
		for name, isFolder := range f.ignored {
			if isFolder {
				name += "/"
			}
			paths = append(paths, f.prefix+name)
		}
	})
	slices.Sort(paths)
	return paths
}

// Ignores reports whether the checkout's rules would keep path out of the listing. The path need
// not exist.
func (t *Tree) Ignores(path string, isFolder bool) bool {
	if strings.Contains("/"+path+"/", "/.git/") {
		return true
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	f, _ := t.top.descend(path)
	if f.tracks(path, isFolder) {
		return false
	}
	for i := len(f.prefix); i < len(path); i++ {
		if path[i] == '/' && f.excludes(path[:i], true) {
			return true
		}
	}
	return f.excludes(path, isFolder)
}

// Repositories returns, sorted, the folders that hold a .git: "" if the root does, then submodules
// and nested clones.
func (t *Tree) Repositories() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var paths []string
	for f := range t.repositories {
		paths = append(paths, strings.TrimSuffix(f.prefix, "/"))
	}
	slices.Sort(paths)
	return paths
}
