package tree

import (
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/covey-dev/covey/sandbox/tree/ignore"
)

// A folder is one that is walked and watched.
type folder struct {
	parent  *folder
	prefix  string // Its path and a slash; "" for the root.
	files   []file // Sorted by name.
	folders map[string]*folder
	ignored map[string]bool // The ignored names in it, and whether each is a folder.

	gitignore  string
	rules      ignore.Rules
	repository *repository // The nearest one, or nil.
	excluded   bool        // It is ignored, and is here only for the tracked files below it.
	removed    bool
	inode      uint64
	watch      int32
}

type file struct {
	name string
	Status
}

func findFile(files []file, name string) (int, bool) {
	return slices.BinarySearchFunc(files, name, func(f file, name string) int { return strings.Compare(f.name, name) })
}

// descend returns the deepest folder on the way to path, and what is left of path below it.
func (f *folder) descend(path string) (*folder, string) {
	for {
		name, rest, more := strings.Cut(path, "/")
		if !more || f.folders[name] == nil {
			return f, path
		}
		f, path = f.folders[name], rest
	}
}

func (f *folder) setRules(gitignore string) {
	f.gitignore, f.rules = gitignore, ignore.Parse(gitignore, f.repository != nil && f.repository.ignoreCase)
}

func (f *folder) inheritExclusion() {
	f.excluded = f.parent != nil && f.parent.repository == f.repository &&
		f.parent.excludes(strings.TrimSuffix(f.prefix, "/"), true)
}

// excludes reports whether the ignore rules exclude path, which lies directly in f.
func (f *folder) excludes(path string, isFolder bool) bool {
	if f.excluded {
		return true
	}
	repo := f.repository
	for at := f; at != nil && at.repository == repo; at = at.parent {
		if verdict := at.rules.Match(path[len(at.prefix):], isFolder); verdict != ignore.Unmatched {
			return verdict == ignore.Excluded
		}
	}
	return repo != nil && repo.excludes(path[len(repo.top.prefix):], isFolder)
}

// tracks reports whether path, which lies below f, is tracked or is a folder that holds tracked files.
func (f *folder) tracks(path string, isFolder bool) bool {
	for repo := f.repository; repo != nil; repo = repo.outer() {
		if repo.tracked.has(path[len(repo.top.prefix):], isFolder) {
			return true
		}
	}
	return false
}

func (f *folder) entry(listed file) Entry {
	e := Entry{Path: f.prefix + listed.name, Status: listed.Status}
	repo := f.repository
	if repo == nil {
		return e
	}
	e.Repository = strings.TrimSuffix(repo.top.prefix, "/")
	if record, ok := repo.tracked.find(e.Path[len(repo.top.prefix):]); ok {
		e.Tracked, e.Blob = true, record.blobIfClean(listed.Status)
	} else {
		e.Tracked = f.tracks(e.Path, false)
	}
	return e
}

// each visits f and every folder below it.
func (f *folder) each(visit func(*folder)) {
	visit(f)
	for _, sub := range f.folders {
		sub.each(visit)
	}
}

// inOrder is Tree.Paths for f. It reports whether visit wants more.
func (f *folder) inOrder(after string, visit func(prefix, name string) bool) bool {
	folders := slices.SortedFunc(maps.Values(f.folders), func(a, b *folder) int { return strings.Compare(a.prefix, b.prefix) })
	files := f.files
	if rest, inside := strings.CutPrefix(after, f.prefix); inside {
		files = files[sort.Search(len(files), func(i int) bool { return files[i].name > rest }):]
	}
	folders = slices.DeleteFunc(folders, func(sub *folder) bool { return sub.prefix < after && !strings.HasPrefix(after, sub.prefix) })
	for len(files)+len(folders) > 0 {
		var more bool
		if len(folders) == 0 || len(files) > 0 && files[0].name < folders[0].prefix[len(f.prefix):] {
			more, files = visit(f.prefix, files[0].name), files[1:]
		} else {
			more, folders = folders[0].inOrder(after, visit), folders[1:]
		}
		if !more {
			return false
		}
	}
	return true
}
