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

// maxCandidates is the number past which the worker had better walk.
const maxCandidates = 2000

// A search is one call of grep or glob.
type search struct {
	scope     string // The folder searched, as "" or "a/b/".
	glob      *glob  // Nil selects every file.
	query     *query // Nil for the glob tool.
	literals  []*literal
	differing []string
}

// Candidates returns paths, relative to the root, such that all that a call of grep or glob would
// report in an agent's view lies at or below one of them. They may be folders, links, ignored or
// missing. It returns nil when it cannot help, and an error only when ctx ends.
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
	candidates := &workerv1.Candidates{}
	for _, path := range slices.Compact(paths) {
		candidates.Paths = append(candidates.Paths, []byte(path))
	}
	return candidates, nil
}

// parseSearch returns nil for a call that the index cannot narrow, or that the worker will reject.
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
		if s.query, s.literals = parsePattern(pattern); s.query == nil {
			return nil
		}
	default:
		return nil
	}
	if include != "" && include[0] != '!' {
		s.glob = parseGlob(include, root)
	}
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

var errNotListed = errors.New("the folder is not one that the tree knows")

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
	if _, err := ix.tree.Sync(ctx); err != nil {
		return nil, err
	}
	folder := strings.TrimSuffix(s.scope, "/")
	if !ix.tree.HasFolder(folder) {
		return nil, errNotListed
	}
	if paths = append(paths, ix.unlisted.candidates(ix.tree, s)...); len(paths) > maxCandidates {
		return nil, errTooMany
	}
	if s.query != nil {
		matching, err := ix.matching(ctx, s)
		return append(paths, matching...), err
	}
	ix.tree.Paths(folder, func(prefix, name string) bool {
		if s.glob.matches(prefix, name) {
			paths = append(paths, prefix+name)
		}
		return len(paths) <= maxCandidates
	})
	if len(paths) > maxCandidates {
		return nil, errTooMany
	}
	return paths, nil
}

// changedRules returns the folders, as "" or "a/b/", whose ignore rules may differ in the view.
func (s *search) changedRules() []string {
	var prefixes []string
	for _, differs := range s.differing {
		prefix, name := path.Split(path.Clean(differs))
		if name == ".git" || name == ".gitignore" || slices.Contains(overriders[:], name) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func (s *search) selects(file string) bool {
	return strings.HasPrefix(file, s.scope) && s.glob.matches(path.Split(file))
}

// matching returns the listed files that hold the search's query. A search reads the files that are
// not indexed yet, unless others have done so too: then they all wait for the build and hurry it.
func (ix *Index) matching(ctx context.Context, s *search) ([]string, error) {
	if err := ix.refresh(ctx); err != nil {
		return nil, err
	}
	paths, b, alone := ix.suspects(s, true)
	if alone {
		if matching, err := ix.verifyBeside(ctx, b, s, paths); !errors.Is(err, context.Canceled) {
			return matching, err
		}
	}
	if b != nil {
		if !alone {
			b.hurry()
		}
		select {
		case <-b.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		paths, _, _ = ix.suspects(s, false)
	}
	matching, err := ix.verify(ctx, s, paths)
	return matching, errors.Join(err, ix.ctx.Err()) // A closed index has forgotten its files.
}

// verifyBeside is verify while b stands back. It is cancelled if b is hurried.
func (ix *Index) verifyBeside(ctx context.Context, b *build, s *search, paths []string) ([]string, error) {
	b.foreground.RLock()
	defer b.foreground.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-b.hurried:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ix.verify(ctx, s, paths)
}

// suspects returns the files that the filters do not rule out. If many are not indexed and mayWait,
// it returns the build as well, and the files only if the search may read them alone.
func (ix *Index) suspects(s *search, mayWait bool) (paths []string, b *build, alone bool) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	var cost int64
	for _, f := range ix.pending {
		if !s.selects(f.path) {
			continue
		}
		paths, cost = append(paths, f.path), cost+f.cost()
		if mayWait && ix.build != nil && cost > 4*ix.buildCost {
			if b = ix.build; cost > b.allowance {
				b.allowance = 0
				return nil, b, false
			}
		}
	}
	if b != nil {
		b.allowance -= cost
	}
	for _, shard := range ix.shards {
		shard.search(s.query, func(path []byte) {
			if file := string(path); s.selects(file) {
				paths = append(paths, file)
			}
		})
	}
	slices.Sort(paths)
	return slices.Compact(paths), b, b != nil
}
