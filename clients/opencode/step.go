package opencode

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// draft gathers the parts of the message that an event begins.
type draft struct {
	event *coveyv1.Event
	// nth tells apart the messages of one event.
	nth   int
	parts []part
	// pending holds the calls of a step that have no result yet.
	pending []*coveyv1.ToolCall
}

// key makes ids that are unique across sessions and sort in the log's order, as OpenCode needs.
func (d *draft) key() string {
	return fmt.Sprintf("%012x%04x%s", d.event.GetSeq(), d.nth, strings.TrimPrefix(d.event.GetSessionId(), "ses_"))
}

func (d *draft) id() string { return "msg_" + d.key() }

func (d *draft) add(p part) {
	p.ID = fmt.Sprintf("prt_%s%06x", d.key(), len(d.parts))
	p.SessionID, p.MessageID = d.event.GetSessionId(), d.id()
	d.parts = append(d.parts, p)
}

// newStep drafts the assistant message of a Replied event.
func newStep(event *coveyv1.Event) *draft {
	d := &draft{event: event}
	span := &times{Start: began(event), End: millis(event.GetTime())}
	d.add(part{Type: "step-start"})
	for _, p := range event.GetReplied().GetMessage().GetParts() {
		switch {
		case p.GetText() != "":
			d.add(part{Type: "text", Text: p.GetText(), Time: span})
		case p.GetReasoning() != "":
			d.add(part{Type: "reasoning", Text: p.GetReasoning(), Time: span})
		case p.GetCall() != nil:
			d.pending = append(d.pending, p.GetCall())
		}
	}
	d.finishIfDone()
	return d
}

// settle adds the tool part of a call_finished event, if the call is this step's.
func (d *draft) settle(event *coveyv1.Event) {
	result := event.GetCallFinished()
	i := slices.IndexFunc(d.pending, func(call *coveyv1.ToolCall) bool { return call.GetId() == result.GetCallId() })
	if i < 0 {
		return
	}
	call := d.pending[i]
	d.pending = slices.Delete(d.pending, i, i+1)
	state := &toolState{
		Status: "completed", Input: json.RawMessage("{}"), Output: &result.Output, Metadata: map[string]any{},
		Title: strings.TrimPrefix(display.Call(call), call.GetTool()+" "),
		Time:  times{Start: millis(d.event.GetTime()), End: millis(event.GetTime())},
	}
	if json.Valid([]byte(call.GetArguments())) {
		state.Input = json.RawMessage(call.GetArguments())
	}
	if result.GetFailed() {
		state.Status, state.Output, state.Error = "error", nil, &result.Output
	}
	if result.ExitCode != nil {
		state.Metadata["exit"] = result.GetExitCode()
	}
	if result.GetDiff() != "" {
		state.Metadata["diff"] = result.GetDiff()
	}
	files := draft{event: event}
	for _, attachment := range result.GetAttachments() {
		files.add(filePart(attachment))
	}
	state.Attachments = files.parts
	d.add(part{Type: "tool", Tool: call.GetTool(), CallID: call.GetModelCallId(), State: state})
	d.finishIfDone()
}

func (d *draft) finishIfDone() {
	if len(d.pending) == 0 {
		usage := d.event.GetReplied().GetUsage()
		d.add(part{
			Type: "step-finish", Reason: finishOf(d.event), Tokens: tokensOf(usage),
			Cost: new(usage.GetCost()), CostUnknown: usage.GetUnpriced(),
		})
	}
}

func filePart(attachment *coveyv1.Attachment) part {
	url := "data:" + attachment.GetMediaType() + ";base64," + base64.StdEncoding.EncodeToString(attachment.GetData())
	return part{Type: "file", Mime: attachment.GetMediaType(), Filename: attachment.GetName(), URL: url}
}

func finishOf(event *coveyv1.Event) string {
	return strings.ReplaceAll(event.GetReplied().GetFinish(), "_", "-")
}

func tokensOf(usage *coveyv1.Usage) *tokens {
	t := &tokens{
		Total: tally.Tokens(usage), Input: usage.GetInputTokens(),
		Output: usage.GetOutputTokens() - usage.GetReasoningTokens(), Reasoning: usage.GetReasoningTokens(),
	}
	t.Cache.Read, t.Cache.Write = usage.GetCacheReadTokens(), usage.GetCacheWriteTokens()
	return t
}

// failureOf is nil for a turn that finished.
func failureOf(ended *coveyv1.Ended) *failure {
	f := &failure{Name: "UnknownError"}
	f.Data.Message = ended.GetError()
	switch ended.GetOutcome() {
	case coveyv1.Outcome_OUTCOME_FINISHED:
		return nil
	case coveyv1.Outcome_OUTCOME_CANCELLED:
		f.Name, f.Data.Message = abortedError, "cancelled"
	}
	return f
}

func millis(t *timestamppb.Timestamp) int64 { return t.AsTime().UnixMilli() }

func began(event *coveyv1.Event) int64 {
	if started := event.GetReplied().GetStarted(); started != nil {
		return millis(started)
	}
	return millis(event.GetTime())
}
