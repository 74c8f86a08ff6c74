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

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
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
	f.inheritExclusion()

	var text []byte
	if err == nil && unix.Fstatat(fd, ".gitignore", &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG {
		text, err = readFile(s.absolute(f.prefix+".gitignore"), maxRulesSize)
	}
	changed = old != f.repository || string(text) != f.gitignore
	f.setRules(string(text))
	if changed {
		s.ignoredVersion.Add(1)
	}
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
