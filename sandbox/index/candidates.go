package index

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

const (
	// maxCandidates is the number past which the worker had better walk.
	maxCandidates = 2000
	// firstFew are offered when there are more. They usually hold all the results that a search shows.
	firstFew = 256
)

// A search is one call of grep or glob.
type search struct {
	scope     string // The folder searched, as "" or "a/b/".
	glob      *glob
	pattern   *pattern // Nil if any content will do.
	differing []string
	through   string // If set, the candidates stop here.
}

// Candidates returns paths, relative to the root, such that all that a call of grep or glob would
// report in an agent's view lies at or below one of them. They may be folders, links, ignored or
// missing. Of very many it gives the first. It returns nil when it cannot help, and an error only when ctx ends.
//
// directory is the agent's working directory. differing holds each path, relative to the root, at
// or below which the view may differ from the checkout.
func (ix *Index) Candidates(ctx context.Context, tool, arguments, directory string, differing []string) (*workerv1.Candidates, error) {
	s := parseSearch(ix.tree.Root(), tool, arguments, directory, differing)
	if s == nil {
		return nil, nil
	}
	paths, err := ix.candidates(ctx, s)
	if err != nil {
		return nil, ctx.Err()
	}
	slices.Sort(paths)
	candidates := &workerv1.Candidates{Through: []byte(s.through)}
	for _, path := range slices.Compact(paths) {
		candidates.Paths = append(candidates.Paths, []byte(path))
	}
	return candidates, nil
}

// parseSearch returns nil for a call that is not a search of the checkout.
func parseSearch(root, tool, arguments, directory string, differing []string) *search {
	var given map[string]any // A struct would take "Pattern" for "pattern", which the worker does not.
	if json.Unmarshal([]byte(arguments), &given) != nil {
		return nil
	}
	pattern, _ := given["pattern"].(string)
	folder, _ := given["path"].(string)
	include, _ := given["include"].(string)
	s := &search{differing: differing}
	switch tool {
	case "glob":
		include = pattern
	case "grep":
		s.pattern = parsePattern(pattern)
	default:
		return nil
	}
	s.glob = parseGlob(include)
	if strings.HasPrefix(folder, "~") || slices.Contains(strings.Split(folder, "/"), "..") {
		return nil // Only the worker knows where these lead.
	}
	if !path.IsAbs(folder) {
		folder = path.Join(directory, folder)
	}
	var inside bool
	if s.scope, inside = strings.CutPrefix(path.Clean(folder)+"/", root+"/"); !inside {
		return nil
	}
	return s
}

var (
	errNotListed = errors.New("the folder is not one that the tree knows")
	errTooMany   = errors.New("too many paths differ or are unlisted")
)

func (ix *Index) candidates(ctx context.Context, s *search) ([]string, error) {
	var paths []string
	for _, differs := range s.differing {
		differs = path.Clean(differs)
		if differs == "." || strings.HasPrefix(s.scope, differs+"/") {
			return nil, errNotListed
		} else if strings.HasPrefix(differs, s.scope) {
			paths = append(paths, differs)
		}
	}
	cursor, err := ix.tree.Sync(ctx)
	if err != nil {
		return nil, err
	}
	if !ix.tree.HasFolder(strings.TrimSuffix(s.scope, "/")) {
		return nil, errNotListed
	}
	if paths = append(paths, ix.unlisted.candidates(ix.tree, s)...); len(paths) > maxCandidates {
		return nil, errTooMany
	}
	var listed []string
	switch {
	case s.pattern == nil:
		if listed = ix.page(s, "", firstFew); len(listed) == firstFew {
			s.through = listed[firstFew-1]
		}
	case s.pattern.selective():
		ix.refresh(cursor)
		listed, err = ix.matching(ctx, s)
	default:
		listed, err = ix.scanAll(ctx, s)
	}
	return append(paths, listed...), errors.Join(err, ix.ctx.Err()) // A closed index has forgotten its files.
}

// page returns, in order, up to limit of the listed files that a search selects and that lie past a path.
func (ix *Index) page(s *search, after string, limit int) (paths []string) {
	ix.tree.Paths(strings.TrimSuffix(s.scope, "/"), after, func(prefix, name string) bool {
		if s.glob.matches(prefix[len(s.scope):], name) {
			paths = append(paths, prefix+name)
		}
		return len(paths) < limit
	})
	return paths
}

// changedRules returns the folders, as "" or "a/b/", whose ignore rules may differ in the view.
func (s *search) changedRules() []string {
	var prefixes []string
	for _, differs := range s.differing {
		if prefix, name := path.Split(path.Clean(differs)); holdsRules(name) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func holdsRules(file string) bool {
	name := path.Base(file)
	return name == ".git" || name == ".gitignore" || slices.Contains(overriders[:], name)
}

func (s *search) selects(file string) bool {
	return strings.HasPrefix(file, s.scope) && s.glob.matches(path.Split(file[len(s.scope):]))
}

// Sieve returns a test of whether a differing path can bear on a call. The test takes the path, and where
// the view's regular file there lies, or "" if the view has nothing there.
func (ix *Index) Sieve(tool, arguments, directory string) func(name, file string) bool {
	s, v := parseSearch(ix.tree.Root(), tool, arguments, directory, nil), new(verifier)
	return func(name, file string) bool {
		if s == nil || holdsRules(name) || strings.HasPrefix(s.scope, name+"/") {
			return true
		}
		return file != "" && s.selects(name) && (s.pattern == nil || v.test(s.pattern)(file))
	}
}
