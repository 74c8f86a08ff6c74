package server

import (
	"context"

	"github.com/covey-dev/covey/internal/edit"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// RunServer runs a language server until it ends or the host takes its place away.
func (s *Server) RunServer(request *workerv1.RunServerRequest, stream workerv1.WorkerService_RunServerServer) error {
	s.languages.Run(stream.Context(), request.GetServer(), func() {
		_ = stream.Send(&workerv1.RunServerResponse{}) // A broken stream ends the context.
	})
	return nil
}

// Consult finishes a call that needs language servers.
func (s *Server) Consult(ctx context.Context, request *workerv1.ConsultRequest) (*workerv1.ConsultResponse, error) {
	call := &workspace.Call{Workspace: &s.workspace, Request: request.GetRun()}
	if call.Request.GetCall().GetTool() != tools.LSP {
		return &workerv1.ConsultResponse{Output: edit.Shown(bound(call, s.languages.Check(ctx, call)))}, nil
	}
	result, err := invoke(ctx, call, s.languages.Answer)
	if err != nil {
		result.Output = "Error: " + err.Error()
	}
	return &workerv1.ConsultResponse{Output: edit.Shown(bound(call, result.Output)), Failed: err != nil}, nil
}
