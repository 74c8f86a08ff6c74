package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/extension"
	"github.com/covey-dev/covey/workers/gate"
	"github.com/covey-dev/covey/workers/hostdisk"
	"github.com/covey-dev/covey/workers/tools"
)

const parallelCalls = 16

// bench is what the calls of one step are judged by and run in.
type bench struct {
	agent   *agent.Agent
	box     []tool
	sandbox *hostv1.Sandbox
	scene   gate.Scene
	set     *extension.Set
	// unconfined says why no sandbox works, unless one does or the user wants none.
	unconfined string
}

// runTools takes the last reply's calls in order. Reads that stand together run side by side, and
// so do tasks. Anything that writes waits for all before it, subagents' merges included.
func (s *step) runTools(ctx context.Context) error {
	b, err := s.setUp(ctx)
	if err != nil {
		return err
	}
	var release func()
	b.set, release = s.extensions()
	defer release()
	if b.box, _, err = s.extend(ctx, b.agent, b.set, b.box); err != nil {
		return err
	}
	calls, err := b.unwrap(ctx, s.state().Calls)
	if err != nil {
		return err
	}
	for first := 0; first < len(calls); {
		class, end := b.class(calls[first]), first+1
		for class != alone && end < len(calls) && b.class(calls[end]) == class {
			end++
		}
		var group []transcript.Call
		for _, call := range calls[first:end] {
			if call.Result == nil && call.ChildID == "" {
				group = append(group, call)
			}
		}
		switch {
		case len(group) == 0:
		case class == delegating:
			if group, err = s.screenAll(ctx, b, group); err != nil {
				return err
			}
			// The workflow starts the children before any later call runs.
			return cmp.Or(s.startTasks(ctx, b, group), errMoved)
		case class == alone:
			if err = s.collectTasks(ctx, b.sandbox, calls[:first]); err == nil {
				err = s.runCall(ctx, b, group[0])
			}
		default:
			err = each(group, func(_ int, call transcript.Call) error { return s.runCall(ctx, b, call) })
		}
		if err != nil {
			return err
		} else if s.session().GetAgent() != b.agent.Name {
			return errMoved // the rest are judged and run as the new agent
		}
		first = end
	}
	if err := s.collectTasks(ctx, b.sandbox, calls); err != nil {
		return err
	}
	if err := s.collectBackground(ctx, b.sandbox); err != nil {
		return err
	}
	if state := s.state(); state.Turn.Answered && !state.Unread() && len(state.Background) > 0 {
		return errWaiting
	}
	return nil
}

type class int

const (
	alone class = iota
	reading
	delegating
)

func (b *bench) class(call transcript.Call) class {
	switch t, _ := findTool(b.box, call.GetTool()); {
	case call.GetTool() == taskTool:
		return delegating
	case t.Effect == tools.Read:
		return reading
	}
	return alone
}

// each runs do on all items side by side. It returns errWaiting only if nothing worse happened.
func each[T any](items []T, do func(int, T) error) error {
	if len(items) == 1 {
		return do(0, items[0])
	}
	var group errgroup.Group
	var once sync.Once
	var waiting error
	group.SetLimit(parallelCalls)
	for i, item := range items {
		group.Go(func() error {
			err := do(i, item)
			if errors.Is(err, errWaiting) {
				once.Do(func() { waiting = err })
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	return cmp.Or(err, waiting)
}

func (s *step) setUp(ctx context.Context) (*bench, error) {
	a, err := s.agent()
	if err != nil {
		return nil, err
	}
	session := s.session()
	b := &bench{agent: a, box: s.toolbox(a), sandbox: s.sandbox(a)}
	prepared, err := s.Host.Prepare(ctx, &hostv1.PrepareRequest{Sandbox: b.sandbox})
	if reason, err := hostRefusal(ctx, err); err != nil {
		return nil, err
	} else if reason != "" {
		return nil, failure{errors.New(reason)}
	}
	if s.job.Config.Sandbox.Backend != "none" {
		b.unconfined = prepared.GetUnconfined()
	}
	b.scene = gate.Scene{
		Project: session.GetProject(), Directory: session.GetDirectory(), Home: s.job.Env.Home(),
		Policy: s.job.Policy(a, session), Open: append([]string{"/tmp"}, b.sandbox.GetWritable()...),
		ReadOnly: b.sandbox.GetReadOnly(), Unconfined: b.unconfined != "", Env: s.job.Env, Sandbox: s.job.Config.Sandbox,
		Resolve: func(ctx context.Context, paths []string) ([]string, error) {
			resolved, err := s.Host.Resolve(ctx, &hostv1.ResolveRequest{Sandbox: b.sandbox, Paths: paths})
			return resolved.GetPaths(), err
		},
	}
	for _, skill := range s.job.Config.Skills {
		b.scene.Readable = append(b.scene.Readable, skill.Folder)
	}
	if b.unconfined != "" && s.isRoot() && s.state().Turn.Steps == 1 {
		err = s.notify(ctx, "No sandbox works here, so every shell command asks: "+b.unconfined)
	}
	return b, err
}

func (s *step) runCall(ctx context.Context, b *bench, call transcript.Call) error {
	// A batch that has begun is past the hooks and the gate. Refusing it now would orphan its subagents.
	if batch := s.state().Batch; batch != nil && batch.CallID == call.GetId() && batch.Next > 0 {
		return s.driveBatch(ctx, b.sandbox, call.ToolCall)
	}
	t, _ := findTool(b.box, call.GetTool())
	if _, inSandbox := tools.Lookup(call.GetTool()); call.Started != 0 && !inSandbox && (t.foreign || t.Name == "" || t.Permission == "") {
		return s.refuse(ctx, call.ToolCall, interrupted)
	}
	call, blocked, err := s.screen(ctx, b, call)
	switch {
	case err != nil:
		return err
	case call.Started != 0:
		return s.rejoin(ctx, b, t, call.ToolCall, blocked == "")
	case blocked != "":
		return s.refuse(ctx, call.ToolCall, blocked)
	}
	decision, err := s.admit(ctx, b, call.ToolCall)
	switch {
	case decision == nil:
		return err
	case t.run != nil:
		return t.run(s, ctx, call.ToolCall)
	case t.Name == MapTool:
		return s.runMap(ctx, b, call.ToolCall)
	}
	environment, err := s.shellEnvironment(ctx, b, call.ToolCall)
	if err != nil {
		return err
	}
	if err := s.begin(ctx, &coveyv1.CallStarted{CallId: call.GetId()}); err != nil {
		return err
	}
	request := s.runRequest(b.sandbox, t.Effect, call.ToolCall, decision)
	request.Call.Languages = s.job.Languages(b.unconfined != "")
	request.Call.Environment = environment
	return s.runInSandbox(ctx, call.ToolCall, request)
}

// admit is the one gate: rules, then ask. With no decision, the call has been refused or waits.
func (s *step) admit(ctx context.Context, b *bench, call *coveyv1.ToolCall) (*gate.Decision, error) {
	if s.draining.Load() {
		return nil, errWaiting
	}
	if _, known := findTool(b.box, call.GetTool()); !known {
		var names []string
		for _, t := range b.box {
			if !t.unlisted {
				names = append(names, t.Name)
			}
		}
		return nil, s.refuse(ctx, call, fmt.Sprintf("You have no tool named %q. The tools are: %s.", call.GetTool(), strings.Join(names, ", ")))
	}
	if malformed := call.GetMalformedArguments(); malformed != "" {
		return nil, s.refuse(ctx, call, "Not run: the arguments are not a valid JSON object. If they were cut off at your output limit, "+
			"do the work in smaller pieces. They were: "+transcript.Clip(malformed, 400))
	}
	decision, err := s.judge(ctx, b, call)
	if err != nil {
		return nil, err
	} else if decision.Action == config.Deny {
		return nil, s.refuse(ctx, call, decision.Reason)
	} else if decision.Action == config.Allow {
		return &decision, nil
	}

	if b.unconfined != "" && call.GetTool() == tools.Bash {
		if policy, err := s.askPolicy(ctx); err == nil && !policy.GetWait() {
			return nil, failure{fmt.Errorf("no usable sandbox, and nobody to approve a command without one: %s "+
				`(or use --on-ask wait, or set sandbox.backend to "none")`, b.unconfined)}
		}
	}
	answer, err := s.ask(ctx, call, decision.Ask)
	if err != nil {
		return nil, err
	} else if answer.GetVerdict() == coveyv1.Verdict_VERDICT_REFUSE {
		return nil, s.refuse(ctx, call, decision.Reason+"\n"+answer.GetReason())
	}
	return &decision, nil
}

// judge reads the stored approvals only for a call that would otherwise ask.
func (s *step) judge(ctx context.Context, b *bench, call *coveyv1.ToolCall) (gate.Decision, error) {
	t, _ := findTool(b.box, call.GetTool())
	scene, judged := b.scene, gate.Call{Tool: call.GetTool(), Arguments: call.GetArguments(), Unviewed: b.unviewed(t)}
	disk := &hostdisk.Disk{Context: ctx, Host: s.Host, Sandbox: b.sandbox}
	if s.FarHost {
		scene.Disk = disk
	}
	decision, err := gate.Judge(ctx, judged, scene)
	if err == nil && decision.Action == config.Ask {
		if scene.Policy.Approvals, err = s.Log.Approvals(ctx, scene.Project, s.session().GetRootId()); err != nil {
			return decision, err
		} else if len(scene.Policy.Approvals) > 0 {
			decision, err = gate.Judge(ctx, judged, scene)
		}
	}
	reason, err := hostRefusal(ctx, cmp.Or(err, disk.Err()))
	if reason != "" {
		decision = gate.Decision{Action: config.Deny, Reason: reason}
	}
	return decision, err
}

// begin journals that calls are about to take effect, unless the turn has been cancelled.
func (s *step) begin(ctx context.Context, intents ...*coveyv1.CallStarted) error {
	payloads := make([]proto.Message, len(intents))
	for i, intent := range intents {
		payloads[i] = intent
	}
	return s.appendIf(ctx, func(state *transcript.State) bool {
		call := state.Pending(intents[0].GetCallId())
		return state.Turn.Stop == nil && call != nil && call.Started == 0
	}, payloads...)
}

// record journals a call's result with its effects on the conversation, once.
func (s *step) record(ctx context.Context, result *coveyv1.ToolResult, effects ...proto.Message) error {
	call := s.state().Pending(result.GetCallId())
	if call == nil {
		return errMoved
	}
	return s.recordRun(ctx, call.ToolCall, result, effects...)
}

// recordRun is record for a caller that has the call as it was run, which hooks may have changed.
func (s *step) recordRun(ctx context.Context, call *coveyv1.ToolCall, result *coveyv1.ToolResult, effects ...proto.Message) error {
	s.afterCall(ctx, call, result)
	return s.store(ctx, result, effects...)
}

func (s *step) store(ctx context.Context, result *coveyv1.ToolResult, effects ...proto.Message) error {
	return s.update(ctx, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if state.Pending(result.GetCallId()) == nil {
			return nil, errMoved
		}
		return transcript.Events(append(effects, withInstructions(state, s.job.Config, result))...), nil
	})
}

func (s *step) refuse(ctx context.Context, call *coveyv1.ToolCall, reason string) error {
	return s.store(ctx, transcript.Result(call, strings.TrimSpace(reason), true))
}
