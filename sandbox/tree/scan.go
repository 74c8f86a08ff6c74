package tree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/tree/ignore"
)

// A scan reads folders from the disk into the listing. Each goroutine changes only the folder that
// it reads and those below it.
type scan struct {
	*Tree
	helpers *errgroup.Group

	linkedMu sync.Mutex
	linked   map[uint64]Status // Written files that have other names, by inode.
}

func newScan(t *Tree) *scan {
	s := &scan{Tree: t, helpers: &errgroup.Group{}, linked: map[uint64]Status{}}
	s.helpers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	return s
}

func (s *scan) run(f *folder, what scope) error {
	err := s.visit(f, what)
	if other := s.helpers.Wait(); err == nil {
		return other
	}
	return err
}

func (s *scan) visit(f *folder, what scope) error {
	if s.closed.Load() {
		return ErrClosed
	}
	below, err := s.read(f, what)
	if err != nil {
		return err
	}
	for _, sub := range below {
		visit := func() error { return s.visit(sub, scope{deep: true}) }
		if !s.awaited.Load() || !s.helpers.TryGo(visit) {
			if err := visit(); err != nil {
				return err
			}
		}
	}
	return nil
}

// absent reports whether err means that there is nothing at a path that we may list.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) ||
		errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENAMETOOLONG)
}

// read updates one folder, and returns the subfolders that must be read in full.
func (s *scan) read(f *folder, what scope) ([]*folder, error) {
	path := strings.TrimSuffix(s.absolute(f.prefix), "/")
	if f.parent == nil {
		path = s.root
	}
	if what.deep && s.watcher != nil {
		s.watcher.add(f, path) // Before reading, so that nothing falls between the two.
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if absent(err) && f.parent != nil {
		s.empty(f)
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing %s: %w", path, err)
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()

	_, git := what.names[".git"]
	_, gitignore := what.names[".gitignore"]
	if what.deep || git || gitignore {
		changed, err := s.readRules(f, fd)
		if err != nil {
			return nil, err
		}
		what.deep = what.deep || changed
	}
	names := slices.Collect(maps.Keys(what.names))
	if what.all || what.deep {
		if names, err = s.allNames(f, dir); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	below, err := s.readNames(f, fd, slices.Compact(names), what)
	if err != nil {
		return nil, err
	}
	return below, s.checkLimit(0)
}

func (s *scan) checkLimit(more int) error {
	limit, kind := s.plainLimit, "a folder that is not a git repository"
	if s.top.repository != nil {
		limit, kind = MaxEntries, "a repository"
	}
	if s.entries.Load() > limit || int64(more) > limit {
		return fmt.Errorf("%w: %s has more than %d, the limit for %s", ErrTooLarge, s.root, limit, kind)
	}
	return nil
}

// allNames returns the names that are in a folder, and those that were.
func (s *scan) allNames(f *folder, dir *os.File) ([]string, error) {
	var names []string
	for {
		more, err := dir.Readdirnames(4096)
		if errors.Is(err, io.EOF) || absent(err) {
			break
		} else if err != nil {
			return nil, err
		}
		names = append(names, more...)
		if err := s.checkLimit(len(names)); err != nil {
			return nil, err
		}
	}
	for _, listed := range f.files {
		names = append(names, listed.name)
	}
	return slices.AppendSeq(slices.AppendSeq(names, maps.Keys(f.folders)), maps.Keys(f.ignored)), nil
}

// readRules finds the folder's repository and ignore file, and reports whether either has changed.
func (s *scan) readRules(f *folder, fd int) (changed bool, err error) {
	var st unix.Stat_t
	old := f.repository
	isTop := unix.Fstatat(fd, ".git", &st, 0) == nil
	switch {
	case isTop && (old == nil || old.top != f):
		f.repository = newRepository(f, s.absolute(f.prefix), s.env)
		_, _, err = f.repository.refresh()
	case !isTop && f.parent != nil:
		f.repository = f.parent.repository
	case !isTop:
		f.repository = nil
	}
	s.setRepository(f, isTop)
	f.excluded = !isTop && f.parent != nil && f.parent.excludes(strings.TrimSuffix(f.prefix, "/"), true)

	var text []byte
	if err == nil && unix.Fstatat(fd, ".gitignore", &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG {
		text, err = readFile(s.absolute(f.prefix+".gitignore"), maxRulesSize)
	}
	changed = old != f.repository || string(text) != f.gitignore
	f.gitignore = string(text)
	f.rules = ignore.Parse(f.gitignore, f.repository != nil && f.repository.ignoreCase)
	return changed, err
}

func (s *scan) setRepository(f *folder, isTop bool) {
	s.shared.Lock()
	defer s.shared.Unlock()
	if isTop {
		s.repositories[f] = true
	} else {
		delete(s.repositories, f)
	}
}

// readNames updates the given names of a folder, which are sorted.
func (s *scan) readNames(f *folder, fd int, names []string, what scope) (below []*folder, err error) {
	var added []file
	var gone bool
	now := time.Now()
	for _, name := range names {
		if name == ".git" {
			continue
		}
		status, listed, statErr := f.classify(fd, name, now)
		if statErr != nil {
			err = fmt.Errorf("listing %s: %w", s.absolute(f.prefix+name), statErr)
			break
		}
		written := what.names[name]
		if sub := s.setFolder(f, name, listed && status.Mode.IsDir(), what.deep || written); sub != nil {
			below = append(below, sub)
		}
		if written && status.linked && status.Mode.IsRegular() {
			s.linkedMu.Lock()
			s.linked[status.Inode] = status
			s.linkedMu.Unlock()
		}
		i, was := findFile(f.files, name)
		switch is := listed && !status.Mode.IsDir(); {
		case is && !was:
			added = append(added, file{name, status})
		case is && (written || !f.files[i].proves(status)):
			f.files[i].Status = status
		case was && !is:
			f.files[i].Mode, gone = fs.ModeIrregular, true
		default:
			continue
		}
		s.record(f, name)
	}
	before := len(f.files)
	if gone {
		f.files = slices.DeleteFunc(f.files, func(listed file) bool { return listed.Mode == fs.ModeIrregular })
	}
	if len(added) > 0 {
		f.files = slices.Concat(f.files, added)
		slices.SortFunc(f.files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	}
	s.entries.Add(int64(len(f.files) - before))
	return below, err
}

// classify says whether a name belongs in the listing, and notes whether it is ignored.
func (f *folder) classify(fd int, name string, now time.Time) (status Status, listed bool, err error) {
	delete(f.ignored, name)
	var st unix.Stat_t
	if err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); absent(err) {
		return status, false, nil
	} else if err != nil {
		return status, false, err
	}
	status = StatusOf(&st, now)
	if status.Mode.Type() == fs.ModeIrregular {
		return status, false, nil
	}
	path, isFolder := f.prefix+name, status.Mode.IsDir()
	if f.tracks(path, isFolder) || !f.excludes(path, isFolder) {
		return status, true, nil
	}
	if f.ignored == nil {
		f.ignored = map[string]bool{}
	}
	f.ignored[name] = isFolder
	return status, false, nil
}

// setFolder adds or removes a subfolder, and returns it if it must be read.
func (s *scan) setFolder(f *folder, name string, exists, reread bool) *folder {
	sub := f.folders[name]
	switch {
	case exists && sub == nil:
		if f.folders == nil {
			f.folders = map[string]*folder{}
		}
		f.folders[name] = &folder{parent: f, prefix: f.prefix + name + "/", repository: f.repository}
		s.entries.Add(1)
		return f.folders[name]
	case exists && reread:
		return sub
	case !exists && sub != nil:
		s.empty(sub)
		sub.removed = true
		delete(f.folders, name)
		s.entries.Add(-1)
		s.setRepository(sub, false)
		if s.watcher != nil {
			s.watcher.remove(sub)
		}
	}
	return nil
}

func (s *scan) empty(f *folder) {
	for _, listed := range f.files {
		s.record(f, listed.name)
	}
	s.entries.Add(-int64(len(f.files)))
	f.files, f.ignored = nil, nil
	for name := range f.folders {
		s.setFolder(f, name, false, false)
	}
}
