package runner

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

const verdictBytes = 600

// chooseBest has the judge pick among the tries that passed, and puts its choice in the merge queue.
func (s *step) chooseBest(ctx context.Context, parent *hostv1.Sandbox, passed []transcript.Target) error {
	if len(passed) == 1 {
		return s.enter(ctx, passed[0], stageMerge, "The only try that passed.")
	} else if s.info.IsLocalActivity {
		return errSlow
	}
	batch, judge := s.state().Batch, s.job.Agents[agent.Judge]
	model, err := s.model(ctx, cmp.Or(batch.GetJudgeModel(), judge.Model, s.session().GetModel()))
	if err != nil {
		return err
	}
	room := cmp.Or(s.usable(model), unknownWindowTokens) * transcript.BytesPerToken * 3 / 4 / (len(passed) + 1)
	var b strings.Builder
	fmt.Fprintf(&b, "<task>\n%s\n</task>\n", transcript.Clip(batch.GetPrompt(), room))
	for i, t := range passed {
		var patch []byte
		stream, err := s.Host.Diff(ctx, &hostv1.DiffRequest{Project: parent.GetProject(), RootId: s.session().GetRootId(), ViewId: t.ChildID})
		err = receive(stream, err, func(piece *hostv1.DiffResponse) {
			if len(patch) <= room {
				patch = append(patch, piece.GetPatch()...)
			}
		})
		reason, err := hostRefusal(ctx, err)
		if err != nil {
			return err
		}
		diff := cmp.Or(reason, strings.ToValidUTF8(transcript.Clip(string(patch), room), "\uFFFD"), "(no change)")
		fmt.Fprintf(&b, "\n<candidate number=\"%d\">\n%s\n</candidate>\n", i+1, diff)
	}
	verdict, err := s.consultWithinBudget(ctx, model, judge, b.String())
	if refusal := refusalOf(err); refusal != nil && refusal.Failure != provider.Overflow {
		return cmp.Or(s.handleRefusal(ctx, err), errMoved)
	} else if refusal != nil {
		return failure{fmt.Errorf("the tries are too large to judge: %w", err)}
	} else if err != nil {
		return err
	}
	named := regexp.MustCompile(`(?i)winner\W*(?:candidate\W*)?(\d+)`).FindAllStringSubmatch(verdict, -1)
	if len(named) > 0 {
		if n, _ := strconv.Atoi(named[len(named)-1][1]); n >= 1 && n <= len(passed) {
			return s.enter(ctx, passed[n-1], stageMerge, "The judge's choice: "+transcript.Line(verdict, verdictBytes))
		}
	}
	return s.enter(ctx, passed[0], stageMerge, "The first try that passed, since the judge named none.")
}
