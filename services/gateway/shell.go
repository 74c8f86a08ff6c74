package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
)

const maxCommandBytes = 1 << 20

// Shell implements the API. It logs the command as a step that no model wrote, and the agent's
// workflow takes it from there like any other call.
func (g *Gateway) Shell(ctx context.Context, shell *coveyv1.ShellRequest) (*coveyv1.ShellResponse, error) {
	req := shell.GetPrompt()
	command := strings.TrimSpace(req.GetText())
	if command == "" || len(command) > maxCommandBytes || req.GetRequestId() == "" {
		return nil, invalid("a command needs a request id, and from 1 byte to %d MB of text", maxCommandBytes>>20)
	}
	j, err := decodeCaller(shell.GetCaller())
	if err != nil {
		return nil, err
	}
	arguments, err := json.Marshal(tools.BashArgs{Command: command})
	if err != nil {
		return nil, err
	}
	id := cmp.Or(req.GetSessionId(), transcript.SessionID(req.GetRequestId()))
	prompt := &coveyv1.Prompted{Text: "!" + command, RequestId: req.GetRequestId()}
	decide := func(state *transcript.State) ([]*coveyv1.Event, error) {
		if state.Requested(req.GetRequestId()) > 0 {
			return nil, nil
		} else if err := idleRoot(state, "run a command in"); err != nil {
			return nil, err
		}
		events, err := g.admit(ctx, id, state, req, prompt, j)
		prompted := max(1, state.Session.GetLastSeq()) + int64(len(events)) // a new log begins with Created
		callID := fmt.Sprintf("%s_user_%d", strings.TrimPrefix(id, "ses_"), prompted)
		call := &coveyv1.ToolCall{Id: callID, ModelCallId: callID, Tool: tools.Bash, Arguments: string(arguments)}
		return append(events, transcript.Events(&coveyv1.Delivered{Seqs: []int64{prompted}}, &coveyv1.Replied{
			Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Call{Call: call}}}},
			Finish:  transcript.ByUser, ContextLimit: state.Session.GetContextLimit(),
		})...), err
	}
	var state *transcript.State
	if req.GetSessionId() != "" {
		state, err = g.Log.Update(ctx, id, 0, decide)
	} else {
		state, err = g.create(ctx, id, &coveyv1.Created{
			Project: j.Config.Project, Directory: j.Caller.GetDirectory(), Title: transcript.Line(prompt.GetText(), titleBytes),
		}, decide)
	}
	if err != nil {
		return nil, err
	}
	return &coveyv1.ShellResponse{Session: state.Session}, g.wake(ctx, id)
}
