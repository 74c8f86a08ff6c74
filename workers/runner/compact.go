package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	keptOutputTokens    = 40_000
	reservedTokens      = 20_000
	minRecentTokens     = 2_000
	maxRecentTokens     = 15_000
	unknownWindowTokens = 100_000
	// maxFruitless is how many compactions may follow one that did not help.
	maxFruitless = 1
	// digestHalvings is how often a transcript that the provider finds too long is cut and sent again.
	digestHalvings = 5
)

// usable is the most that a request to the model may hold, in tokens, or 0 if that is unknown.
func (s *step) usable(model *provider.Model) int {
	if model.InputLimit > 0 {
		return max(model.InputLimit-cmp.Or(s.job.Config.Compaction.Reserved, min(reservedTokens, model.OutputLimit)), model.InputLimit/2)
	}
	return max(model.ContextLimit-cmp.Or(s.job.Config.Compaction.Reserved, model.OutputLimit), model.ContextLimit/2)
}

// fixedTokens estimates all of a request but its messages.
func fixedTokens(request provider.Request) int {
	size := len(request.System)
	for _, tool := range request.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return size / transcript.BytesPerToken
}

// makeRoom sees that the next request fits. It prunes if that is enough; otherwise it asks for a
// compaction and returns errMoved.
func (s *step) makeRoom(ctx context.Context, model *provider.Model, request provider.Request) error {
	conversation, usable, settings := s.state().Context, s.usable(model), s.job.Config.Compaction
	estimate := conversation.Estimate(fixedTokens(request))
	if usable == 0 || estimate <= usable {
		return nil
	}
	// A prune costs the provider's cache, so it must free enough to last a while.
	if before, freed := conversation.PlanPrune(keptOutputTokens); settings.Prune && estimate-freed <= usable*3/4 {
		return s.append(ctx, &coveyv1.Pruned{BeforeSeq: before})
	}
	if !settings.Auto {
		return nil
	}
	return cmp.Or(s.append(ctx, &coveyv1.CompactionRequested{}), errMoved)
}

// compact replaces all but the latest steps by a summary.
func (s *step) compact(ctx context.Context) error {
	state := s.state()
	if state.Turn.Compaction == nil || state.Turn.Stop != nil {
		return errMoved
	}
	summariser, conversation := s.job.Agents[agent.Compaction], state.Context
	own, err := s.model(ctx, state.Session.GetModel())
	if err != nil {
		return err
	}
	model, err := s.model(ctx, cmp.Or(summariser.Model, own.ID))
	if err != nil {
		return err
	}

	usable := cmp.Or(s.usable(own), unknownWindowTokens)
	fruitless := !state.Turn.Answered && conversation.Compactions > 0 &&
		(conversation.AfterCompaction < 0 || (s.usable(own) > 0 && conversation.AfterCompaction > usable))
	if len(conversation.Messages) == 0 {
		return failure{errors.New("there is nothing to compact")}
	} else if fruitless && conversation.Fruitless >= maxFruitless {
		return failure{fmt.Errorf("the conversation does not fit the context window of %s, even after compaction; "+
			"shorten the prompt or the instructions, or use a model with a larger window", own.ID)}
	}
	keep := cmp.Or(s.job.Config.Compaction.PreserveRecentTokens, min(max(usable/4, minRecentTokens), maxRecentTokens))
	if fruitless {
		keep = 0
	}
	before := conversation.PlanCompaction(min(keep, usable/2, conversation.Estimate(0)/2))

	if summariser, err = s.briefSummariser(ctx, summariser); err != nil {
		return err
	}
	summary, err := s.summarise(ctx, model, summariser, conversation.Digest(before))
	if refusal := refusalOf(err); refusal != nil && refusal.Failure == provider.Overflow {
		return failure{fmt.Errorf("the conversation could not be summarised: %w", err)}
	} else if err != nil {
		return s.handleRefusal(ctx, err)
	}
	return s.appendIf(ctx, func(state *transcript.State) bool { return state.Turn.Compaction != nil },
		&coveyv1.Compacted{Summary: summary, BeforeSeq: before, Fruitless: fruitless})
}

// summarise has an agent read a transcript, less its middle if the whole does not fit.
func (s *step) summarise(ctx context.Context, model *provider.Model, a *agent.Agent, digest string) (string, error) {
	room := cmp.Or(s.usable(model), unknownWindowTokens)*transcript.BytesPerToken*9/10 - len(a.Prompt)
	for halvings := 0; ; halvings++ {
		room = max(min(room, len(digest)), 1000)
		summary, err := s.consultWithinBudget(ctx, model, a, "<transcript>\n"+transcript.Clip(digest, room)+"</transcript>")
		if err == nil && summary == "" {
			err = &provider.Error{Failure: provider.Retry, Message: model.ID + " wrote an empty summary"}
		}
		if refusal := refusalOf(err); refusal == nil || refusal.Failure != provider.Overflow || halvings == digestHalvings {
			return summary, err
		}
		room /= 2
	}
}
