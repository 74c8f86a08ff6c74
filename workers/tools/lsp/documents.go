package lsp

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/internal/language"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	maxFileBytes = 4 << 20
	maxOpenFiles = 40
	maxMasked    = 200
	// maxWalked bounds the entries that are looked at for changes.
	maxWalked = 200_000
)

var errTooManyGuarded = errors.New("read rules guard too many of its files to keep them from it")

// textOf returns a file's text as a server is given it, and whether there is one.
func textOf(path string) (string, bool) {
	content := workspace.Head(path, maxFileBytes+1)
	return plain(string(content)), content != nil && len(content) <= maxFileBytes && !slices.Contains(content, 0)
}

func plain(text string) string { return edit.Shown(strings.TrimPrefix(text, "\ufeff")) }

// show gives the server a file's text, which it then believes over the disk.
func (s *server) show(path, text string) {
	s.state.Lock()
	f := s.file(path)
	wasOpen, same := f.open, f.open && f.text == text
	if !same {
		f.open, f.text, f.judged = true, text, false
		f.version++
	}
	version := f.version
	s.state.Unlock()
	switch {
	case !wasOpen:
		id := cmp.Or(language.Of(path), strings.TrimPrefix(filepath.Ext(path), "."))
		s.notify("textDocument/didOpen", object{"textDocument": object{"uri": uriOf(path), "languageId": id, "version": version, "text": text}})
	case !same:
		s.notify("textDocument/didChange", object{
			"textDocument": object{"uri": uriOf(path), "version": version}, "contentChanges": []object{{"text": text}},
		})
	}
}

// open shows a file that a call is about, and closes the one that has gone longest without a call.
func (s *server) open(path, text string) {
	s.show(path, text)
	s.recent = append(slices.DeleteFunc(s.recent, func(other string) bool { return other == path }), path)
	if len(s.recent) > maxOpenFiles {
		s.shut(s.recent[0])
	}
}

func (s *server) shut(path string) {
	s.recent = slices.DeleteFunc(s.recent, func(other string) bool { return other == path })
	s.state.Lock()
	f := s.file(path)
	f.open, f.text, f.pulled, f.baseline = false, "", nil, false
	s.state.Unlock()
	s.notify("textDocument/didClose", object{"textDocument": identify(path)})
}

// refresh brings the open files up to the disk.
func (s *server) refresh() {
	for _, path := range slices.Clone(s.recent) {
		if text, ok := textOf(path); ok {
			s.show(path, text)
		} else {
			s.shut(path)
		}
	}
}

type stamp struct{ size, modified int64 }

// survey tells the server what commands, merges and the user have done to its files since the last
// survey. It shows the server each guarded file as empty, so that no answer can draw on one.
func (s *server) survey(readable func(string) bool) error {
	const created, changed, deleted = 1, 2, 3
	var changes []object
	stamps := s.walk()
	for path, now := range stamps {
		before, known := s.stamps[path]
		if !known && language.Matches(s.Extensions, path) && !readable(s.workspace.Resolve(path)) {
			if s.masked[path] = true; len(s.masked) > maxMasked {
				return errTooManyGuarded
			}
			s.show(path, "")
		} else if !known && s.stamps != nil {
			changes = append(changes, object{"uri": uriOf(path), "type": created})
		} else if known && before != now {
			changes = append(changes, object{"uri": uriOf(path), "type": changed})
		}
	}
	for path := range s.stamps {
		if _, exists := stamps[path]; !exists {
			changes = append(changes, object{"uri": uriOf(path), "type": deleted})
		}
	}
	if s.stamps = stamps; len(changes) > 0 {
		s.notify("workspace/didChangeWatchedFiles", object{"changes": changes})
	}
	return nil
}

// walk finds the server's files under its root, but for those in hidden and dependency folders.
func (s *server) walk() map[string]stamp {
	stamps, walked := map[string]stamp{}, 0
	wanted := slices.Concat(s.Extensions, strings.Fields(s.markers))
	_ = filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, err error) error {
		switch walked++; {
		case walked > maxWalked:
			return filepath.SkipAll
		case err != nil || path == s.root:
		case entry.IsDir():
			if name := entry.Name(); name[0] == '.' || name == "node_modules" || name == "__pycache__" || name == "target" {
				return filepath.SkipDir
			}
		case language.Matches(wanted, path):
			if info, err := entry.Info(); err == nil {
				stamps[path] = stamp{info.Size(), info.ModTime().UnixNano()}
			}
		}
		return nil
	})
	return stamps
}
