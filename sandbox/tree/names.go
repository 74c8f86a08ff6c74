package tree

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// readNames updates the given names of a folder, which are sorted.
func (s *scan) readNames(f *folder, fd int, names []string, what scope) (below []*folder, err error) {
	var added []file
	var gone bool
	now := time.Now()
	for _, name := range names {
		if name == ".git" {
			continue
		}
		wasFolder, wasIgnored := f.ignored[name]
		status, listed, statErr := f.classify(fd, name, now)
		if isFolder, ignored := f.ignored[name]; ignored != wasIgnored || isFolder != wasFolder || strings.HasSuffix(name, "ignore") {
			s.ignoredVersion.Add(1)
		}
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
		s.record(f, name+"/")
		return f.folders[name]
	case exists && reread:
		return sub
	case !exists && sub != nil:
		s.empty(sub)
		sub.removed = true
		delete(f.folders, name)
		s.entries.Add(-1)
		s.record(f, name+"/")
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
	s.ignoredVersion.Add(1)
	f.files, f.ignored = nil, nil
	for name := range f.folders {
		s.setFolder(f, name, false, false)
	}
}
