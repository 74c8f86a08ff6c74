package acp

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// asker puts the asks of a job and its subagents to the editor, as requests for permission.
type asker struct {
	*session
	caller *coveyv1.Caller
	// open withdraws each ask that has been put.
	open    map[string]context.CancelFunc
	running sync.WaitGroup
}

// review puts the new asks, and withdraws those that were settled elsewhere.
func (a *asker) review(ctx context.Context, job *sdk.Job) {
	asks := job.Asks()
	for id, withdraw := range a.open {
		if !slices.ContainsFunc(asks, func(ask *coveyv1.Ask) bool { return ask.GetId() == id }) {
			withdraw()
			delete(a.open, id)
		}
	}
	for _, ask := range asks {
		if a.open[ask.GetId()] != nil {
			continue
		}
		ctx, withdraw := context.WithCancel(ctx)
		a.open[ask.GetId()] = withdraw
		by := job.Sessions[ask.GetSessionId()]
		a.running.Go(func() { a.put(ctx, ask, by) })
	}
}

func (a *asker) put(ctx context.Context, ask *coveyv1.Ask, by *coveyv1.Session) {
	id, title, outcome := acp.ToolCallId(ask.GetCallId()), ask.GetTitle(), acp.ToolCallStatusCompleted
	if by.GetParentId() != "" || id == "" {
		// The editor has not been shown a subagent's call, so the ask stands as one.
		id, title = acp.ToolCallId(ask.GetId()), by.GetTitle()+": "+title
		a.send(acp.StartToolCall(id, display.Line(title), acp.WithStartStatus(acp.ToolCallStatusPending)))
		defer func() { a.send(acp.UpdateToolCall(id, acp.WithUpdateStatus(outcome))) }()
	}
	answer, err := a.obtain(ctx, ask, id, title)
	if err == nil {
		_, err = a.client.AnswerAsk(ctx, &coveyv1.AnswerAskRequest{SessionId: ask.GetSessionId(), Answer: answer, Caller: a.caller})
	}
	if settled := status.Code(err) == codes.NotFound || status.Code(err) == codes.FailedPrecondition; err != nil && !settled && ctx.Err() == nil {
		a.notice("Still waiting for an answer, which `covey answer " + ask.GetId() + "` can give: " + status.Convert(err).Message())
	}
	if answer.GetVerdict() == coveyv1.Verdict_VERDICT_REFUSE {
		outcome = acp.ToolCallStatusFailed
	}
}

// obtain gets the user's answer. Anything but one of the approvals on offer is a refusal.
func (a *asker) obtain(ctx context.Context, ask *coveyv1.Ask, id acp.ToolCallId, title string) (*coveyv1.Answer, error) {
	answer := &coveyv1.Answer{AskId: ask.GetId(), Verdict: coveyv1.Verdict_VERDICT_ONCE}
	refusal := &coveyv1.Answer{AskId: ask.GetId(), Verdict: coveyv1.Verdict_VERDICT_REFUSE}
	for _, question := range ask.GetQuestions() {
		var options []acp.PermissionOption
		text := question.GetQuestion()
		for i, choice := range question.GetOptions() {
			options = append(options, option(strconv.Itoa(i), choice.GetLabel(), acp.PermissionOptionKindAllowOnce))
			text += strings.TrimSuffix("\n- "+choice.GetLabel()+": "+choice.GetDescription(), ": ")
		}
		picked, err := a.pick(ctx, id, title, text, options, "Answer in the chat")
		if picked < 0 {
			refusal.Reason = "I will answer in my own words. End your turn with the question."
			return refusal, err
		}
		answer.Selections = append(answer.Selections, &coveyv1.Selection{Values: []string{question.GetOptions()[picked].GetLabel()}})
	}
	if len(answer.Selections) > 0 {
		return answer, nil
	}
	options, text := []acp.PermissionOption{option("once", "Allow", acp.PermissionOptionKindAllowOnce)}, ask.GetDetail()
	if ask.GetKind() == coveyv1.AskKind_ASK_KIND_WAY_OUT {
		title = "Beyond the sandbox: " + title
	}
	if lasting := display.Lasting(ask); len(lasting) > 0 {
		text += "\n\nA lasting approval covers: " + strings.Join(lasting, ", ")
		options = append(options,
			option("session", "Allow in this session", acp.PermissionOptionKindAllowAlways),
			option("always", "Always allow in this project", acp.PermissionOptionKindAllowAlways))
	}
	picked, err := a.pick(ctx, id, title, strings.TrimSpace(text), options, "Refuse")
	if picked < 0 {
		return refusal, err
	}
	answer.Verdict = []coveyv1.Verdict{coveyv1.Verdict_VERDICT_ONCE, coveyv1.Verdict_VERDICT_SESSION, coveyv1.Verdict_VERDICT_ALWAYS}[picked]
	return answer, nil
}

func option(id, name string, kind acp.PermissionOptionKind) acp.PermissionOption {
	return acp.PermissionOption{OptionId: acp.PermissionOptionId(id), Name: display.Line(name), Kind: kind}
}

// pick returns the index of the option that the user chose, or -1.
func (a *asker) pick(ctx context.Context, id acp.ToolCallId, title, text string, options []acp.PermissionOption, decline string) (int, error) {
	response, err := a.editor.RequestPermission(ctx, acp.RequestPermissionRequest{
		SessionId: a.id, Options: append(slices.Clip(options), option("reject", decline, acp.PermissionOptionKindRejectOnce)),
		ToolCall: acp.ToolCallUpdate{ToolCallId: id, Title: acp.PatchSet(display.Line(title)), Content: acp.PatchSet(literal(text))},
	})
	selected := response.Outcome.Selected
	return slices.IndexFunc(options, func(o acp.PermissionOption) bool {
		return err == nil && selected != nil && o.OptionId == selected.OptionId
	}), err
}
