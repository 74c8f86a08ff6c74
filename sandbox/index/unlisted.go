package index

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/covey-dev/covey/sandbox/tree"
)

// maxRulesSize is the size past which an ignore file is taken to let anything through.
const maxRulesSize = 1 << 20

// overriders are ripgrep's own ignore files. They outrank every .gitignore.
var overriders = [...]string{".ignore", ".rgignore"}

// unlisted knows which of the paths that git ignores ripgrep might search all the same. The two
// differ in syntax, in the files that they heed and in the configuration that they find. Such paths
// are not indexed, so they are candidates for every search.
type unlisted struct {
	mu      sync.Mutex
	version uint64
	entries []unlistedEntry
}

type unlistedEntry struct {
	path     string
	isFolder bool
	skipped  bool // Ripgrep surely skips it.
}

// candidates returns the ignored paths that the search may reach.
func (u *unlisted) candidates(t *tree.Tree, s *search) []string {
	entries := u.current(t)
	if len(entries) == 0 {
		return nil
	}
	doubted := s.changedRules()
	for dir := t.Root(); dir != "/" && dir != "."; {
		dir = path.Dir(dir)
		for _, name := range overriders {
			if text, ok := readRules(path.Join(dir, name)); !ok || strings.Contains(text, "!") {
				doubted = append(doubted, "")
			}
		}
	}
	var paths []string
	for _, e := range entries {
		if e.skipped && !slices.ContainsFunc(doubted, func(prefix string) bool { return strings.HasPrefix(e.path, prefix) }) {
			continue
		}
		if e.isFolder && strings.HasPrefix(e.path, s.scope) || s.selects(e.path) {
			paths = append(paths, e.path)
		}
	}
	return paths
}

func (u *unlisted) current(t *tree.Tree) []unlistedEntry {
	u.mu.Lock()
	defer u.mu.Unlock()
	if version := t.IgnoredVersion(); version != u.version {
		u.version, u.entries = version, nil
		rules := ruleReader{root: t.Root(), repositories: t.Repositories(), folders: map[string]*folderRules{}}
		for _, ignored := range t.Ignored() {
			var e unlistedEntry
			e.path, e.isFolder = strings.CutSuffix(ignored, "/")
			e.skipped = rules.skips(e.path, e.isFolder)
			u.entries = append(u.entries, e)
		}
	}
	return u.entries
}
