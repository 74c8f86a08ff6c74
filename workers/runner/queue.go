package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// settleTargets ends the targets that have failed, and takes the head of the merge queue one stage on.
func (s *step) settleTargets(ctx context.Context, parent *hostv1.Sandbox, ended map[int]*coveyv1.Ended) error {
	var passed []transcript.Target
	for _, t := range s.state().Batch.Running {
		var err error
		switch end := ended[t.Index]; {
		case end == nil:
		case end.GetOutcome() != coveyv1.Outcome_OUTCOME_FINISHED:
			err = s.endTarget(ctx, t, coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED, cmp.Or(end.GetError(), "cancelled"))
		case s.state().Batch.GetKeep(), s.state().Batch.GetBest() && s.state().Batch.Passed > 0:
			err = s.endTarget(ctx, t, coveyv1.TargetOutcome_TARGET_OUTCOME_KEPT, "")
		default:
			passed = append(passed, t)
		}
		if err != nil {
			return err
		}
	}

	batch := s.state().Batch
	head, held := batch.Head()
	switch {
	case held && head.Stage == stageMerge:
		return s.mergeTarget(ctx, parent, head)
	case held && ended[head.Index] != nil:
		return s.enter(ctx, head, stageMerge, "")
	case held, len(passed) == 0, batch.GetBest() && len(passed) < len(batch.Running):
		return nil
	case batch.GetBest():
		return s.chooseBest(ctx, parent, passed)
	}
	// Work that passed on the state as it still is needs no second check, so it goes first.
	for _, t := range passed {
		if batch.GetCheck() == "" || batch.GetIndependent() || t.Merges == batch.Merges {
			return s.enter(ctx, t, stageMerge, "")
		}
	}
	return s.enter(ctx, passed[0], stageRecheck, "")
}

func (s *step) enter(ctx context.Context, t transcript.Target, stage coveyv1.TargetStage, reason string) error {
	return s.advance(ctx, &coveyv1.TargetStarted{Index: int32(t.Index), ChildId: t.ChildID, Stage: stage, Reason: reason})
}

func (s *step) endTarget(ctx context.Context, t transcript.Target, outcome coveyv1.TargetOutcome, detail string) error {
	if outcome == coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED {
		s.discardIfUnchanged(ctx, t.ChildID)
	}
	return s.advance(ctx, &coveyv1.TargetEnded{Index: int32(t.Index), Outcome: outcome, Detail: detail})
}

// redo starts a target afresh. It keeps the queue, so only the user's own edits can conflict again.
func (s *step) redo(ctx context.Context, t transcript.Target) error {
	batch := s.state().Batch
	if batch.GetBest() || s.state().Turn.Stop != nil || t.Redos >= cmp.Or(int(batch.GetAttempts()), defaultAttempts) {
		return s.endTarget(ctx, t, coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED, "its changes conflict with the files as they are now")
	}
	t.ChildID = sessionid.Of(stageID(batch, t))
	return s.enter(ctx, t, stageRedo, "")
}

func (s *step) mergeTarget(ctx context.Context, parent *hostv1.Sandbox, t transcript.Target) error {
	batch := s.state().Batch
	merged, err := s.Host.Merge(ctx, &hostv1.MergeRequest{Id: stageID(batch, t), Parent: parent, ViewId: t.ChildID})
	if reason, err := hostRefusal(ctx, err); err != nil {
		return err
	} else if reason != "" {
		return s.endTarget(ctx, t, coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED, "its merge failed: "+reason)
	} else if len(merged.GetConflicts()) > 0 {
		return s.redo(ctx, t)
	}
	err = s.advance(ctx, &coveyv1.TargetEnded{
		Index: int32(t.Index), Outcome: coveyv1.TargetOutcome_TARGET_OUTCOME_MERGED,
		Detail: strings.TrimSpace(fmt.Sprint(t.Reason, " ", strings.Join(merged.GetNotes(), " "))),
		Merge:  &coveyv1.ToolResult{Changes: merged.GetChanges(), UnsavedPaths: merged.GetUnsavedPaths()},
	})
	if err != nil {
		return err
	}
	return s.discard(context.WithoutCancel(ctx), t.ChildID)
}

// discard frees the disk of an agent whose work is merged or who had none.
func (s *step) discard(ctx context.Context, id string) error {
	_, err := s.Host.Discard(ctx, &hostv1.DiscardRequest{Project: s.session().GetProject(), RootId: s.session().GetRootId(), Ids: []string{id}})
	_, err = hostRefusal(ctx, err)
	return err
}
