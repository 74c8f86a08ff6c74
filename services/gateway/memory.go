package gateway

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/memory"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const foundPassages = 50

// ListMemories implements the API.
func (g *Gateway) ListMemories(ctx context.Context, req *coveyv1.ListMemoriesRequest) (*coveyv1.ListMemoriesResponse, error) {
	memories, err := g.Log.Memories(ctx, tenant(ctx), req.GetProject())
	return &coveyv1.ListMemoriesResponse{Memories: memories}, err
}

// EditMemory implements the API.
func (g *Gateway) EditMemory(ctx context.Context, req *coveyv1.EditMemoryRequest) (*coveyv1.EditMemoryResponse, error) {
	if err := memory.Admit(req.GetText(), "", nil); err != nil && req.GetText() != "" {
		return nil, invalid("%v", err)
	}
	found, err := g.Log.Revise(ctx, tenant(ctx), req.GetProject(), req.GetId(), transcript.Line(req.GetText(), memory.MaxFactBytes))
	if err == nil && !found {
		err = status.Errorf(codes.NotFound, "this project has no memory %q", req.GetId())
	}
	return &coveyv1.EditMemoryResponse{}, err
}

// SearchSessions implements the API.
func (g *Gateway) SearchSessions(ctx context.Context, req *coveyv1.SearchSessionsRequest) (*coveyv1.SearchSessionsResponse, error) {
	if strings.TrimSpace(req.GetQuery()) == "" {
		return nil, invalid("the query is empty")
	}
	passages, err := g.Log.Search(ctx, tenant(ctx), req.GetProject(), req.GetQuery(), foundPassages)
	return &coveyv1.SearchSessionsResponse{Passages: passages}, err
}
