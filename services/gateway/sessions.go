package gateway

import (
	"context"

	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
)

// GetSession implements the API.
func (g *Gateway) GetSession(ctx context.Context, req *coveyv1.GetSessionRequest) (*coveyv1.GetSessionResponse, error) {
	session, err := g.Log.Session(ctx, req.GetSessionId())
	return &coveyv1.GetSessionResponse{Session: session}, err
}

// ListSessions implements the API.
func (g *Gateway) ListSessions(ctx context.Context, req *coveyv1.ListSessionsRequest) (*coveyv1.ListSessionsResponse, error) {
	sessions, err := g.sessions(ctx, store.Filter{
		Project: req.GetProject(), Root: req.GetRootId(), Roots: req.GetRootId() == "", Title: req.GetQuery(), Open: req.GetOpen(),
		Limit: bounded(req.GetLimit(), 100, 10_000), Skip: max(0, int(req.GetOffset())),
	})
	return &coveyv1.ListSessionsResponse{Sessions: sessions}, err
}

// RenameSession implements the API.
func (g *Gateway) RenameSession(ctx context.Context, req *coveyv1.RenameSessionRequest) (*coveyv1.RenameSessionResponse, error) {
	title := transcript.Line(req.GetTitle(), titleBytes)
	if title == "" {
		return nil, invalid("the title is empty")
	}
	state, err := g.Log.Update(ctx, req.GetSessionId(), 0, func(*transcript.State) ([]*coveyv1.Event, error) {
		return transcript.Events(&coveyv1.Titled{Title: title}), nil
	})
	if err != nil {
		return nil, err
	}
	return &coveyv1.RenameSessionResponse{Session: state.Session}, nil
}

// DeleteSession implements the API.
func (g *Gateway) DeleteSession(ctx context.Context, req *coveyv1.DeleteSessionRequest) (*coveyv1.DeleteSessionResponse, error) {
	if err := g.settleFor(ctx, req.GetSessionId(), rewind{}); err != nil {
		return nil, err
	}
	state, err := g.Log.State(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	if err := idleRoot(state, "delete"); err != nil {
		return nil, err
	}
	sessions, err := g.sessions(ctx, store.Filter{Root: req.GetSessionId()})
	if err != nil {
		return nil, err
	}
	discard := &hostv1.DiscardRequest{Project: state.Session.GetProject(), RootId: req.GetSessionId()}
	for _, session := range sessions {
		discard.Ids = append(discard.Ids, session.GetId())
	}
	if _, err := g.Host.Discard(ctx, discard); err != nil {
		return nil, err
	}
	return &coveyv1.DeleteSessionResponse{}, g.Log.Delete(ctx, req.GetSessionId(), discard.GetIds())
}
