package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workflows"
)

const lastStepReminder = "You have reached your limit of steps, and can call no more tools. " +
	"Say what is done, what is not, and what should come next."

// callModel delivers the inbox and takes one reply from the model.
func (s *step) callModel(ctx context.Context) error {
	recalled, err := s.recall(ctx)
	if err != nil {
		return err
	}
	err = s.update(ctx, func(state *transcript.State) ([]*coveyv1.Event, error) {
		due := state.Due()
		if state.Turn.Stop != nil || len(state.Calls) > 0 || (state.Turn.Answered && len(due) == 0) {
			return nil, errMoved
		} else if len(due) == 0 {
			return nil, nil
		}
		return transcript.Events(append(recalled, &coveyv1.Delivered{Seqs: due})...), nil
	})
	if err != nil {
		return err
	}
	a, err := s.agent()
	if err != nil {
		return err
	}
	model, err := s.model(ctx, s.session().GetModel())
	if err != nil {
		return err
	}
	defer s.warmUp(ctx, a)()
	err = s.stream(ctx, a, model)
	for _, id := range s.job.Config.FallbackModels {
		if !s.warrantsFallback(err) {
			break
		}
		// Whatever goes wrong with a fallback, the first model's error says how long to wait.
		if fallback, unusable := s.model(ctx, id); unusable == nil && id != model.ID && s.stream(ctx, a, fallback) == nil {
			return s.notify(ctx, fmt.Sprintf("%s is unavailable, so %s is standing in.", model.ID, id))
		}
	}
	return s.handleRefusal(ctx, err)
}

func (s *step) model(ctx context.Context, id string) (*provider.Model, error) {
	model, err := s.Models.Model(ctx, s.job.Config, s.job.Env, id)
	if err != nil {
		return nil, failure{err}
	}
	return model, nil
}

func (s *step) stream(ctx context.Context, a *agent.Agent, model *provider.Model) error {
	request, err := s.request(ctx, a, model)
	if err != nil {
		return err
	}
	if err := s.makeRoom(ctx, model, request); err != nil {
		return err
	}
	request.Messages = s.state().Context.Messages // as pruned
	if err := s.transformMessages(ctx, &request); err != nil {
		return err
	}
	if a.Steps > 0 && s.state().Turn.Steps+1 >= a.Steps {
		request.ForbidCalls = true
		request.Messages = append(slices.Clip(request.Messages), transcript.UserMessage(lastStepReminder))
	}
	request.InputTokens, request.Wasted = s.state().Context.Estimate(fixedTokens(request)), s.bookWaste(ctx, model)
	release, err := s.reserve(ctx, model, request.InputTokens, 1)
	if err != nil {
		return err
	}
	defer release()
	before, started := s.state(), time.Now()
	reply, err := model.Stream(ctx, request, func(kind coveyv1.DeltaKind, text string) {
		s.Live.Emit(&coveyv1.Delta{SessionId: before.Session.GetId(), Kind: kind, Text: strings.ToValidUTF8(text, "\uFFFD")})
	})
	if err != nil {
		return err
	}
	payloads := []proto.Message{&coveyv1.Replied{
		Message: reply.Message, Usage: reply.Usage, Finish: reply.Finish,
		Started: timestamppb.New(started), ContextLimit: int64(model.ContextLimit),
	}}
	calls := s.identifyCalls(reply.Message, request.Tools)
	limit := fmt.Sprintf("the %s agent reached its limit of %d steps", a.Name, a.Steps)
	switch {
	case request.ForbidCalls && calls > 0:
		payloads = append(payloads, &coveyv1.CancelRequested{Error: "stopped: " + limit})
	case request.ForbidCalls:
		payloads = append(payloads, &coveyv1.Notice{Text: "The work may be unfinished: " + limit + "."})
	case calls == 0 && reply.Finish == "length":
		payloads = append(payloads, &coveyv1.Notice{Text: "The answer was cut off at the model's output limit."})
	case calls == 0 && reply.Finish == "content_filter":
		payloads = append(payloads, &coveyv1.CancelRequested{Error: "the provider's content filter stopped the reply"})
	}
	first := func(state *transcript.State) bool {
		return state.Turn.Open && state.Session.GetSteps() == before.Session.GetSteps()
	}
	if err := s.appendIf(ctx, first, payloads...); err != nil {
		return err
	}
	if len(reply.Warnings) > 0 {
		err = s.notify(ctx, strings.Join(reply.Warnings, "\n"))
	}
	if s.isRoot() && !before.Named && !before.Turn.Replied && before.Turn.Budgets.GetJob() == nil {
		s.aside(workflows.NameSession, before.Session.GetTurnSeq())
	}
	return err
}

// identifyCalls gives each call its own id, mends the letter case of its tool, and counts them.
func (s *step) identifyCalls(message *coveyv1.Message, offered []provider.Tool) (calls int) {
	for _, part := range message.GetParts() {
		call := part.GetCall()
		if call == nil {
			continue
		}
		calls++
		call.Id = fmt.Sprintf("%s_%d_%d", strings.TrimPrefix(s.session().GetId(), "ses_"), s.session().GetSteps()+1, calls)
		named := func(t provider.Tool) bool { return t.Name == call.GetTool() }
		if i := slices.IndexFunc(offered, func(t provider.Tool) bool { return strings.EqualFold(t.Name, call.GetTool()) }); i >= 0 && !slices.ContainsFunc(offered, named) {
			call.Tool = offered[i].Name
		}
	}
	return calls
}

// consult asks one of the agents without tools for a piece of text.
func consult(ctx context.Context, model *provider.Model, a *agent.Agent, text string, wasted func(*coveyv1.Usage)) (string, *coveyv1.Usage, error) {
	reply, err := model.Stream(ctx, provider.Request{
		System: a.Prompt, Messages: []*coveyv1.Message{transcript.UserMessage(text)},
		Variant: a.Variant, Temperature: a.Temperature, TopP: a.TopP, Options: a.Options,
		InputTokens: consultTokens(a, text), Wasted: wasted,
	}, func(coveyv1.DeltaKind, string) {})
	if err != nil {
		return "", nil, err
	}
	answer := transcript.Text(reply.Message)
	if _, after, thought := strings.Cut(answer, "</think>"); thought {
		answer = after
	}
	return strings.TrimSpace(answer), reply.Usage, nil
}

func consultTokens(a *agent.Agent, text string) int {
	return (len(a.Prompt) + len(text)) / transcript.BytesPerToken
}

func refusalOf(err error) *provider.Error {
	refusal, _ := errors.AsType[*provider.Error](err)
	return refusal
}
