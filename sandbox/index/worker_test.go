package index_test

import (
	"testing"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/index"
	"github.com/covey-dev/covey/workers/tools/server"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

func TestCandidatesNeverChangeTheWorkersResults(t *testing.T) {
	index.CheckViews(t, func(project string, env []string, request *workerv1.RunRequest) string {
		worker := server.New(workspace.Workspace{Project: project, Directory: project, Env: env})
		return worker.Call(t.Context(), request, nil).GetResult().GetOutput()
	})
}
