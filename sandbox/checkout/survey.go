package checkout

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/tree"
)

const (
	// maxTracked is the size of the largest tracked file that is copied for undo.
	maxTracked = 256 << 20
	// maxSurvey bounds the bytes that are copied before the first step; the smallest files go first.
	maxSurvey = 1 << 30
	// manyStale is the number of tracked files unlike their index entries from which most are taken
	// to be unchanged, as in a repository that was moved or copied.
	manyStale = 500
	// maxWatchedIgnored is how many top-most ignored paths are looked at around each step.
	maxWatchedIgnored = 200
)

type source uint8

const (
	nowhere source = iota
	inStore
	inGit
)

// A record says where to find one version of a file.
type record struct {
	id         string // A hash in the store, or an object in git.
	repository string
	size       int64
	stamp      layer.Stamp
	mode       uint32
	source     source
	converted  bool // The object is known to differ from the bytes on disk.
}

func (r record) version() *coveyv1.FileVersion {
	if r.source == nowhere {
		return nil
	}
	return &coveyv1.FileVersion{Hash: r.id, Mode: r.mode}
}

// survey finds where each listed file can be had from, and copies those that git does not hold.
func (r *recorder) survey() map[string]record {
	known := map[string]record{}
	var loose []tree.Entry
	stale, attributes := map[string][]tree.Entry{}, []string{}
	borrow := func(entry tree.Entry, id string) {
		mode := uint32(entry.Mode.Perm()) | unix.S_IFREG
		if entry.Mode&fs.ModeSymlink != 0 {
			mode = uint32(entry.Mode.Perm()) | unix.S_IFLNK
		}
		known[entry.Path] = record{id, entry.Repository, entry.Size, layer.StampOfStatus(entry.Status), mode, inGit, false}
	}
	for entry := range r.tree.Files() {
		if path.Base(entry.Path) == ".gitattributes" {
			attributes = append(attributes, filepath.Join(r.tree.Root(), entry.Path))
		}
		switch {
		case entry.Blob != "":
			borrow(entry, entry.Blob)
		case entry.Tracked && entry.Size > 0:
			stale[entry.Repository] = append(stale[entry.Repository], entry)
		default:
			loose = append(loose, entry)
		}
	}
	for _, top := range r.tree.Repositories() {
		repository := r.repository(top)
		for _, name := range repository.converted(attributes, known) {
			entry, _ := r.tree.Stat(name)
			old := known[name]
			old.converted = true
			if known[name] = old; entry.Size <= snapshot.MaxUntracked || !repository.usesLFS() {
				loose = append(loose, entry)
			}
		}
		if len(stale[top]) < manyStale {
			continue
		}
		hashes := make([]string, len(stale[top]))
		for i, entry := range stale[top] {
			version, _ := fileset.Version(filepath.Join(r.tree.Root(), entry.Path))
			hashes[i] = version.GetHash()
		}
		sizes := repository.sizes(hashes)
		for i, entry := range stale[top] {
			if sizes[i] == entry.Size {
				borrow(entry, hashes[i])
			} else {
				loose = append(loose, entry)
			}
		}
		delete(stale, top)
	}
	loose = append(loose, slices.Concat(slices.Collect(maps.Values(stale))...)...)
	slices.SortFunc(loose, func(a, b tree.Entry) int { return cmp.Compare(a.Size, b.Size) })
	var copied int64
	for _, entry := range loose {
		now := record{stamp: layer.StampOfStatus(entry.Status)}
		if copied+entry.Size <= maxSurvey {
			now, _ = r.capture(entry.Path)
		}
		if known[entry.Path] = now; now.source == inStore {
			copied += entry.Size
		}
	}
	return known
}

// ignoredPaths follows the top-most ignored paths, though not what lies inside the folders.
type ignoredPaths struct {
	version uint64
	paths   map[string]bool // Without a last slash.
	watched map[string]unix.Timespec
}

func (i *ignoredPaths) covers(name string) bool {
	return i.paths[name] || slices.ContainsFunc(layer.Parents(name), func(parent string) bool { return i.paths[parent] })
}

// update returns the paths that came, went or were written since the last time.
func (i *ignoredPaths) update(t *tree.Tree) (changed []string) {
	old := i.watched
	if version := t.IgnoredVersion(); i.watched == nil || version != i.version {
		listed, paths := t.Ignored(), map[string]bool{}
		slices.SortStableFunc(listed, func(a, b string) int { return strings.Count(a[:len(a)-1], "/") - strings.Count(b[:len(b)-1], "/") })
		i.watched = map[string]unix.Timespec{}
		for n, name := range listed {
			name = strings.TrimSuffix(name, "/")
			if paths[name] = true; !i.paths[name] {
				changed = append(changed, name)
			}
			if delete(i.paths, name); n < maxWatchedIgnored {
				i.watched[name] = unix.Timespec{}
			}
		}
		changed = slices.AppendSeq(changed, maps.Keys(i.paths))
		i.version, i.paths = version, paths
	}
	for name := range i.watched {
		var stat unix.Stat_t
		_ = unix.Lstat(filepath.Join(t.Root(), name), &stat) // A missing path has no time.
		if written, ok := old[name]; ok && written != stat.Mtim {
			changed = append(changed, name)
		}
		i.watched[name] = stat.Mtim
	}
	return changed
}
