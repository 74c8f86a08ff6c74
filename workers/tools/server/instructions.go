package server

import (
	"maps"
	"path/filepath"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// instructions reads the instruction files that govern the files which a call showed or wrote.
func instructions(call *workspace.Call, result workspace.Result) map[string]string {
	if len(result.Seen) == 0 {
		return nil
	}
	project, directory, readable := call.Resolve(call.Project), call.Resolve("."), call.Guard()
	found := map[string]string{}
	for file := range result.Seen {
		maps.Copy(found, config.FolderInstructions(project, directory, file, call.Env, func(path string) bool {
			return readable(filepath.Join(project, path))
		}))
	}
	return found
}
