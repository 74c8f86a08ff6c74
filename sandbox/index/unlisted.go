package index

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/covey-dev/covey/sandbox/tree"
	"github.com/covey-dev/covey/sandbox/tree/ignore"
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
		if !strings.HasPrefix(e.path, s.scope) {
			continue
		}
		selected := s.glob.matches(path.Split(e.path))
		skipped := e.skipped && !slices.ContainsFunc(doubted, func(prefix string) bool { return strings.HasPrefix(e.path, prefix) })
		if s.glob != nil && selected || !skipped && (selected || e.isFolder) { // A glob outranks all rules.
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

type ruleReader struct {
	root         string
	repositories []string
	folders      map[string]*folderRules
}

type folderRules struct {
	parent       *folderRules
	prefix       string
	gitignore    ignore.Rules
	overrides    [len(overriders)]ignore.Rules
	isTop, inGit bool
}

func (r *ruleReader) folder(prefix string) *folderRules {
	if f := r.folders[prefix]; f != nil {
		return f
	}
	dir := strings.TrimSuffix(prefix, "/")
	f := &folderRules{prefix: prefix, gitignore: cautiousRules(r.root + "/" + prefix + ".gitignore")}
	for i, name := range overriders {
		f.overrides[i] = cautiousRules(r.root + "/" + prefix + name)
	}
	if prefix != "" {
		above, _ := path.Split(dir)
		f.parent = r.folder(above)
	}
	_, f.isTop = slices.BinarySearch(r.repositories, dir)
	f.inGit = f.isTop || f.parent != nil && f.parent.inGit
	r.folders[prefix] = f
	return f
}

// skips reports whether a .gitignore surely makes ripgrep skip an entry.
func (r *ruleReader) skips(entry string, isFolder bool) bool {
	prefix, name := path.Split(entry)
	nearest := r.folder(prefix)
	if !nearest.inGit || strings.HasSuffix(name, ".") { // Ripgrep takes the latter to have no name.
		return false
	}
	for f := nearest; f != nil; f = f.parent {
		for _, rules := range f.overrides {
			if rules.Match(entry[len(f.prefix):], isFolder) == ignore.Included {
				return false
			}
		}
	}
	for f := nearest; ; f = f.parent {
		if verdict := f.gitignore.Match(entry[len(f.prefix):], isFolder); verdict != ignore.Unmatched || f.isTop {
			return verdict == ignore.Excluded
		}
	}
}

// cautiousRules reads an ignore file so that it excludes no more than it does for ripgrep, and
// includes no less.
func cautiousRules(path string) ignore.Rules {
	text, ok := readRules(path)
	if !ok {
		text = "!*"
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if pattern, ended := strings.CutSuffix(line, "\n"); ended {
			line = strings.TrimSuffix(pattern, "\r")
		}
		if isPlain(line) && strings.Trim(line, "!/") != "" {
			kept.WriteString(line + "\n")
		} else if strings.HasPrefix(strings.TrimPrefix(line, "\ufeff"), "!") {
			kept.WriteString("!*\n")
		}
	}
	return ignore.Parse(kept.String(), false)
}

// readRules fails for a file that ripgrep reads in part, or whose changes the tree cannot see.
func readRules(path string) (text string, ok bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return "", os.IsNotExist(err)
	}
	if info.Mode()&fs.ModeType != 0 || info.Size() > maxRulesSize {
		return "", false
	}
	content, err := os.ReadFile(path)
	return string(content), err == nil && utf8.Valid(content)
}
