package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	checkTimeout     = time.Hour
	checkOutputBytes = 12 << 10
)

// check runs the assignment's check in the subagent's view. The epoch is part of the call's id, so
// a check that a crash has cut off runs again instead of counting as a failure.
func (s *step) check(ctx context.Context) error {
	state := s.state()
	a, err := s.agent()
	if err != nil {
		return err
	}
	id := fmt.Sprintf("check_%d_%d_%d", s.turn.Epoch, state.Session.GetTurnSeq(), state.Session.GetSteps())
	result, err := s.command(ctx, s.sandbox(a), &workerv1.Call{Id: id, MaxBytes: checkOutputBytes}, state.Assignment.GetCheck())
	if err != nil {
		return err
	}
	checked := &coveyv1.Checked{Passed: succeeded(result), Output: result.GetOutput()}
	payloads := []proto.Message{checked}
	if failures := state.Turn.FailedChecks + 1; !checked.GetPassed() && failures >= int(state.Assignment.GetCheckAttempts()) {
		payloads = append(payloads, &coveyv1.CancelRequested{Error: "the check failed: " + transcript.Line(transcript.Clip(checked.GetOutput(), 600), 700)})
	}
	return s.appendIf(ctx, func(now *transcript.State) bool {
		return now.Turn.Stop == nil && !now.Turn.Checked && now.Turn.FailedChecks == state.Turn.FailedChecks
	}, payloads...)
}

func succeeded(result *coveyv1.ToolResult) bool {
	return !result.GetFailed() && result.ExitCode != nil && result.GetExitCode() == 0
}

func bashArguments(command string) string {
	arguments, _ := json.Marshal(tools.BashArgs{Command: command, Timeout: int(checkTimeout.Milliseconds())}) // plain fields always marshal
	return string(arguments)
}

// command runs a shell line that is not one of the model's calls, and has been approved already.
func (s *step) command(ctx context.Context, sandbox *hostv1.Sandbox, call *workerv1.Call, line string) (*coveyv1.ToolResult, error) {
	var result *coveyv1.ToolResult
	call.Tool, call.Arguments = tools.Bash, bashArguments(line)
	stream, err := s.Host.Run(ctx, &hostv1.RunRequest{Sandbox: sandbox, Call: call, Effect: hostv1.Effect_EFFECT_COMMAND, Again: true})
	err = receive(stream, err, func(response *hostv1.RunResponse) { result = response.GetResult() })
	if result != nil {
		return result, nil
	}
	reason, err := hostRefusal(ctx, err)
	return &coveyv1.ToolResult{Output: reason, Failed: true}, err
}
