package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config/target"
	"github.com/covey-dev/covey/internal/tally"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/runner"
)

// StartBatch implements the API.
func (g *Gateway) StartBatch(ctx context.Context, req *coveyv1.StartBatchRequest) (*coveyv1.StartBatchResponse, error) {
	batch := req.GetBatch()
	if err := target.Validate(batch); err != nil {
		return nil, invalid("%v", err)
	}
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	}
	verb, models := "map", []string{batch.GetJudgeModel()}
	if batch.GetBest() {
		verb, models = "best", append(models, batch.GetTargets()...)
	}
	for _, id := range slices.DeleteFunc(models, func(id string) bool { return id == "" }) {
		if _, err := g.Models.Model(ctx, j.Config, j.Env, id); err != nil {
			return nil, invalid("%v", err)
		}
	}
	if batch.GetAgent() != "" {
		if _, err := j.Agents.Subagent(batch.GetAgent()); err != nil {
			return nil, invalid("%v", err)
		}
	}
	// The conversation gets the gist. The targets would fill a model's window.
	arguments, err := json.Marshal(map[string]string{"prompt": batch.GetPrompt(), "check": batch.GetCheck()})
	if err != nil {
		return nil, err
	}
	session, err := g.callDirectly(ctx, j, req.GetPrompt(), verb+": "+strings.TrimSpace(batch.GetPrompt()), runner.MapTool, string(arguments),
		func(callID string) []*coveyv1.Event {
			return transcript.Events(&coveyv1.BatchStarted{CallId: callID, Batch: batch})
		})
	return &coveyv1.StartBatchResponse{Session: session}, err
}

// GetBatch implements the API.
func (g *Gateway) GetBatch(ctx context.Context, req *coveyv1.GetBatchRequest) (*coveyv1.GetBatchResponse, error) {
	session, err := g.Log.Session(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	r := report{}
	if err := g.standing(ctx, session, 1, r.add); err != nil {
		return nil, err
	} else if r.GetBatch() == nil {
		return nil, notNow("%s has run no map and no best", session.GetId())
	}
	sessions, err := g.sessions(ctx, store.Filter{Root: session.GetRootId()})
	parents := map[string]string{}
	for _, s := range sessions {
		parents[s.GetId()] = s.GetParentId()
	}
	for _, s := range sessions {
		// An imported tree may hold a cycle, so the climb is bounded.
		for id, climbed := s.GetId(), 0; id != "" && climbed < len(sessions); id, climbed = parents[id], climbed+1 {
			if row := r.byChild[id]; row != nil {
				tally.Add(row.GetUsage(), s.GetUsage())
				if s.GetId() == row.GetChildId() && row.GetOutcome() != coveyv1.TargetOutcome_TARGET_OUTCOME_MERGED {
					row.ChangedFiles = int32(s.GetChangedFiles())
				}
				break
			}
		}
	}
	return r.GetBatchResponse, err
}

// report folds the latest batch of a log.
type report struct {
	*coveyv1.GetBatchResponse
	byChild map[string]*coveyv1.TargetReport
	began   map[int32]time.Time
}

func (r *report) row(index int32) *coveyv1.TargetReport {
	if index < 0 || int(index) >= len(r.GetTargets()) {
		return nil
	}
	return r.GetTargets()[index]
}

func (r *report) add(e *coveyv1.Event) {
	if batch := e.GetBatchStarted().GetBatch(); batch != nil {
		*r = report{&coveyv1.GetBatchResponse{Batch: batch}, map[string]*coveyv1.TargetReport{}, map[int32]time.Time{}}
		for _, name := range batch.GetTargets() {
			r.Targets = append(r.Targets, &coveyv1.TargetReport{Target: name, Usage: &coveyv1.Usage{}})
		}
	}
	if started := e.GetTargetStarted(); started != nil && r.row(started.GetIndex()) != nil {
		row := r.row(started.GetIndex())
		row.Outcome, row.ChildId, r.byChild[started.GetChildId()] = coveyv1.TargetOutcome_TARGET_OUTCOME_RUNNING, started.GetChildId(), row
		if started.GetStage() == coveyv1.TargetStage_TARGET_STAGE_WORK {
			r.began[started.GetIndex()] = e.GetTime().AsTime()
		} else if started.GetStage() == coveyv1.TargetStage_TARGET_STAGE_REDO {
			row.Redos++
		}
	}
	if ended := e.GetTargetEnded(); ended != nil && r.row(ended.GetIndex()) != nil {
		row := r.row(ended.GetIndex())
		row.Outcome, row.Detail, row.Seq = ended.GetOutcome(), ended.GetDetail(), e.GetSeq()
		row.ChangedFiles = int32(len(ended.GetMerge().GetChanges()) + len(ended.GetMerge().GetUnsavedPaths()))
		row.Seconds = e.GetTime().AsTime().Sub(r.began[ended.GetIndex()]).Seconds()
	}
}
