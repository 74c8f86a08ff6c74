package gateway

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/job"
)

// ListAsks implements the API.
func (g *Gateway) ListAsks(ctx context.Context, req *coveyv1.ListAsksRequest) (*coveyv1.ListAsksResponse, error) {
	filter := store.Filter{Project: req.GetProject(), Open: true}
	if req.GetSessionId() != "" {
		session, err := g.Log.Session(ctx, req.GetSessionId())
		if err != nil {
			return nil, err
		}
		filter.Root = session.GetRootId()
	}
	sessions, err := g.sessions(ctx, filter)
	response := &coveyv1.ListAsksResponse{}
	for _, session := range sessions {
		response.Asks = append(response.Asks, session.GetAsks()...)
	}
	slices.SortStableFunc(response.GetAsks(), func(a, b *coveyv1.Ask) int { return a.GetTime().AsTime().Compare(b.GetTime().AsTime()) })
	return response, err
}

// AnswerAsk implements the API.
func (g *Gateway) AnswerAsk(ctx context.Context, req *coveyv1.AnswerAskRequest) (*coveyv1.AnswerAskResponse, error) {
	answer := req.GetAnswer()
	if v := answer.GetVerdict(); v < coveyv1.Verdict_VERDICT_ONCE || v > coveyv1.Verdict_VERDICT_REFUSE {
		return nil, invalid("the answer has no verdict")
	}
	var offered *job.Job
	var err error
	if req.GetCaller() != nil {
		if offered, err = decodeCaller(req.GetCaller()); err != nil {
			return nil, err
		}
	}
	state, err := g.Log.Update(ctx, req.GetSessionId(), 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		ask := state.Ask(answer.GetAskId())
		if proto.Equal(state.Answers[answer.GetAskId()], answer) {
			return nil, nil
		} else if ask == nil {
			return nil, status.Errorf(codes.NotFound, "%s is no longer waiting for an answer", answer.GetAskId())
		}
		return transcript.Events(answer), g.remember(ctx, state.Session, ask, answer.GetVerdict())
	})
	if err != nil {
		return nil, err
	}
	session := state.Session
	if offered != nil && offered.Config.Project == session.GetProject() {
		if err := g.supply(ctx, session.GetRootId(), offered); err != nil {
			return nil, err
		}
	}
	if err := g.wake(ctx, session.GetId()); err != nil || !lasting(answer.GetVerdict()) {
		return &coveyv1.AnswerAskResponse{}, err
	}
	// The approval may cover what others are waiting for. They judge their calls again.
	open, err := g.sessions(ctx, store.Filter{Project: session.GetProject(), Open: true})
	for _, other := range open {
		if err == nil && len(other.GetAsks()) > 0 {
			err = g.wake(ctx, other.GetId())
		}
	}
	return &coveyv1.AnswerAskResponse{}, err
}

func lasting(verdict coveyv1.Verdict) bool {
	return verdict == coveyv1.Verdict_VERDICT_SESSION || verdict == coveyv1.Verdict_VERDICT_ALWAYS
}

func (g *Gateway) remember(ctx context.Context, session *coveyv1.Session, ask *coveyv1.Ask, verdict coveyv1.Verdict) error {
	root := session.GetRootId()
	if verdict == coveyv1.Verdict_VERDICT_ALWAYS {
		root = ""
	}
	for _, need := range ask.GetNeeds() {
		if !lasting(verdict) || need.GetAlways() == "" {
			continue
		}
		if err := g.Log.Approve(ctx, session.GetTenant(), session.GetProject(), root, need.GetPermission(), need.GetAlways()); err != nil {
			return err
		}
	}
	return nil
}

// ListApprovals implements the API.
func (g *Gateway) ListApprovals(ctx context.Context, req *coveyv1.ListApprovalsRequest) (*coveyv1.ListApprovalsResponse, error) {
	approvals, err := g.Log.TenantApprovals(ctx, tenant(ctx), req.GetProject())
	return &coveyv1.ListApprovalsResponse{Approvals: approvals}, err
}

// RevokeApproval implements the API.
func (g *Gateway) RevokeApproval(ctx context.Context, req *coveyv1.RevokeApprovalRequest) (*coveyv1.RevokeApprovalResponse, error) {
	return &coveyv1.RevokeApprovalResponse{}, g.Log.Revoke(ctx, tenant(ctx), req.GetId())
}
