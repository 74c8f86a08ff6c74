package checkout

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/workspace"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// maxListed bounds the merges that one ListUnapplied tries.
const maxListed = 20

// open returns a session, and its project's checkout as the caller would work in it.
func (s *Service) open(ctx context.Context, id string, caller *coveyv1.Caller) (*sdk.Client, *coveyv1.Session, workspace.Checkout, error) {
	client, err := s.connect(ctx, caller)
	if err != nil {
		return nil, nil, workspace.Checkout{}, err
	}
	got, err := client.GetSession(ctx, &coveyv1.GetSessionRequest{SessionId: id})
	return client, got.GetSession(), workspace.Checkout{Root: got.GetSession().GetProject(), Env: config.EnvOf(caller.GetEnvironment())}, err
}

// ListUnapplied implements the API.
func (s *Service) ListUnapplied(ctx context.Context, req *coveyv1.ListUnappliedRequest) (*coveyv1.ListUnappliedResponse, error) {
	client, session, checkout, err := s.open(ctx, req.GetSessionId(), req.GetCaller())
	if err != nil {
		return nil, err
	}
	sessions := []*coveyv1.Session{session}
	if session.GetParentId() == "" {
		if sessions, err = client.Sessions(ctx, &coveyv1.ListSessionsRequest{RootId: session.GetId()}); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(sessions, func(a, b *coveyv1.Session) int { return a.GetCreated().AsTime().Compare(b.GetCreated().AsTime()) })
	response := &coveyv1.ListUnappliedResponse{}
	for _, each := range sessions {
		if response.More = len(response.GetWork()) == maxListed; response.GetMore() {
			break
		}
		previewed, err := checkout.Preview(ctx, client.Workspaces(), each.GetId())
		if status.Code(err) == codes.FailedPrecondition { // It is the root, is at work, or has nothing unmerged.
			continue
		} else if err != nil {
			return nil, err
		}
		response.Work = append(response.Work, work(each, previewed))
	}
	return response, nil
}

// Apply implements the API.
func (s *Service) Apply(ctx context.Context, req *coveyv1.ApplyRequest) (*coveyv1.ApplyResponse, error) {
	client, session, checkout, err := s.open(ctx, req.GetSessionId(), req.GetCaller())
	if err != nil {
		return nil, err
	}
	applied, err := checkout.Apply(ctx, client.Workspaces(), session.GetId())
	return &coveyv1.ApplyResponse{Work: work(session, applied)}, err
}

func work(session *coveyv1.Session, applied workspace.Applied) *coveyv1.Work {
	return &coveyv1.Work{SessionId: session.GetId(), Changes: applied.Changes, Conflicts: applied.Conflicts, Refused: applied.Refused}
}
