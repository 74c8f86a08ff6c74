package gateway

import (
	"context"
	"fmt"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/job"
)

// tenant is that of the request's sender, and "" on a laptop. Package access has checked the sessions
// that a request names. Those that it lists or creates go through this file.
func tenant(ctx context.Context) string { return auth.From(ctx).Tenant }

func (g *Gateway) sessions(ctx context.Context, filter store.Filter) ([]*coveyv1.Session, error) {
	filter.Tenant = tenant(ctx)
	return g.Log.Sessions(ctx, filter)
}

// updateOrCreate appends to the session that a request names, or else begins one in the job's folder.
func (g *Gateway) updateOrCreate(ctx context.Context, id string, req *coveyv1.PromptRequest, j *job.Job, title string, decide sessionlog.Decide) (*transcript.State, error) {
	if req.GetSessionId() != "" {
		return g.Log.Update(ctx, id, 0, decide)
	}
	created := &coveyv1.Created{Tenant: tenant(ctx), Project: j.Config.Project, Directory: j.Caller.GetDirectory(), Title: transcript.Line(title, titleBytes)}
	return g.Log.Create(ctx, id, created, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if state.Session.GetLastSeq() > 0 && state.Session.GetTenant() != created.GetTenant() {
			return nil, fmt.Errorf("%w: %s", transcript.ErrUnknownSession, id)
		}
		return decide(state)
	})
}
