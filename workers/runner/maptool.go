package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/target"
	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools"
)

// MapTool is the call under which a batch runs, whether the model or the user started it.
const MapTool = "map"

const listingBytes = 2 << 20

const mapSchema = `{"type":"object","properties":{"prompt":{"type":"string"},"targets":{"type":"array","items":{"type":"string"}},` +
	`"targets_command":{"type":"string","description":"Instead of targets: a shell command that prints one a line"},` +
	`"check":{"type":"string","description":"Shell command that must succeed, such as: go test ./{}"},` +
	`"trial":{"type":"integer","description":"Run only this many, to try the prompt out"}},"required":["prompt"]}`

func mapTool() tool {
	return tool{Spec: tools.Spec{
		Name: MapTool, Permission: MapTool, Effect: tools.Command, Schema: json.RawMessage(mapSchema),
		Description: "Make the same change in many places, up to thousands, with one subagent for each target. {} in the prompt and the check " +
			"stands for the target. A subagent that fails the check is told and tries again. Only passing work is merged, and you get the failures.",
	}}
}

func (s *step) runMap(ctx context.Context, b *bench, call *coveyv1.ToolCall) error {
	if s.state().Batch == nil {
		batch, reason, err := s.planMap(ctx, b, call)
		if err != nil {
			return err
		} else if reason != "" {
			return s.refuse(ctx, call, reason)
		}
		unstarted := func(state *transcript.State) bool { return state.Batch == nil && state.Turn.Stop == nil }
		if err := s.appendIf(ctx, unstarted, &coveyv1.BatchStarted{CallId: call.GetId(), Batch: batch}); err != nil {
			return err
		}
	}
	return s.driveBatch(ctx, b.sandbox, call)
}

// planMap makes a batch of the model's call, once the gate has passed all that it would run.
func (s *step) planMap(ctx context.Context, b *bench, call *coveyv1.ToolCall) (batch *coveyv1.Batch, refusal string, err error) {
	var args struct {
		Prompt, Check  string
		Targets        []string
		TargetsCommand string `json:"targets_command"`
		Trial          int32
	}
	if err := json.Unmarshal([]byte(call.GetArguments()), &args); err != nil {
		return nil, "The arguments do not fit the schema: " + err.Error(), nil
	} else if _, may := s.taskSpec(b.agent); !may || b.sandbox.GetReadOnly() {
		return nil, "This agent may not start subagents that write.", nil
	}
	batch = &coveyv1.Batch{Prompt: args.Prompt, Check: args.Check, Targets: args.Targets, Trial: args.Trial}
	task, _ := json.Marshal(taskArgs{Prompt: cmp.Or(args.Prompt, "-"), SubagentType: agent.General}) // plain fields always marshal
	if refusal, err = s.permit(ctx, b, call, taskTool, string(task)); refusal != "" || err != nil {
		return nil, refusal, err
	}
	if args.TargetsCommand != "" {
		if refusal, err = s.permit(ctx, b, call, tools.Bash, bashArguments(args.TargetsCommand)); refusal != "" || err != nil {
			return nil, refusal, err
		}
		// A sandbox of its own, and read-only: what it changed would be in no step, and beyond undo.
		reader := proto.CloneOf(b.sandbox)
		reader.Id, reader.ReadOnly, reader.RootAgent = sessionid.Of(call.GetId()), true, false
		listed, err := s.command(ctx, reader, &workerv1.Call{Id: call.GetId(), MaxLines: target.MaxTargets + 1, MaxBytes: listingBytes}, args.TargetsCommand)
		if err == nil {
			err = s.discard(ctx, reader.GetId())
		}
		if err != nil {
			return nil, "", err
		} else if !succeeded(listed) || len(listed.GetOutput()) > listingBytes*9/10 {
			return nil, "targets_command failed, or printed too much: " + transcript.Clip(listed.GetOutput(), 2000), nil
		}
		lines := strings.FieldsFunc(listed.GetOutput(), func(r rune) bool { return r == '\n' || r == '\r' })
		batch.Targets = slices.DeleteFunc(append(batch.Targets, lines...), func(line string) bool { return line == "(no output)" })
	}
	if err := target.Validate(batch); err != nil {
		return nil, err.Error(), nil
	}
	if args.Check != "" {
		// With the target unknown, one judgement covers them all.
		line := target.Check(batch, "")
		_, line, _ = strings.Cut(line, "; ")
		refusal, err = s.permit(ctx, b, call, tools.Bash, bashArguments(line))
	}
	return batch, refusal, err
}

// permit passes something that a call would do through the gate, as if it were a call of its own.
func (s *step) permit(ctx context.Context, b *bench, call *coveyv1.ToolCall, tool, arguments string) (refusal string, err error) {
	decision, err := s.judge(ctx, b, &coveyv1.ToolCall{Id: call.GetId(), Tool: tool, Arguments: arguments})
	if err != nil || decision.Action != config.Ask {
		return decision.Reason, err
	}
	answer, err := s.ask(ctx, call, decision.Ask)
	if answer.GetVerdict() == coveyv1.Verdict_VERDICT_REFUSE {
		refusal = decision.Reason + "\n" + answer.GetReason()
	}
	return refusal, err
}
