package index

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/covey-dev/covey/sandbox/tree/ignore"
)

// A ruleReader judges paths as ripgrep does, where that is beyond doubt.
type ruleReader struct {
	root         string
	repositories []string
	folders      map[string]*folderRules
}

type folderRules struct {
	parent    *folderRules
	prefix    string
	gitignore ignore.Rules
	overrides [len(overriders)]ignore.Rules
	isTop     bool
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
	f.isTop = f.isTop || prefix == "" // The worker heeds .gitignore outside a repository too.
	r.folders[prefix] = f
	return f
}

// skips reports whether a .gitignore surely makes ripgrep skip an entry.
func (r *ruleReader) skips(entry string, isFolder bool) bool {
	prefix, name := path.Split(entry)
	nearest := r.folder(prefix)
	if strings.HasSuffix(name, ".") { // Ripgrep takes such a path to have no name.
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

// isPlain reports whether a pattern means the same to git and to every version of ripgrep.
func isPlain(pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c <= ' ' || c > '~' || c == '\\' || c == '{' || c == '}' || c == ']':
			return false
		case c == '[':
			class, _, closed := strings.Cut(pattern[i+1:], "]")
			rest := strings.NewReplacer("a-z", "", "A-Z", "", "0-9", "").Replace(class)
			if !closed || class == "" || strings.ContainsFunc(rest, isNotAlphanumeric) {
				return false
			}
			i += len(class) + 1
		}
	}
	for segment := range strings.SplitSeq(pattern, "/") {
		if segment != "**" && strings.Contains(segment, "**") {
			return false
		}
	}
	return !strings.Contains(pattern, "//")
}

func isNotAlphanumeric(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}
