package runner

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const loopWarning = "Not run: you have made these same calls three times, with the same results each time. " +
	"Repeating them will not help. Try another approach, or stop and say what blocks you."

// checkLoop holds back a reply that would take a doom loop round once more.
func (s *step) checkLoop(ctx context.Context) error {
	state := s.state()
	begun := slices.ContainsFunc(state.Calls, func(c transcript.Call) bool { return c.Started != 0 || c.Result != nil })
	if len(state.Calls) == 0 || begun {
		return nil
	}
	call := state.Calls[0].ToolCall
	if !state.Loop.Continues(call.GetTool(), call.GetArguments()+call.GetMalformedArguments()) {
		return nil
	}
	a, err := s.agent()
	if err != nil {
		return err
	}
	policy, err := s.askPolicy(ctx)
	if err != nil {
		return err
	}
	action := s.job.Policy(a, s.session()).Decide("doom_loop", call.GetTool()).Action
	looping := "the same results three times from " + transcript.Describe(call)
	warning := loopWarning
	switch {
	case action == config.Allow:
		return nil
	case action == config.Ask && policy.GetWait():
		answer, err := s.ask(ctx, call, &coveyv1.Ask{
			Kind: coveyv1.AskKind_ASK_KIND_DOOM_LOOP, Title: "Go on, after " + looping, Detail: call.GetArguments(),
		})
		if err != nil || answer.GetVerdict() != coveyv1.Verdict_VERDICT_REFUSE {
			return err
		}
		warning += " " + answer.GetReason()
	case state.Turn.LoopWarned:
		return failure{errors.New("stopped a doom loop: " + looping + ", in spite of a warning")}
	}
	payloads := []proto.Message{&coveyv1.LoopDetected{}}
	for _, c := range state.Calls {
		payloads = append(payloads, transcript.Result(c.ToolCall, warning, true))
	}
	return s.appendIf(ctx, func(state *transcript.State) bool { return state.Pending(call.GetId()) != nil }, payloads...)
}
