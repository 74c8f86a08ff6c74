package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/tools"
)

const maxCommandBytes = 1 << 20

// Shell implements the API. It logs the command as a step that no model wrote, and the agent's
// workflow takes it from there like any other call.
func (g *Gateway) Shell(ctx context.Context, shell *coveyv1.ShellRequest) (*coveyv1.ShellResponse, error) {
	req := shell.GetPrompt()
	command := strings.TrimSpace(req.GetText())
	if command == "" || len(command) > maxCommandBytes {
		return nil, invalid("a command needs from 1 byte to %d MB of text", maxCommandBytes>>20)
	}
	j, err := decodeCaller(shell.GetCaller())
	if err != nil {
		return nil, err
	}
	arguments, err := json.Marshal(tools.BashArgs{Command: command})
	if err != nil {
		return nil, err
	}
	session, err := g.callDirectly(ctx, j, req, "!"+command, tools.Bash, string(arguments), func(string) []*coveyv1.Event { return nil })
	return &coveyv1.ShellResponse{Session: session}, err
}

// callDirectly starts a turn with a step that no model wrote, and with any events that follow from its call.
func (g *Gateway) callDirectly(ctx context.Context, j *job.Job, req *coveyv1.PromptRequest, text, tool, arguments string, follow func(callID string) []*coveyv1.Event) (*coveyv1.Session, error) {
	if req.GetRequestId() == "" {
		return nil, invalid("the request has no id")
	} else if err := g.settle(ctx, j.Config.Project, rewind{}); err != nil {
		return nil, err
	}
	id := cmp.Or(req.GetSessionId(), sessionid.Of(req.GetRequestId()))
	prompt := &coveyv1.Prompted{Text: text, RequestId: req.GetRequestId()}
	decide := func(state *transcript.State) ([]*coveyv1.Event, error) {
		if state.Requested(req.GetRequestId()) > 0 {
			return nil, nil
		} else if err := idleRoot(state, "run a command in"); err != nil {
			return nil, err
		}
		events, err := g.admit(ctx, id, state, req, prompt, j)
		events = withCall(id, state, events, tool, arguments, transcript.ByUser)
		call := events[len(events)-1].GetReplied().GetMessage().GetParts()[0].GetCall()
		return append(events, follow(call.GetId())...), err
	}
	state, err := g.updateOrCreate(ctx, id, req, j, prompt.GetText(), decide)
	if err != nil {
		return nil, err
	}
	return state.Session, g.wake(ctx, id)
}
