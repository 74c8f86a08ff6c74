package find

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// pattern is a glob. It is not left to ripgrep, where a glob outranks the ignore rules.
type pattern struct {
	glob    string
	negated bool
}

// parsePattern reads a glob for paths relative to the folder that is searched. As in an ignore file,
// one with no slash fits a name at any depth, and "!" negates it.
func parsePattern(glob string) (*pattern, error) {
	p := &pattern{}
	p.glob, p.negated = strings.CutPrefix(glob, "!")
	if !doublestar.ValidatePattern(p.glob) {
		return p, fmt.Errorf("%q is not a valid glob", glob)
	}
	if strings.HasSuffix(p.glob, "/") {
		p.glob += "**"
	}
	if p.glob != "" && !strings.Contains(p.glob, "/") {
		p.glob = "**/" + p.glob
	}
	p.glob = strings.TrimPrefix(p.glob, "./")
	return p, nil
}

func (p *pattern) matches(file string) bool {
	return p.glob == "" || doublestar.MatchUnvalidated(p.glob, file) != p.negated
}

// filter returns flags that spare ripgrep the files whose extension rules them out.
func (p *pattern) filter() []string {
	extension := path.Ext(p.glob)
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	names := strings.TrimPrefix(extension, ".")
	if strings.HasPrefix(names, "{") && strings.HasSuffix(names, "}") {
		names = names[1 : len(names)-1]
	}
	flags := []string{"--type=wanted"}
	for name := range strings.SplitSeq(names, ",") {
		if p.negated || name == "" || strings.Trim(name, plain) != "" {
			return nil
		}
		flags = append(flags, "--type-add=wanted:*."+name+"*")
	}
	return flags
}
