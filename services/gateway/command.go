package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/plugin"
)

// hookPrompt lets the plugins rewrite a prompt, before it is logged.
func (g *Gateway) hookPrompt(ctx context.Context, id string, req *coveyv1.PromptRequest, prompt *coveyv1.Prompted, offered *job.Job) error {
	if g.Extensions == nil {
		return nil
	}
	kept, err := g.Jobs.Get(ctx, id)
	j := cmp.Or(offered, kept)
	if j == nil || err != nil {
		return err
	}
	set, release := g.Extensions.Open(j, "")
	defer release()
	if prompt.Text, err = plugin.TransformPrompt(ctx, set.Hooks(), id, req); err != nil {
		return cmp.Or(ctx.Err(), notNow("the chat.message hook refused the prompt: %s", transcript.Line(err.Error(), 1000)))
	}
	return nil
}

// delegate admits a prompt, and logs after it the task call that hands it to a subagent.
func (g *Gateway) delegate(ctx context.Context, id string, state *transcript.State, req *coveyv1.PromptRequest, prompt *coveyv1.Prompted, offered *job.Job) ([]*coveyv1.Event, error) {
	if err := idleRoot(state, "start a subtask in"); err != nil {
		return nil, err
	} else if offered == nil {
		return nil, invalid("a caller is needed to start a turn")
	} else if _, err := offered.Agents.Subagent(req.GetSubagent()); err != nil {
		return nil, invalid("%v", err)
	}
	text := prompt.GetText()
	for _, file := range prompt.GetAttachments() {
		if !strings.HasPrefix(file.GetMediaType(), "text/") {
			return nil, invalid("a subtask takes only text, so %s cannot be attached", file.GetName())
		}
		text += fmt.Sprintf("\n\n<file name=%q>\n%s\n</file>", file.GetName(), file.GetData())
	}
	arguments, err := json.Marshal(map[string]string{"subagent_type": req.GetSubagent(), "prompt": text})
	if err != nil {
		return nil, err
	}
	short := &coveyv1.Prompted{Text: transcript.Line(prompt.GetText(), titleBytes), RequestId: prompt.GetRequestId()}
	events, err := g.admit(ctx, id, state, req, short, offered)
	return withCall(id, state, events, "task", string(arguments), "tool_calls"), err
}

// withCall follows the events of a prompt with a step that no model wrote.
func withCall(id string, state *transcript.State, events []*coveyv1.Event, tool, arguments, finish string) []*coveyv1.Event {
	prompted := max(1, state.Session.GetLastSeq()) + int64(len(events)) // a new log begins with Created
	callID := fmt.Sprintf("%s_user_%d", strings.TrimPrefix(id, "ses_"), prompted)
	call := &coveyv1.ToolCall{Id: callID, ModelCallId: callID, Tool: tool, Arguments: arguments}
	return append(events, transcript.Events(&coveyv1.Delivered{Seqs: []int64{prompted}}, &coveyv1.Replied{
		Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Call{Call: call}}}},
		Finish:  finish, ContextLimit: state.Session.GetContextLimit(),
	})...)
}
