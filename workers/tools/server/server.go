// Package server serves the tools as the WorkerService.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/command"
	"github.com/covey-dev/covey/workers/tools/fetch"
	"github.com/covey-dev/covey/workers/tools/files"
	"github.com/covey-dev/covey/workers/tools/find"
	"github.com/covey-dev/covey/workers/tools/lsp"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// Server runs one agent's tools. Calls may run side by side; the host keeps edits in order, and
// Apply refuses one that was planned on an older version.
type Server struct {
	workerv1.UnimplementedWorkerServiceServer
	workspace workspace.Workspace
	commands  command.Runner
	languages lsp.Pool
	applying  sync.Mutex
}

// New returns a server for a workspace.
func New(w workspace.Workspace) *Server { return &Server{workspace: w} }

// Resolve follows links as the tools do.
func (s *Server) Resolve(_ context.Context, request *workerv1.ResolveRequest) (*workerv1.ResolveResponse, error) {
	response := &workerv1.ResolveResponse{}
	for _, path := range request.GetPaths() {
		response.Paths = append(response.Paths, edit.Shown(s.workspace.Resolve(path)))
	}
	return response, nil
}

// Run runs a call and streams its output.
func (s *Server) Run(request *workerv1.RunRequest, stream workerv1.WorkerService_RunServer) error {
	return stream.Send(s.Call(stream.Context(), request, func(text string) {
		_ = stream.Send(&workerv1.RunResponse{Output: text}) // A broken stream ends the context.
	}))
}

// Call runs a call and returns its last response. A tool's failure is a result for the model.
func (s *Server) Call(ctx context.Context, request *workerv1.RunRequest, live func(text string)) *workerv1.RunResponse {
	started := timestamppb.Now()
	call := &workspace.Call{Workspace: &s.workspace, Request: request, Live: live}
	result, err := s.dispatch(ctx, call)
	if err != nil {
		result = workspace.Result{Output: bound(call, "Error: "+err.Error()), Failed: true}
	}
	return &workerv1.RunResponse{
		Result: &coveyv1.ToolResult{
			CallId: request.GetCall().GetId(), Tool: request.GetCall().GetTool(),
			Output: edit.Shown(result.Output), Failed: result.Failed, Attachments: result.Attachments,
			Diff: result.Diff, ExitCode: result.ExitCode, Seen: result.Seen, Waited: result.Waited,
			Instructions: instructions(call, result),
		},
		Writes: result.Writes, Servers: result.Servers, Started: started, Finished: timestamppb.Now(),
	}
}

func (s *Server) dispatch(ctx context.Context, call *workspace.Call) (result workspace.Result, err error) {
	// One bad call must not take the agent's other calls and its background jobs with it.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the tool crashed: %v", fault)
		}
	}()
	// These three bound their own output.
	switch name := call.Request.GetCall().GetTool(); name {
	case tools.Bash:
		return invoke(ctx, call, s.commands.Bash)
	case tools.BashJob:
		return invoke(ctx, call, s.commands.Job)
	case tools.ReadFile:
		return invoke(ctx, call, files.Read)

	case tools.WriteFile:
		result, err = invoke(ctx, call, files.Write)
	case tools.EditFile:
		result, err = invoke(ctx, call, files.Edit)
	case tools.ApplyPatch:
		result, err = invoke(ctx, call, files.Patch)
	case tools.Glob:
		result, err = invoke(ctx, call, find.Glob)
	case tools.Grep:
		result, err = invoke(ctx, call, find.Grep)
	case tools.WebFetch:
		result, err = invoke(ctx, call, fetch.Fetch)
	case tools.LSP:
		result, err = invoke(ctx, call, s.languages.PlanQuestion)
	default:
		err = fmt.Errorf("there is no tool %q", name)
	}
	if len(result.Edited) > 0 {
		result.Servers = s.languages.PlanCheck(call, result.Edited)
	}
	result.Output = bound(call, result.Output)
	return result, err
}

func invoke[A any](ctx context.Context, call *workspace.Call, tool func(context.Context, *workspace.Call, A) (workspace.Result, error)) (workspace.Result, error) {
	args, err := tools.Decode[A](call.Request.GetCall().GetArguments())
	if err != nil {
		return workspace.Result{}, err
	}
	return tool(ctx, call, args)
}

func bound(call *workspace.Call, text string) string {
	buffer := output.NewBuffer(call.Limits(), call.Spill)
	_, _ = io.WriteString(buffer, text)
	return buffer.Finish()
}

// Apply makes the writes once all of them have arrived.
func (s *Server) Apply(stream workerv1.WorkerService_ApplyServer) error {
	var writes []*workerv1.Write
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if writes = append(writes, request.GetWrites()...); len(writes) > 0 {
			last := writes[len(writes)-1]
			last.Content = append(last.Content, request.GetMore()...)
		}
	}
	if remap := s.workspace.Remap; remap != nil {
		for _, write := range writes {
			write.Path = []byte(remap(string(write.GetPath())))
		}
	}
	s.applying.Lock()
	defer s.applying.Unlock()
	err := fileset.Apply(writes, s.keptFolders(writes)...)
	if _, conflict := errors.AsType[*fileset.ConflictError](err); conflict {
		return status.Error(codes.FailedPrecondition, edit.Shown(err.Error()))
	}
	if err != nil {
		return status.Error(codes.Aborted, edit.Shown(err.Error()))
	}
	return stream.SendAndClose(&workerv1.ApplyResponse{})
}

// keptFolders lists the folders that stay even if they are left empty: the agent's own, and any
// outside the project.
func (s *Server) keptFolders(writes []*workerv1.Write) []string {
	project := s.workspace.Resolve(s.workspace.Project)
	kept := []string{project, s.workspace.Resolve(".")}
	for _, write := range writes {
		if _, inside := workspace.Within(project, string(write.GetPath())); !inside {
			kept = append(kept, filepath.Dir(string(write.GetPath())))
		}
	}
	return kept
}
