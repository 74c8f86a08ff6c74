package index

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxGlobSize keeps a costly glob to the worker's sandbox.
const maxGlobSize = 256

// A glob matches at least the paths that the worker selects by it. Nil matches every path.
type glob struct {
	pattern string
	ending  string // What each name that matches ends in.
}

func parseGlob(pattern string) *glob {
	costly := len(pattern) > maxGlobSize || strings.Count(pattern, "{") > 3 || strings.Count(pattern, "*") > 8
	if pattern == "" || pattern[0] == '!' || path.IsAbs(pattern) || costly || !doublestar.ValidatePattern(pattern) {
		return nil
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	} else if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	special := func(r rune) bool { return r > '~' || strings.ContainsRune(`*?]}\/`, r) }
	start := strings.TrimRightFunc(pattern, func(r rune) bool { return !special(r) })
	return &glob{strings.TrimPrefix(pattern, "./"), pattern[len(start):]}
}

// matches takes a path below the folder searched, in two parts, since its name rules most out.
func (g *glob) matches(prefix, name string) bool {
	return g == nil || strings.HasSuffix(name, g.ending) && doublestar.MatchUnvalidated(g.pattern, prefix+name)
}
