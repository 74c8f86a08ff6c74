package tree

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A scope says how much of a folder must be read again.
type scope struct {
	names map[string]bool // These names; true for those that were written or are new folders.
	all   bool            // Every name.
	deep  bool            // Every name, in every folder below as well.
}

// suspects are the folders in which something may have changed.
type suspects map[*folder]*scope

func (s suspects) of(f *folder) *scope {
	if s[f] == nil {
		s[f] = &scope{names: map[string]bool{}}
	}
	return s[f]
}

// update brings the listing up to date. The caller holds t.mu.
func (t *Tree) update() {
	first := t.rounds.Add(1) == 1
	todo, complete := suspects{}, false
	if t.watcher != nil {
		todo, complete = t.watcher.take()
	}
	var st unix.Stat_t
	if err := unix.Stat(t.root, &st); err != nil {
		t.err = fmt.Errorf("listing %s: %w", t.root, err)
		return
	}
	if first || !complete || t.err != nil || st.Ino != t.top.inode {
		todo.of(t.top).deep, t.top.inode = true, st.Ino
	}
	t.err = t.checkRepositories(todo)
	for len(todo) > 0 && t.err == nil {
		todo, t.err = t.rescan(todo)
	}
	if t.ended() {
		t.end(t.err)
	} else if t.watcher != nil && t.watcher.exhausted.Load() {
		t.stopWatching() // The user's other programs need the watches more than half a tree does.
	}
}

// checkRepositories looks at the files outside the listing that decide what is in it.
func (t *Tree) checkRepositories(todo suspects) error {
	var errs []error
	for f := range t.repositories {
		rulesChanged, changed, err := f.repository.refresh()
		errs = append(errs, err)
		if rulesChanged {
			todo.of(f).deep = true
		}
		for _, dir := range changed {
			for _, affected := range []string{f.prefix + dir, f.prefix + path.Dir(dir)} {
				if at := t.folderAt(strings.TrimPrefix(path.Clean("/"+affected), "/")); at != nil {
					todo.of(at).all = true
				}
			}
		}
	}
	return errors.Join(errs...)
}

// rescan reads the suspects, and returns those that this makes suspect in turn.
func (t *Tree) rescan(todo suspects) (suspects, error) {
	s := newScan(t)
	outerFirst := func(a, b *folder) int { return strings.Compare(a.prefix, b.prefix) }
	for _, f := range slices.SortedFunc(maps.Keys(todo), outerFirst) {
		if !f.removed {
			if err := s.run(f, *todo[f]); err != nil {
				return nil, err
			}
		}
	}
	// A write is announced under one name only, however many the file has.
	next := suspects{}
	if len(s.linked) > 0 {
		t.top.each(func(f *folder) {
			for _, listed := range f.files {
				if now, ok := s.linked[listed.Inode]; ok && !listed.proves(now) {
					next.of(f).names[listed.name] = false
				}
			}
		})
	}
	return next, nil
}
