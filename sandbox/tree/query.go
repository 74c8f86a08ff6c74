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

// Paths calls visit with the folder, as "" or "a/b/", and the name of each file below a folder, in the
// order of their paths and much faster than FilesIn, until visit returns false. It begins past the path
// after, which is "" or lies in the folder. visit must not call the tree.
func (t *Tree) Paths(path, after string, visit func(prefix, name string) bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if top := t.folderAt(path); top != nil {
		top.inOrder(after, visit)
	}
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

// IgnoredVersion changes whenever Ignored or Repositories does, and whenever a file whose name ends
// in "ignore", listed or not, may have.
func (t *Tree) IgnoredVersion() uint64 { return t.ignoredVersion.Load() }

// Ignores reports whether the checkout's rules would keep path out of the listing. The path need
// not exist.
func (t *Tree) Ignores(path string, isFolder bool) bool {
	return t.IgnoresIn(path, isFolder, func(string) (string, bool) { return "", false })
}

// IgnoresIn is Ignores for a view of the checkout. gitignoreOf is asked about each folder above
// path, as "" or "a/b/", and gives the view's .gitignore there if it differs. It must not call the tree.
func (t *Tree) IgnoresIn(path string, isFolder bool, gitignoreOf func(prefix string) (text string, differs bool)) bool {
	if strings.Contains("/"+path+"/", "/.git/") {
		return true
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	var viewed *folder
	for live, end := t.top, 0; ; {
		viewed = viewed.enter(path[:end], live)
		if text, differs := gitignoreOf(viewed.prefix); differs {
			viewed.setRules(text)
		}
		name, _, more := strings.Cut(path[end:], "/")
		if !more {
			return !viewed.tracks(path, isFolder) && viewed.excludes(path, isFolder)
		}
		if viewed.excludes(path[:end+len(name)], true) && !viewed.tracks(path[:end+len(name)], true) {
			return true
		}
		if end += len(name) + 1; live != nil {
			live = live.folders[name]
		}
	}
}

// enter returns a stand-in for a subfolder of f, with the rules of live, which may be nil.
func (f *folder) enter(prefix string, live *folder) *folder {
	sub := &folder{parent: f, prefix: prefix}
	if live != nil {
		sub.rules, sub.repository = live.rules, live.repository
	} else {
		sub.repository = f.repository
	}
	sub.inheritExclusion()
	return sub
}

// HasFolder reports whether path is a folder that is walked; "" is the root.
func (t *Tree) HasFolder(path string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.folderAt(path) != nil
}

// Folders returns, sorted, the folders below the root that are walked, each ending in a slash.
func (t *Tree) Folders() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var paths []string
	t.top.each(func(f *folder) { paths = append(paths, f.prefix) })
	slices.Sort(paths)
	return paths[1:]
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
