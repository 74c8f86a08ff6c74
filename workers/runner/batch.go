package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config/target"
	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	defaultAttempts    = 3
	defaultMaxFailures = 10
	// maxInHand keeps one turn of a batch within what its workflow can start at once.
	maxInHand = 1000

	stageWork    = coveyv1.TargetStage_TARGET_STAGE_WORK
	stageRecheck = coveyv1.TargetStage_TARGET_STAGE_RECHECK
	stageRedo    = coveyv1.TargetStage_TARGET_STAGE_REDO
	stageMerge   = coveyv1.TargetStage_TARGET_STAGE_MERGE
)

// driveBatch takes a batch as far as it can go without waiting. Each stage is in the log before it
// has any effect, and what it calls for is done again until that is seen to have happened.
func (s *step) driveBatch(ctx context.Context, parent *hostv1.Sandbox, call *coveyv1.ToolCall) error {
	for {
		before := s.session().GetLastSeq()
		if err := s.startTargets(ctx); err != nil {
			return err
		}
		ended, err := s.launchTargets(ctx, parent)
		// A stage entered now would count as spawned before it had its prompt, and a retry would not start it.
		if err == nil && len(s.turn.Spawn) == 0 {
			err = s.settleTargets(ctx, parent, ended)
		}
		switch batch := s.state().Batch; {
		case err != nil:
			return err
		case len(s.turn.Spawn) > 0:
			return errMoved // the workflow starts them, and comes back
		case len(batch.Running) == 0 && s.unstarted() == 0:
			return s.record(ctx, transcript.Result(call, summariseBatch(batch), batch.Failed > 0 && (!batch.GetBest() || batch.Passed == 0)))
		case s.session().GetLastSeq() == before:
			return errWaiting
		}
	}
}

// unstarted counts the targets that may still be started.
func (s *step) unstarted() int {
	batch := s.state().Batch
	if !batch.GetBest() && batch.Failed >= cmp.Or(int(batch.GetMaxFailures()), defaultMaxFailures) {
		return 0
	}
	return batch.Size() - batch.Next
}

// advance journals targets' next stages or ends, unless another attempt has got there first.
func (s *step) advance(ctx context.Context, payloads ...proto.Message) error {
	known := s.state().Batch
	return s.appendIf(ctx, func(now *transcript.State) bool {
		return now.Batch != nil && now.Batch.Next == known.Next && slices.Equal(now.Batch.Running, known.Running)
	}, payloads...)
}

func (s *step) startTargets(ctx context.Context) error {
	batch := s.state().Batch
	room := min(cmp.Or(int(batch.GetJobs()), s.job.Config.MaxSubagents), maxInHand) - len(batch.Running)
	if batch.GetBest() {
		room = batch.Size()
	}
	var intents []proto.Message
	for i := range min(room, s.unstarted(), spawnBatch) {
		index := batch.Next + i
		intents = append(intents, &coveyv1.TargetStarted{Index: int32(index), Stage: stageWork, ChildId: sessionid.Of(fmt.Sprint(batch.CallID, " ", index))})
	}
	if len(intents) == 0 {
		return nil
	}
	return s.advance(ctx, intents...)
}

func stageID(batch *transcript.Batch, t transcript.Target) string {
	return fmt.Sprintf("%s_%d", batch.CallID, t.Started)
}

// launchTargets gives a view and a prompt to each target whose stage calls for them, and returns how
// the subagents that have ended did, by target.
func (s *step) launchTargets(ctx context.Context, parent *hostv1.Sandbox) (map[int]*coveyv1.Ended, error) {
	batch := s.state().Batch
	open, err := s.Log.OpenChildren(ctx, s.session().GetId())
	if err != nil {
		return nil, err
	}
	ended := map[int]*coveyv1.Ended{}
	var fresh []*assignment
	for _, t := range batch.Running {
		if t.Stage == stageMerge || slices.Contains(open, t.ChildID) {
			continue
		}
		child, err := s.Log.State(ctx, t.ChildID)
		if err != nil && !errors.Is(err, transcript.ErrUnknownSession) {
			return nil, err
		} else if err == nil && child.Assignment.GetTaskCallId() == stageID(batch, t) {
			if !child.Turn.Open {
				ended[t.Index] = child.Turn.Ended
			}
			continue
		}
		a, err := s.assignTarget(batch, t)
		if err != nil {
			return nil, err
		} else if t.Stage != stageRecheck {
			fresh = append(fresh, a)
			continue
		}
		// Alone, since only the first move of a view tells of its conflicts.
		if err := s.forkTargets(ctx, parent, a); err != nil {
			return nil, err
		} else if a.prompt.GetText() != "" {
			return ended, s.redo(ctx, t)
		} else if err := s.promptTargets(ctx, a); err != nil {
			return nil, err
		}
	}
	if err := s.forkTargets(ctx, parent, fresh...); err != nil {
		return nil, err
	}
	return ended, s.promptTargets(ctx, fresh...)
}

func (s *step) assignTarget(batch *transcript.Batch, t transcript.Target) (*assignment, error) {
	subagent, err := s.job.Agents.Subagent(cmp.Or(batch.GetAgent(), agent.General))
	if err == nil && subagent.ReadOnly {
		err = fmt.Errorf("the %s agent cannot change files", subagent.Name)
	}
	if err != nil {
		return nil, failure{err}
	}
	name := batch.GetTargets()[t.Index]
	a := &assignment{call: &coveyv1.ToolCall{Id: stageID(batch, t)}, child: t.ChildID, args: taskArgs{Description: name}}
	a.prompt = s.promptFor(subagent, a)
	a.prompt.Check, a.prompt.CheckAttempts = target.Check(batch.Batch, name), cmp.Or(batch.GetAttempts(), defaultAttempts)
	if a.prompt.CheckOnly = t.Stage == stageRecheck; !a.prompt.GetCheckOnly() {
		a.prompt.Text = target.Prompt(batch.Batch, name)
	}
	if batch.GetBest() {
		a.args.Description, a.prompt.Model = fmt.Sprint("try ", t.Index+1), cmp.Or(name, a.prompt.GetModel())
	}
	return a, nil
}

func (s *step) forkTargets(ctx context.Context, parent *hostv1.Sandbox, assignments ...*assignment) error {
	reason, err := hostRefusal(ctx, s.fork(ctx, parent, assignments))
	if reason != "" {
		return failure{errors.New("a subagent could not be given a copy of the project: " + reason)}
	}
	return err
}

func (s *step) promptTargets(ctx context.Context, assignments ...*assignment) error {
	return each(assignments, func(_ int, a *assignment) error {
		s.mu.Lock()
		s.turn.Spawn = append(s.turn.Spawn, a.child)
		s.mu.Unlock()
		return s.promptChild(context.WithoutCancel(ctx), a)
	})
}

// abandonBatch gives the batch of a turn that is stopping its end. A merge that has begun is finished.
func (s *step) abandonBatch(ctx context.Context, parent *hostv1.Sandbox) error {
	if s.state().Batch == nil {
		return nil
	}
	if head, held := s.state().Batch.Head(); held && head.Stage == stageMerge {
		if err := s.mergeTarget(ctx, parent, head); err != nil {
			return err
		}
	}
	for _, t := range s.state().Batch.Running {
		if err := s.endTarget(ctx, t, coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED, "stopped before it was merged"); err != nil {
			return err
		}
	}
	batch := s.state().Batch
	return s.refuse(ctx, s.state().Pending(batch.CallID).ToolCall, "The job was stopped. "+summariseBatch(batch))
}

func summariseBatch(batch *transcript.Batch) string {
	total := len(batch.GetTargets())
	summary := fmt.Sprintf("Of %d, %d passed, %d failed and %d were not started.", total, batch.Passed, batch.Failed, total-batch.Next)
	if batch.Failed > 0 {
		summary += " Failed work was not merged, and is kept:\n- " + strings.Join(batch.Failures, "\n- ")
	}
	return summary
}
