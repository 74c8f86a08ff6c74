package mention

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/tui/fuzzy"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Fresh is how long a list of files may be used before it is fetched again.
const Fresh = 5 * time.Second

const maxSuggested = 50

// Files is a project's files and folders, ready to be searched. It is not safe for concurrent use.
type Files struct {
	paths []string
	index *fuzzy.Index
}

// NewFiles indexes files, and the folders that hold them.
func NewFiles(files []string) *Files {
	folders := map[string]bool{"./": true}
	for _, file := range files {
		for folder := path.Dir(file); !folders[folder+"/"]; folder = path.Dir(folder) {
			folders[folder+"/"] = true
		}
	}
	delete(folders, "./")
	paths := slices.AppendSeq(slices.Clone(files), maps.Keys(folders))
	slices.Sort(paths)
	return &Files{paths, fuzzy.New(paths)}
}

// Suggest completes what follows an @: with subagents, and with files if they have been listed.
func Suggest(typed string, agents []*coveyv1.Agent, files *Files) (subagents, paths []*coveyv1.Suggestion) {
	for _, agent := range agents {
		if agent.GetSubagent() && strings.HasPrefix(agent.GetName(), typed) {
			subagents = append(subagents, &coveyv1.Suggestion{Text: "@" + agent.GetName(), Description: agent.GetDescription()})
		}
	}
	if files == nil {
		return subagents, nil
	}
	for _, i := range files.index.Find(typed, maxSuggested) {
		name := files.paths[i]
		if strings.ContainsAny(name, " #(") {
			name = `"` + name + `"`
		}
		paths = append(paths, &coveyv1.Suggestion{Text: "@" + name})
	}
	return subagents, paths
}
