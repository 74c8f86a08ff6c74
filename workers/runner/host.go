package runner

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/gate"
	"github.com/covey-dev/covey/workers/tools"
)

const interrupted = "The call was interrupted. It may have taken effect, in whole or in part: check before you repeat it."

func (s *step) runRequest(sandbox *hostv1.Sandbox, effect tools.Effect, call *coveyv1.ToolCall, decision *gate.Decision) *hostv1.RunRequest {
	seen := map[string]string{}
	for _, path := range decision.Paths {
		if hash := s.state().Seen(path); hash != "" {
			seen[path] = hash
		}
	}
	limits := s.job.Config.ToolOutput
	return &hostv1.RunRequest{
		Sandbox: sandbox, Grant: decision.Grant,
		Effect: map[tools.Effect]hostv1.Effect{
			tools.Read: hostv1.Effect_EFFECT_READ, tools.Edit: hostv1.Effect_EFFECT_EDIT, tools.Command: hostv1.Effect_EFFECT_COMMAND,
		}[effect],
		Call: &workerv1.Call{
			Id: call.GetId(), Tool: call.GetTool(), Arguments: call.GetArguments(), Seen: seen,
			MaxLines: int32(limits.MaxLines), MaxBytes: int32(limits.MaxBytes),
		},
	}
}

// rejoin picks up a call whose intent is in the log. If it turns out never to have reached the
// host, it runs only if the hooks and the gate still let it through.
func (s *step) rejoin(ctx context.Context, b *bench, t tool, call *coveyv1.ToolCall, screened bool) error {
	decision, err := s.judge(ctx, b, call)
	if err != nil {
		return err
	}
	permitted := decision.Action == config.Allow
	if decision.Action == config.Ask {
		policy, err := s.askPolicy(ctx)
		if err != nil {
			return err
		}
		answer := s.answerTo(call, decision.Ask, policy)
		permitted = answer != nil && answer.GetVerdict() != coveyv1.Verdict_VERDICT_REFUSE
	}
	request := s.runRequest(b.sandbox, t.Effect, call, &decision)
	request.Again, request.SettleOnly = true, !permitted || !screened
	if request.Call.Environment, err = s.shellEnvironment(ctx, b, call); err != nil {
		return err
	}
	request.Call.Languages = s.job.Languages(b.unconfined != "")
	return s.runInSandbox(ctx, call, request)
}

func (s *step) runInSandbox(ctx context.Context, call *coveyv1.ToolCall, request *hostv1.RunRequest) error {
	if _, known := tools.Lookup(call.GetTool()); !known && request.GetSettleOnly() { // the host never had it
		return s.refuse(ctx, call, interrupted)
	}
	var result *coveyv1.ToolResult
	stream, err := s.Host.Run(ctx, request)
	err = receive(stream, err, func(response *hostv1.RunResponse) {
		if output := response.GetOutput(); output != "" {
			s.Live.Emit(&coveyv1.Delta{
				SessionId: request.GetSandbox().GetId(), Kind: coveyv1.DeltaKind_DELTA_KIND_TOOL_OUTPUT, Text: output, CallId: call.GetId(),
			})
		}
		result = response.GetResult()
	})
	if result != nil {
		result.CallId, result.ModelCallId, result.Tool = call.GetId(), call.GetModelCallId(), call.GetTool()
		return s.recordRun(ctx, call, result)
	}
	reason, err := hostRefusal(ctx, err)
	if err != nil {
		return err
	}
	return s.record(ctx, transcript.Result(call, "The call failed: "+reason, true))
}

func receive[T any](stream grpc.ServerStreamingClient[T], err error, handle func(*T)) error {
	for err == nil {
		var response *T
		if response, err = stream.Recv(); err == nil {
			handle(response)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// hostRefusal parts the host's errors in two: a reason that asking again would not change, or an
// error with which the activity should be retried.
func hostRefusal(ctx context.Context, err error) (reason string, retry error) {
	switch status.Code(err) {
	case codes.OK:
		return "", nil
	case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded, codes.Aborted:
		return "", err
	}
	if ctx.Err() != nil {
		return "", err
	}
	return status.Convert(err).Message(), nil
}
