package index

import (
	"path"
	"strings"

	"github.com/covey-dev/covey/sandbox/tree/ignore"
)

const maxGlobChoices = 64

// A glob matches at least the paths that ripgrep's --glob would, from whichever folder.
type glob struct {
	names, paths ignore.Rules
	root         string
}

// parseGlob returns a glob that matches everything if the pattern is not a plain one.
func parseGlob(pattern, root string) *glob {
	var names, paths strings.Builder
	for _, choice := range expand(strings.TrimPrefix(pattern, "/")) {
		if !isPlain(choice) || choice != path.Clean(choice) || path.IsAbs(choice) {
			choice = "*"
		}
		// The stars in front keep a "!" or a "#" from having a meaning of its own.
		names.WriteString("*" + path.Base(choice) + "\n")
		paths.WriteString("**/" + choice + "\n")
	}
	return &glob{ignore.Parse(names.String(), false), ignore.Parse(paths.String(), false), strings.TrimPrefix(root+"/", "/")}
}

// matches takes a path in two parts, since most are ruled out by their name alone.
func (g *glob) matches(prefix, name string) bool {
	return g == nil || g.names.Match(name, false) == ignore.Excluded && g.paths.Match(g.root+prefix+name, false) == ignore.Excluded
}

// expand spells out each {a,b}. It leaves the braces, which are not plain, where it cannot.
func expand(pattern string) []string {
	before, rest, opened := strings.Cut(pattern, "{")
	inside, after, closed := strings.Cut(rest, "}")
	if !opened || !closed || strings.Contains(inside, "**") || strings.ContainsAny(inside, "{[]") || strings.Count(pattern, "{") > 8 ||
		strings.Count(before, "[") != strings.Count(before, "]") || strings.Contains(pattern, `\`) {
		return []string{pattern}
	}
	var choices []string
	for _, tail := range expand(after) {
		for choice := range strings.SplitSeq(inside, ",") {
			choices = append(choices, before+choice+tail)
		}
		if len(choices) > maxGlobChoices {
			return []string{pattern}
		}
	}
	return choices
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
