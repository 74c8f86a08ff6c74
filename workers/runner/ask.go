package runner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workflows"
)

// ask returns the answer to an ask, or puts the ask in the log and returns errWaiting. The reason
// of a refusal is written for the model.
func (s *step) ask(ctx context.Context, call *coveyv1.ToolCall, ask *coveyv1.Ask) (*coveyv1.Answer, error) {
	policy, err := s.askPolicy(ctx)
	if err != nil {
		return nil, err
	}
	if answer := s.answerTo(call, ask, policy); answer != nil {
		return answer, nil
	}
	if !policy.GetWait() {
		return refused("This needs the user's approval, and nobody is there to give it. Do not try it another way: " +
			"go on without it, and say in your answer what was not done."), s.notify(ctx, headlessNotice(ask))
	}

	asked := int64(0)
	err = s.update(ctx, func(state *transcript.State) ([]*coveyv1.Event, error) {
		asked = 0
		if state.Turn.Stop != nil || state.Pending(call.GetId()) == nil || state.Answers[ask.GetId()] != nil {
			return nil, errMoved
		} else if state.Ask(ask.GetId()) != nil {
			return nil, nil
		}
		asked, ask.Time = state.Session.GetLastSeq()+1, timestamppb.Now()
		return transcript.Events(ask), nil
	})
	if err != nil {
		return nil, err
	}
	if asked > 0 && s.job.Config.Webhook.URL != "" {
		s.aside(workflows.Announce, asked)
	}
	return nil, errWaiting
}

// answerTo names an ask and returns the answer that stands for it, if any. The name covers what
// is asked, so an approval does not carry over if a link has been moved in the meantime.
func (s *step) answerTo(call *coveyv1.ToolCall, ask *coveyv1.Ask, policy *coveyv1.AskPolicy) *coveyv1.Answer {
	name := sha256.New()
	fmt.Fprint(name, call.GetId(), ask.GetKind())
	for _, need := range ask.GetNeeds() {
		fmt.Fprintf(name, "%q%q", need.GetPermission(), need.GetPattern())
	}
	ask.Id, ask.SessionId, ask.CallId = fmt.Sprintf("ask_%x", name.Sum(nil)[:6]), s.session().GetId(), call.GetId()

	answer := s.state().Answers[ask.GetId()]
	switch {
	case answer.GetVerdict() == coveyv1.Verdict_VERDICT_REFUSE && answer.GetReason() != "":
		return refused("The user refused, and said: " + answer.GetReason())
	case answer.GetVerdict() == coveyv1.Verdict_VERDICT_REFUSE:
		return refused("The user refused. Do not try it another way.")
	case answer == nil && policy.GetAuto() && ask.GetKind() == coveyv1.AskKind_ASK_KIND_PERMISSION:
		return &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE}
	}
	return answer
}

// askPolicy is the root's, since the root's user answers for every subagent.
func (s *step) askPolicy(ctx context.Context) (*coveyv1.AskPolicy, error) {
	root, err := s.Log.State(ctx, s.session().GetRootId())
	if err != nil {
		return nil, err
	}
	return root.Policy, nil
}

func refused(reason string) *coveyv1.Answer {
	return &coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_REFUSE, Reason: reason}
}

func headlessNotice(ask *coveyv1.Ask) string {
	var rules []string
	for _, need := range ask.GetNeeds() {
		if rule := need.GetRule(); rule != "" && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	notice := "Refused, with nobody to ask: " + ask.GetTitle()
	if len(rules) > 0 {
		notice += " (rule " + strings.Join(rules, ", ") + ")"
	}
	if ask.GetKind() == coveyv1.AskKind_ASK_KIND_PERMISSION {
		return notice + ". Use --auto or --on-ask wait."
	}
	return notice + ". Use --on-ask wait."
}
