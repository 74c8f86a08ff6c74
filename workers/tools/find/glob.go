package find

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// Glob lists the files whose paths fit a pattern. It shows no content, so read rules do not apply.
func Glob(ctx context.Context, call *workspace.Call, args tools.GlobArgs) (workspace.Result, error) {
	s, err := newSearch(call, args.Path, args.Pattern)
	if err != nil {
		return workspace.Result{}, err
	}
	paths, err := whole(s, func() ([]string, error) { return s.glob(ctx) })
	if err != nil || len(paths) == 0 {
		return workspace.Result{Output: "No files found. Ignored files are skipped, unless path is in an ignored folder."}, err
	}
	var out strings.Builder
	for _, path := range paths[:min(len(paths), maxResults)] {
		out.WriteString(filepath.Join(s.folder, path) + "\n")
	}
	if len(paths) > maxResults {
		fmt.Fprintf(&out, "(Only the first %d are shown. Narrow the pattern or the path.)\n", maxResults)
	}
	return workspace.Result{Output: out.String()}, nil
}

func (s *search) glob(ctx context.Context) ([]string, error) {
	var paths []string
	candidates, given, err := s.candidates(ctx)
	switch {
	case err != nil:
	case s.file != "":
		if s.pattern.matches(s.file) {
			paths = []string{s.file}
		}
	case given:
		err = inBatches(candidates, 2*maxResults, func(batch []string) (bool, error) {
			found, err := s.list(ctx, batch, "--files")
			paths = append(paths, slices.DeleteFunc(found, func(path string) bool { return !among(batch, path) })...)
			return len(paths) > maxResults, err
		})
	default:
		paths, err = s.list(ctx, nil, "--files")
	}
	return paths, err
}
