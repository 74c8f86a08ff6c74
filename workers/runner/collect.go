package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	reportBytes = 50 << 10
	listedPaths = 50
)

// collectTasks merges the subagents of these calls in order, and returns errWaiting at the first
// that is still running.
func (s *step) collectTasks(ctx context.Context, parent *hostv1.Sandbox, calls []transcript.Call) error {
	for _, earlier := range calls {
		if earlier.GetTool() != taskTool || earlier.Result != nil {
			continue
		}
		call := s.state().Pending(earlier.GetId())
		if call == nil || call.ChildID == "" {
			continue
		}
		result := transcript.Result(call.ToolCall, fmt.Sprintf(
			"<task id=%q state=\"running\">Started in the background. Its report will come as a message: do not poll for it.</task>", call.ChildID), false)
		if !slices.ContainsFunc(s.state().Background, func(t transcript.Task) bool { return t.CallID == call.GetId() }) {
			var err error
			if result, err = s.collect(ctx, parent, call.ToolCall, call.ChildID); err != nil {
				return err
			} else if result == nil {
				return errWaiting
			}
		}
		if err := s.record(ctx, result); err != nil {
			return err
		}
	}
	return nil
}

// collectBackground merges the background tasks that have ended, and puts their reports in the inbox.
func (s *step) collectBackground(ctx context.Context, parent *hostv1.Sandbox) error {
	for _, task := range s.state().Background {
		result, err := s.collect(ctx, parent, &coveyv1.ToolCall{Id: task.CallID, Tool: taskTool}, task.ChildID)
		if err == nil && result != nil {
			unreported := func(state *transcript.State) bool { return slices.Contains(state.Background, task) }
			err = s.appendIf(ctx, unreported, &coveyv1.TaskReported{ChildId: task.ChildID, Result: result})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// collect merges a subagent's work if it finished, and reports on it. It returns nil while the
// subagent runs.
func (s *step) collect(ctx context.Context, parent *hostv1.Sandbox, call *coveyv1.ToolCall, id string) (*coveyv1.ToolResult, error) {
	child, err := s.Log.State(ctx, id)
	if err != nil || child.Turn.Open {
		return nil, err
	}
	ended, wrote := child.Turn.Ended, !child.Assignment.GetReadOnly()
	merged, state, note := &hostv1.MergeResponse{}, "completed", ""
	switch {
	case ended.GetOutcome() == coveyv1.Outcome_OUTCOME_CANCELLED:
		state, note = "cancelled", "The user cancelled this task."
	case ended.GetOutcome() == coveyv1.Outcome_OUTCOME_FAILED:
		state, note = "failed", "The task failed: "+ended.GetError()
	case wrote:
		merged, err = s.Host.Merge(ctx, &hostv1.MergeRequest{Id: call.GetId(), Parent: parent, ViewId: id})
		if reason, err := hostRefusal(ctx, err); err != nil {
			return nil, err
		} else if reason != "" {
			state, note = "unmerged", "The task finished, but its merge failed: "+reason
		} else if len(merged.GetConflicts()) > 0 {
			state, note = "conflict", fmt.Sprintf("Its changes conflict with the files as they are now:\n%s\nIts whole change:\n%s",
				list(merged.GetConflicts()), merged.GetDiff())
		} else {
			note = describeMerge(merged)
		}
	}
	if state != "completed" && wrote {
		s.discardIfUnchanged(ctx, id)
		note += "\nNone of its changes were applied, and all are kept. To have it go on, on the files as they are now, call task with this task_id."
	}
	result := transcript.Result(call, fmt.Sprintf("<task id=%q state=%q>\n<task_result>\n%s\n</task_result>\n%s</task>",
		id, state, transcript.Clip(ended.GetAnswer(), reportBytes), strings.TrimLeft(note+"\n", "\n")), state != "completed")
	result.Changes, result.UnsavedPaths, result.Diff = merged.GetChanges(), merged.GetUnsavedPaths(), merged.GetDiff()
	return result, nil
}

// discardIfUnchanged frees the view of a subagent that has ended unmerged, if it holds no work. Pruning
// cannot, as the host does not know that it has ended. On any failure the view goes with its session.
func (s *step) discardIfUnchanged(ctx context.Context, id string) {
	if child, err := s.Log.State(ctx, id); err == nil && child.Session.GetChangedFiles() > 0 {
		return
	}
	// The log does not count an earlier turn's work, or files too large for snapshots.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes, err := s.Host.Changes(ctx, &hostv1.ChangesRequest{Project: s.session().GetProject(), RootId: s.session().GetRootId(), ViewId: id})
	if err != nil {
		return
	} else if _, err := changes.Recv(); errors.Is(err, io.EOF) {
		_ = s.discard(ctx, id)
	}
}

func describeMerge(merged *hostv1.MergeResponse) string {
	paths := slices.Clone(merged.GetUnsavedPaths())
	for _, change := range merged.GetChanges() {
		paths = append(paths, string(change.GetPath()))
	}
	slices.Sort(paths)
	summary := ""
	if len(paths) > 0 {
		summary = "Its changes to these files are merged:\n" + list(slices.Compact(paths))
	}
	return strings.Join(append([]string{cmp.Or(summary, "It changed no files.")}, merged.GetNotes()...), "\n")
}

func list(items []string) string {
	if len(items) > listedPaths {
		items = append(items[:listedPaths:listedPaths], fmt.Sprintf("and %d more", len(items)-listedPaths))
	}
	return "- " + strings.Join(items, "\n- ")
}
