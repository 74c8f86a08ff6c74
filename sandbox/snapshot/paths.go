package snapshot

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// CheckPaths refuses changes, given by someone else, that reach outside a project or into a git folder.
func CheckPaths(changes []*coveyv1.FileChange) error {
	for _, change := range changes {
		name := string(change.GetPath())
		if !filepath.IsLocal(name) || name == "." || path.Clean(name) != name || strings.Contains("/"+strings.ToLower(name)+"/", "/.git/") {
			return fmt.Errorf("%q is not one of the project's files", name)
		}
	}
	return nil
}
