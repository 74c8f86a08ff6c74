package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/job"
)

// Resume implements the API.
func (g *Gateway) Resume(ctx context.Context, req *coveyv1.ResumeRequest) (*coveyv1.ResumeResponse, error) {
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	}
	if err := g.settle(ctx, j.Config.Project, rewind{}); err != nil {
		return nil, err
	}
	session, err := g.Log.Session(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	root, changed := session.GetRootId(), false
	if session.GetId() == root && session.GetEnded() != nil { // Nothing is left to do, so its log need not be read.
		return &coveyv1.ResumeResponse{Session: session}, nil
	}
	_, err = g.Log.Update(ctx, root, 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if !state.Turn.Open {
			return nil, nil
		}
		events := transcript.Events(policyChange(state, req.GetPolicy())...)
		changed = len(events) > 0
		if req.GetBudgets() != nil {
			events = append(events, transcript.Events(req.GetBudgets())...)
		}
		return events, nil
	})
	if err == nil {
		err = g.supply(ctx, root, j)
	}
	if err == nil {
		err = g.unparkJob(ctx, root, changed)
	}
	if err == nil {
		session, err = g.Log.Session(ctx, session.GetId())
	}
	return &coveyv1.ResumeResponse{Session: session}, err
}

// supply gives an open job a caller if it has lost its own, and sets it going.
func (g *Gateway) supply(ctx context.Context, root string, j *job.Job) error {
	if kept, err := g.Jobs.Get(ctx, root); err != nil || kept != nil || j == nil {
		return err
	}
	state, err := g.Log.State(ctx, root)
	if err != nil || !state.Turn.Open {
		return err
	}
	if err := g.adopt(ctx, root, state, j); err != nil {
		return err
	}
	if err := g.unpark(ctx, root); err != nil {
		return err
	}
	// A subagent that is still over the budget must park the root anew, or the job would wait unseen.
	return g.unparkJob(ctx, root, false)
}

// unparkJob sets going a job's parked agents and, if asked to, those that wait for an answer.
func (g *Gateway) unparkJob(ctx context.Context, root string, asking bool) error {
	open, err := g.sessions(ctx, store.Filter{Root: root, Open: true})
	// The root is first, since a subagent that parks again tells only a root that is not parked.
	slices.SortStableFunc(open, func(a, b *coveyv1.Session) int { return cmp.Compare(a.GetDepth(), b.GetDepth()) })
	for _, s := range open {
		if err == nil && (s.GetStatus() == coveyv1.Status_STATUS_PARKED || s.GetOverBudget() || (asking && len(s.GetAsks()) > 0)) {
			err = g.unpark(ctx, s.GetId())
		}
	}
	return err
}

func (g *Gateway) unpark(ctx context.Context, id string) error {
	_, err := g.Log.Update(ctx, id, 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if state.Turn.Parked == nil {
			return nil, nil
		}
		return transcript.Events(&coveyv1.Resumed{}), nil
	})
	if err != nil {
		return err
	}
	return g.wake(ctx, id)
}

// Cancel implements the API.
func (g *Gateway) Cancel(ctx context.Context, req *coveyv1.CancelRequest) (*coveyv1.CancelResponse, error) {
	state, err := g.Log.Update(ctx, req.GetSessionId(), 0, transcript.Cancel)
	if err != nil {
		return nil, err
	}
	if state.Turn.Open {
		err = g.wake(ctx, req.GetSessionId())
	}
	return &coveyv1.CancelResponse{Session: state.Session}, err
}

// Recover deals with the jobs that were open when the process began. Those that have a caller, or
// were stopping, go on; the others say what they wait for.
func (g *Gateway) Recover(ctx context.Context) (wake []string, err error) {
	roots, err := g.sessions(ctx, store.Filter{Roots: true, Open: true})
	if err != nil {
		return nil, err
	}
	const reason = "interrupted; `covey resume` supplies its environment and keys"
	for _, root := range roots {
		kept, err := g.Jobs.Get(ctx, root.GetId())
		if err != nil {
			return nil, err
		} else if kept == nil && root.GetActivity() == reason {
			continue
		}
		_, err = g.Log.Update(ctx, root.GetId(), 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
			if state.Turn.Stop != nil || kept != nil {
				wake = append(wake, root.GetId())
			} else if state.Turn.Parked.GetReason() != reason {
				return transcript.Events(&coveyv1.Parked{Reason: reason}), nil
			}
			return nil, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return wake, nil
}
