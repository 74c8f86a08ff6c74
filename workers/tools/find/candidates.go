package find

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/workers/tools/workspace"
)

// candidates returns, sorted, the files in the folder that fit the pattern and are at or below one
// of the request's candidates. If given is false, the whole folder must be walked.
func (s *search) candidates(ctx context.Context) (files []string, given bool, err error) {
	prefix, inside := workspace.Within(s.call.Resolve(s.call.Project), s.folder)
	if s.offered == nil || !inside || s.file != "" {
		return nil, false, nil
	}
	var folders []string
	for _, candidate := range s.offered.GetPaths() {
		if _, above := workspace.Within(string(candidate), prefix); above {
			return nil, false, nil
		}
		path, below := workspace.Within(prefix, string(candidate))
		if !below {
			continue
		}
		if info, err := os.Lstat(filepath.Join(s.folder, path)); err == nil && info.IsDir() {
			folders = append(folders, path+"/")
		} else if s.pattern.matches(path) {
			files = append(files, path)
		}
	}
	if len(folders) > 0 {
		var inFolders []string
		inFolders, err = s.list(ctx, folders, "--files")
		files = append(files, inFolders...)
	}
	if s.partial = len(s.offered.GetThrough()) > 0; s.partial {
		last := string(s.offered.GetThrough())
		files = slices.DeleteFunc(files, func(path string) bool { return filepath.Join(prefix, path) > last })
	}
	slices.Sort(files)
	return slices.Compact(files), true, err
}

// whole returns what find gives. If the first candidates gave no more than can be shown, later files
// might add to that, so it has find walk.
func whole[T any](s *search, find func() ([]T, error)) ([]T, error) {
	found, err := find()
	if err != nil || !s.partial || len(found) > maxResults {
		return found, err
	}
	s.offered, s.partial = nil, false
	return find()
}

func among(only []string, path string) bool {
	_, found := slices.BinarySearch(only, path)
	return found || only == nil
}

// inBatches passes sorted paths to visit, more each time, until it has enough. It calls visit at
// least once, so that a bad regular expression is reported even if there is nothing to search.
func inBatches(paths []string, size int, visit func(batch []string) (enough bool, err error)) error {
	for ; ; size *= 4 {
		batch := append([]string{}, paths[:min(size, len(paths))]...)
		paths = paths[len(batch):]
		if enough, err := visit(batch); enough || err != nil || len(paths) == 0 {
			return err
		}
	}
}

// allBut returns ignore rules that hide everything except the paths. One that ends in a slash
// stands for all that is in that folder.
func allBut(paths []string) string {
	var rules strings.Builder
	rules.WriteString("*\n")
	listed := map[string]bool{".": true}
	for _, path := range paths {
		if strings.HasSuffix(path, "/") {
			rules.WriteString("!/" + ruleFor(path) + "**\n")
		}
		for path = filepath.Clean(path); !listed[path] && filepath.IsLocal(path); path = filepath.Dir(path) {
			listed[path] = true
			rules.WriteString("!/" + ruleFor(path) + "\n")
		}
	}
	return rules.String()
}

// ruleFor puts a wildcard for whatever an ignore file cannot hold as it is.
func ruleFor(path string) string {
	var rule strings.Builder
	wild := false
	for _, r := range path {
		odd := r <= ' ' || r > '~' || strings.ContainsRune(`\*?[]{}`, r)
		if !odd {
			rule.WriteRune(r)
		} else if !wild {
			rule.WriteByte('*')
		}
		wild = odd
	}
	if strings.HasSuffix(path, ".") {
		// Ripgrep never matches such a name to a rule that has a wildcard and ends in a dot.
		rule.WriteByte('*')
	}
	return rule.String()
}
