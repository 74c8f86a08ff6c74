package runner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/gate"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workflows"
)

// finish closes the turn. When Ended is in the log, none of the turn's processes or subagents is left.
func (s *step) finish(ctx context.Context) error {
	// If this is a second try, the turn may be a new one that has its work or its check still to do.
	if s.due() == workflows.Finish {
		if err := s.end(ctx); err != nil {
			return err
		}
	}
	if !s.isRoot() {
		return s.wakeParent(ctx)
	}
	if s.job != nil && s.job.Config.Webhook.URL != "" && !s.state().Turn.Open {
		s.aside(workflows.Announce, s.state().Turn.EndedSeq)
	}
	return nil
}

// wakeParent tells the parent that this child has ended, unless the parent must first merge an
// earlier sibling: it looks at this one after that.
func (s *step) wakeParent(ctx context.Context) error {
	parent, err := s.Log.State(ctx, s.session().GetParentId())
	if err != nil {
		return err
	}
	// Merges go in the order of the calls, which an ask can make differ from that of the starts.
	first := slices.IndexFunc(parent.Calls, func(c transcript.Call) bool { return c.ChildID != "" && c.Result == nil })
	own := slices.IndexFunc(parent.Calls, func(c transcript.Call) bool { return c.ChildID == s.session().GetId() && c.Result == nil })
	if own > first && parent.Turn.Stop == nil && parent.Batch == nil && len(parent.Background) == 0 {
		return nil
	}
	return s.Wake(ctx, s.session().GetParentId())
}

func (s *step) end(ctx context.Context) (err error) {
	turn, began := s.state().Turn, s.session().GetTurnSeq()
	ended := &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED, Answer: turn.Answer}
	if turn.Stop != nil {
		ended = &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_CANCELLED, Error: turn.Stop.GetError()}
		if ended.GetError() != "" {
			ended.Outcome = coveyv1.Outcome_OUTCOME_FAILED
		}
		err = s.windDown(ctx)
	} else if ended.GetAnswer() == "" && !s.isRoot() && s.job != nil {
		ended.Answer, err = s.writeReport(ctx)
	}
	if err == nil {
		err = s.release(ctx)
	}
	if err == nil && !s.isRoot() {
		err = s.dropHolds(ctx)
	}
	if err == nil && !s.isRoot() {
		err = s.freeSlot(ctx)
	}
	if err == nil && s.isRoot() {
		err = s.archive(ctx, ended.GetAnswer())
	}
	if err != nil {
		return err
	}
	s.turn.Cancelled = false
	return s.appendIf(ctx, func(state *transcript.State) bool {
		now := state.Turn
		return now.Open && state.Session.GetTurnSeq() == began && (turn.Stop != nil || (now.Stop == nil && now.Answered && now.Compaction == nil && !state.Unread()))
	}, ended)
}

func (s *step) release(ctx context.Context) error {
	_, err := s.Host.Release(ctx, &hostv1.ReleaseRequest{SandboxId: s.session().GetId()})
	_, err = hostRefusal(ctx, err)
	return err
}

// windDown stops a turn's processes and subagents, and gives every call a result.
func (s *step) windDown(ctx context.Context) error {
	if err := s.release(ctx); err != nil {
		return err
	}
	if err := s.cancelChildren(ctx); err != nil {
		return err
	}
	if s.job == nil {
		bare, err := job.Bare(s.session())
		if err != nil {
			return err
		}
		s.job = bare
		defer func() { s.job = nil }()
	}
	a, err := s.agent()
	if err != nil {
		a = s.job.Agents[agent.Build]
	}
	sandbox := s.sandbox(a)
	if err := s.abandonBatch(ctx, sandbox); err != nil {
		return err
	}
	calls := s.state().Calls
	for _, call := range calls {
		if call.Result != nil || call.ChildID != "" {
			continue
		}
		if call.GetTool() == MapTool { // its targets_command has a sandbox of its own
			if err := s.discard(ctx, sessionid.Of(call.GetId())); err != nil {
				return err
			}
		}
		if spec, _ := tools.Lookup(call.GetTool()); call.Started == 0 {
			err = s.refuse(ctx, call.ToolCall, "Not run: the job was stopped.")
		} else {
			request := s.runRequest(sandbox, spec.Effect, call.ToolCall, &gate.Decision{})
			request.Again, request.SettleOnly = true, true
			err = s.runInSandbox(ctx, call.ToolCall, request)
		}
		if err != nil {
			return err
		}
	}
	// Subagents that had finished are merged as usual: one's merge may be half done.
	if err := s.collectTasks(ctx, sandbox, calls); err != nil {
		return err
	}
	return s.collectBackground(ctx, sandbox)
}

// cancelChildren follows the log's tree, and returns errWaiting until every child has ended.
func (s *step) cancelChildren(ctx context.Context) error {
	children, err := s.Log.OpenChildren(ctx, s.session().GetId())
	if err != nil || len(children) == 0 {
		return err
	}
	// Each child's end wakes this workflow, so only the first look needs to go through them all.
	if !s.turn.Cancelled {
		err = each(children, func(_ int, id string) error {
			if _, err := s.Log.Update(ctx, id, 0, transcript.Cancel); err != nil {
				return err
			}
			return s.Wake(ctx, id)
		})
		s.turn.Cancelled = err == nil
	}
	return cmp.Or(err, errWaiting)
}

// writeReport has the summary agent speak for a subagent that ended without a word.
func (s *step) writeReport(ctx context.Context) (string, error) {
	if s.info.IsLocalActivity {
		return "", errSlow
	}
	reporter, conversation := s.job.Agents[agent.Summary], s.state().Context
	model, err := s.model(ctx, cmp.Or(reporter.Model, s.session().GetModel()))
	if err == nil {
		var report string
		if report, err = s.summarise(ctx, model, reporter, conversation.Digest(math.MaxInt64)); err == nil {
			return report, nil
		}
	}
	if refusalOf(err) != nil || errors.As(err, &failure{}) {
		return "(The subagent wrote no report.)", nil
	}
	return "", err
}
