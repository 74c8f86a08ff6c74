package index_test

import (
	"context"
	"testing"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/index"
	"github.com/covey-dev/covey/workers/tools/server"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

func work(project string, env []string, request *workerv1.RunRequest) string {
	worker := server.New(workspace.Workspace{Project: project, Directory: project, Env: env})
	return worker.Call(context.Background(), request, nil).GetResult().GetOutput()
}

func TestCandidatesNeverChangeTheWorkersResults(t *testing.T) { index.CheckViews(t, work) }

func TestTheFirstOfManyCandidatesGiveTheResultsOfAWalk(t *testing.T) { index.CheckFirstFew(t, work) }
