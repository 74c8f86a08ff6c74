// Package ignore matches paths against the patterns of a gitignore file, as git does.
package ignore

import "strings"

// A Verdict is what a file of patterns says of one path.
type Verdict int8

const (
	Unmatched Verdict = iota // No pattern matches.
	Excluded                 // The last pattern that matches ignores the path.
	Included                 // The last pattern that matches begins with "!".
)

// Rules are the patterns of one file. The zero value matches nothing.
type Rules struct {
	patterns []pattern
	foldCase bool
}

type pattern struct {
	segments   []string
	anchored   bool // Matches the whole path, and not just its last name.
	folderOnly bool
	verdict    Verdict
}

// Parse reads an ignore file. With foldCase, ASCII letters match in either case.
func Parse(text string, foldCase bool) Rules {
	rules := Rules{foldCase: foldCase}
	if foldCase {
		text = lower(text)
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = trimSpaces(strings.TrimSuffix(line, "\r"))
		if line == "" || line[0] == '#' {
			continue
		}
		p := pattern{verdict: Excluded}
		if line[0] == '!' {
			p.verdict, line = Included, line[1:]
		}
		line, p.folderOnly = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		p.segments = strings.Split(strings.TrimPrefix(line, "/"), "/")
		if last := len(p.segments) - 1; p.anchored && spansFolders(p.segments[last]) {
			// "a/**" matches what is inside a, but not a itself.
			p.segments = append(p.segments, "*")
		}
		rules.patterns = append(rules.patterns, p)
	}
	return rules
}

// Empty reports whether there is no pattern.
func (r Rules) Empty() bool { return len(r.patterns) == 0 }

// Match judges a path relative to the file's folder. It does not look at the folders above the
// path: whatever lies in an excluded folder is for the caller to exclude.
func (r Rules) Match(path string, isFolder bool) Verdict {
	if r.Empty() {
		return Unmatched
	}
	if r.foldCase {
		path = lower(path)
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	for i := len(r.patterns) - 1; i >= 0; i-- {
		p := &r.patterns[i]
		if p.folderOnly && !isFolder {
			continue
		}
		if p.anchored && matchPath(p.segments, path) || !p.anchored && matchName(p.segments[0], name) {
			return p.verdict
		}
	}
	return Unmatched
}

// trimSpaces drops trailing spaces that no backslash protects.
func trimSpaces(line string) string {
	end := 0
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
			end = min(i+1, len(line))
		} else if line[i] != ' ' {
			end = i + 1
		}
	}
	return line[:end]
}

func lower(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}
