package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	taskTool         = "task"
	progressInterval = 2 * time.Second
)

type taskArgs struct {
	Description  string `json:"description,omitempty" doc:"A title of a few words"`
	Prompt       string `json:"prompt"`
	SubagentType string `json:"subagent_type"`
	TaskID       string `json:"task_id,omitempty" doc:"Go on with an earlier task's subagent, on the files as they are now"`
	Background   bool   `json:"background,omitempty" doc:"Return at once; the report comes as a later message"`
}

var taskSchema = sync.OnceValue(tools.SchemaOf[taskArgs])

const taskDescription = `Hand work to a subagent and get its report. Several calls in one reply run side by side, and dozens are fine.
A subagent sees none of this conversation: give it the goal, the paths, the constraints, how to check the work and what to report. ` +
	`One that writes gets a private copy of the project, uncommitted changes included. Its changes are merged back in the order of the calls, ` +
	`all or nothing, so give subagents separate files where you can. After a conflict or a failure its work is kept: resume it by task_id.
Subagent types:`

// taskSpec describes the task tool, if the agent has anyone to hand work to.
func (s *step) taskSpec(a *agent.Agent) (tools.Spec, bool) {
	description, policy := taskDescription, s.job.Policy(a, s.session())
	for _, subagent := range s.job.Agents.Subagents() {
		if policy.Decide(taskTool, subagent.Name).Action != config.Deny {
			description += fmt.Sprintf("\n- %s: %s", subagent.Name, cmp.Or(subagent.Description, "only when the user names it."))
		}
	}
	return tools.Spec{Name: taskTool, Permission: taskTool, Description: description, Schema: taskSchema(), Effect: tools.Command},
		description != taskDescription && int(s.session().GetDepth()) < s.job.Config.SubagentDepth
}

// assignment is a task call that has passed the gate.
type assignment struct {
	call   *coveyv1.ToolCall
	args   taskArgs
	child  string
	prompt *coveyv1.Prompted
}

// startTasks forks the views of a group of task calls at one moment, gives each child its prompt,
// and journals the calls as started. The workflow starts the children. Each of the three may be
// repeated.
func (s *step) startTasks(ctx context.Context, b *bench, calls []transcript.Call) error {
	var assignments []*assignment
	var waiting error
	busy := map[string]bool{}
	for _, task := range s.state().Tasks() {
		busy[task.ChildID] = true
	}
	for _, call := range calls {
		a, err := s.assign(ctx, b, call.ToolCall, busy)
		if errors.Is(err, errWaiting) {
			waiting = err
		} else if err != nil {
			return err
		} else if a != nil {
			assignments, busy[a.child] = append(assignments, a), true
		}
	}
	if len(assignments) == 0 {
		return waiting
	}

	if reason, err := hostRefusal(ctx, s.fork(ctx, b.sandbox, assignments)); err != nil {
		return err
	} else if reason != "" {
		return each(assignments, func(_ int, a *assignment) error {
			return s.refuse(ctx, a.call, "The subagent could not be given a copy of the project: "+reason)
		})
	}
	intents := make([]*coveyv1.CallStarted, len(assignments))
	err := each(assignments, func(i int, a *assignment) error {
		intents[i] = &coveyv1.CallStarted{CallId: a.call.GetId(), ChildId: a.child, Background: a.args.Background}
		return s.promptChild(ctx, a)
	})
	if err != nil {
		return err
	}
	return cmp.Or(s.begin(ctx, intents...), waiting)
}

// assign returns nil for a call that has been refused or that waits.
func (s *step) assign(ctx context.Context, b *bench, call *coveyv1.ToolCall, busy map[string]bool) (*assignment, error) {
	if decision, err := s.admit(ctx, b, call); decision == nil {
		return nil, err
	}
	args, err := tools.Decode[taskArgs](call.GetArguments())
	if err != nil {
		return nil, s.refuse(ctx, call, err.Error())
	}
	subagent, err := s.job.Agents.Subagent(args.SubagentType)
	if err != nil {
		return nil, s.refuse(ctx, call, err.Error())
	}
	session := s.session()
	a := &assignment{call: call, args: args, child: cmp.Or(args.TaskID, sessionid.Of(call.GetId()))}
	a.prompt = s.promptFor(subagent, a)
	if args.TaskID != "" {
		child, err := s.Log.State(ctx, args.TaskID)
		switch {
		case errors.Is(err, transcript.ErrUnknownSession), err == nil && child.Session.GetParentId() != session.GetId():
			return nil, s.refuse(ctx, call, fmt.Sprintf("You started no task with the id %q. Leave task_id out to start a new one.", args.TaskID))
		case err != nil:
			return nil, err
		case busy[args.TaskID]:
			return nil, s.refuse(ctx, call, "That task is still running. Its report will come when it ends.")
		}
		// The work of a map's target is merged only if it passes, however it is gone on with.
		a.prompt.Check, a.prompt.CheckAttempts = child.Assignment.GetCheck(), child.Assignment.GetCheckAttempts()
	}
	if subagent.ReadOnly || b.sandbox.GetReadOnly() {
		a.prompt.ReadOnly, a.prompt.ViewId, a.prompt.Check = true, b.sandbox.GetViewId(), ""
	}
	return a, nil
}

// promptFor returns the prompt of a subagent with a view of its own, and its parent's model by default.
func (s *step) promptFor(subagent *agent.Agent, a *assignment) *coveyv1.Prompted {
	prompt := &coveyv1.Prompted{
		Text: a.args.Prompt, TaskCallId: a.call.GetId(), ViewId: a.child, Agent: subagent.Name, Model: subagent.Model, Variant: subagent.Variant,
	}
	if subagent.Model == "" {
		prompt.Model, prompt.Variant = s.session().GetModel(), cmp.Or(subagent.Variant, s.session().GetVariant())
	}
	return prompt
}

func (s *step) fork(ctx context.Context, parent *hostv1.Sandbox, assignments []*assignment) error {
	writers := slices.DeleteFunc(slices.Clone(assignments), func(a *assignment) bool { return a.prompt.GetReadOnly() })
	if len(writers) == 0 {
		return nil
	}
	request := &hostv1.ForkRequest{Parent: parent}
	var calls []string
	for _, a := range writers {
		request.ViewIds, calls = append(request.ViewIds, a.child), append(calls, a.call.GetId())
	}
	request.Id = sessionid.Of(strings.Join(calls, " "))

	var conflicts map[string]string
	told := time.Now().Add(-progressInterval / 2)
	stream, err := s.Host.Fork(ctx, request)
	err = receive(stream, err, func(response *hostv1.ForkResponse) {
		if conflicts = response.GetConflicts(); response.GetProgress() != "" && time.Since(told) > progressInterval {
			told = time.Now()
			_ = s.notify(ctx, response.GetProgress()) // if the log is failing, the next append will say so
		}
	})
	for _, a := range writers {
		if note := conflicts[a.child]; note != "" {
			a.prompt.Text += "\n\n" + note
		}
	}
	return err
}

func (s *step) promptChild(ctx context.Context, a *assignment) error {
	parent := s.session()
	created := &coveyv1.Created{
		ParentId: parent.GetId(), RootId: parent.GetRootId(), Depth: parent.GetDepth() + 1, Tenant: parent.GetTenant(),
		Project: parent.GetProject(), Directory: parent.GetDirectory(), Title: transcript.Line(cmp.Or(a.args.Description, a.args.Prompt), titleBytes),
	}
	_, err := s.Log.Create(ctx, a.child, created, func(child *transcript.State) ([]*coveyv1.Event, error) {
		if child.Assignment.GetTaskCallId() == a.call.GetId() {
			return nil, nil
		}
		return transcript.Events(a.prompt), nil
	})
	return err
}
