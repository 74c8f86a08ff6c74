package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/search"
	"github.com/covey-dev/covey/workers/tools"
)

// tool is one that an agent may call.
type tool struct {
	tools.Spec
	// run is nil for a tool of the sandbox, and for task. Its errors are those of the activity.
	run func(s *step, ctx context.Context, call *coveyv1.ToolCall) error
	// needsUser tools are offered only where someone can answer.
	needsUser bool
}

type todoArgs struct {
	Todos []struct {
		Content  string `json:"content"`
		Status   string `json:"status" enum:"pending,in_progress,completed,cancelled"`
		Priority string `json:"priority,omitempty" enum:"high,medium,low"`
	} `json:"todos" empty:"ok"`
}

type questionArgs struct {
	Questions []struct {
		Question string `json:"question"`
		Header   string `json:"header,omitempty" doc:"A label of a few words"`
		Options  []struct {
			Label       string `json:"label"`
			Description string `json:"description,omitempty"`
		} `json:"options,omitempty"`
		Multiple bool `json:"multiple,omitempty"`
	} `json:"questions"`
}

type planExitArgs struct {
	Plan string `json:"plan,omitempty" doc:"The plan in Markdown, or its summary and the path of its file"`
}

// conversationTools act on the conversation alone. Those that wait for the user count as edits,
// so that later calls wait with them.
var conversationTools = sync.OnceValue(func() []tool {
	return []tool{
		{run: (*step).writeTodos, Spec: tools.Spec{
			Name: "todowrite", Permission: "todowrite", Effect: tools.Edit, Schema: tools.SchemaOf[todoArgs](),
			Description: "Replace your todo list, which the user sees and which outlasts compaction. " +
				"Use it for work of three or more steps, and update it as each one starts and ends.",
		}},
		{run: (*step).askQuestions, needsUser: true, Spec: tools.Spec{
			Name: "question", Permission: "question", Effect: tools.Edit, Schema: tools.SchemaOf[questionArgs](),
			Description: "Ask the user, and wait. Only for choices that are theirs to make and that you cannot settle from the project. " +
				"Put the option that you recommend first. The user can always answer in their own words.",
		}},
		{run: (*step).exitPlan, needsUser: true, Spec: tools.Spec{
			Name: "plan_exit", Permission: "plan_exit", Effect: tools.Edit, Schema: tools.SchemaOf[planExitArgs](),
			Description: "Ask the user to approve your finished plan. If they do, you leave plan mode and carry it out.",
		}},
	}
})

// toolbox lists every tool that exists for this agent, whatever its rules say, in a fixed order.
func (s *step) toolbox(a *agent.Agent) []tool {
	var box []tool
	for _, spec := range tools.Specs() {
		box = append(box, tool{Spec: spec})
	}
	if cfg := s.job.Config; cfg.WebSearch.URL != "" {
		box = append(box, searchTool(search.WebSpec, search.Web, cfg.WebSearch))
	}
	if cfg := s.job.Config; cfg.Sourcegraph.URL != "" {
		box = append(box, searchTool(search.SourcegraphSpec, search.Sourcegraph, cfg.Sourcegraph))
	}
	if spec, ok := s.taskSpec(a); ok {
		box = append(box, tool{Spec: spec})
	}
	return append(box, conversationTools()...)
}

func findTool(box []tool, name string) (tool, bool) {
	i := slices.IndexFunc(box, func(t tool) bool { return t.Name == name })
	if i < 0 {
		return tool{}, false
	}
	return box[i], true
}

func searchTool(spec tools.Spec, find func(context.Context, config.Endpoint, string) (string, error), endpoint config.Endpoint) tool {
	return tool{Spec: spec, run: func(s *step, ctx context.Context, call *coveyv1.ToolCall) error {
		if s.info.IsLocalActivity {
			return errSlow
		}
		found, err := find(ctx, endpoint, call.GetArguments())
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return s.refuse(ctx, call, err.Error())
		}
		return s.record(ctx, transcript.Result(call, found, false))
	}}
}

func (s *step) writeTodos(ctx context.Context, call *coveyv1.ToolCall) error {
	args, err := tools.Decode[todoArgs](call.GetArguments())
	if err != nil {
		return s.refuse(ctx, call, err.Error())
	}
	changed, open := &coveyv1.TodosChanged{}, 0
	for _, todo := range args.Todos {
		changed.Todos = append(changed.Todos, &coveyv1.Todo{Content: todo.Content, Status: todo.Status, Priority: todo.Priority})
		if todo.Status == "pending" || todo.Status == "in_progress" {
			open++
		}
	}
	return s.record(ctx, transcript.Result(call, fmt.Sprintf("Saved: %d of %d left to do.", open, len(args.Todos)), false), changed)
}

func (s *step) askQuestions(ctx context.Context, call *coveyv1.ToolCall) error {
	args, err := tools.Decode[questionArgs](call.GetArguments())
	if err != nil {
		return s.refuse(ctx, call, err.Error())
	} else if len(args.Questions) == 0 {
		return s.refuse(ctx, call, "questions is empty")
	}
	ask := &coveyv1.Ask{Kind: coveyv1.AskKind_ASK_KIND_QUESTION, Title: transcript.Line(args.Questions[0].Question, 200)}
	for _, q := range args.Questions {
		question := &coveyv1.Question{Question: q.Question, Header: q.Header, Multiple: q.Multiple}
		for _, option := range q.Options {
			question.Options = append(question.Options, &coveyv1.Choice{Label: option.Label, Description: option.Description})
		}
		ask.Questions = append(ask.Questions, question)
	}
	return s.withApproval(ctx, call, ask, func(answer *coveyv1.Answer) (string, []proto.Message) {
		var b strings.Builder
		for i, q := range args.Questions {
			chosen := "(no answer)"
			if selections := answer.GetSelections(); i < len(selections) && len(selections[i].GetValues()) > 0 {
				chosen = strings.Join(selections[i].GetValues(), "; ")
			}
			fmt.Fprintf(&b, "%s\nThe user answered: %s\n", q.Question, chosen)
		}
		return b.String(), nil
	})
}

func (s *step) exitPlan(ctx context.Context, call *coveyv1.ToolCall) error {
	args, err := tools.Decode[planExitArgs](call.GetArguments())
	if err == nil && !s.isRoot() {
		err = errors.New("only the root agent can leave plan mode")
	}
	if err != nil {
		return s.refuse(ctx, call, err.Error())
	}
	ask := &coveyv1.Ask{Kind: coveyv1.AskKind_ASK_KIND_PLAN, Title: "Leave plan mode and carry out the plan", Detail: args.Plan}
	return s.withApproval(ctx, call, ask, func(*coveyv1.Answer) (string, []proto.Message) {
		return "The user approved the plan. You may now change the project: carry it out.", []proto.Message{&coveyv1.AgentSwitched{Agent: agent.Build}}
	})
}

// withApproval finishes a call whose whole work is to ask.
func (s *step) withApproval(ctx context.Context, call *coveyv1.ToolCall, ask *coveyv1.Ask, approved func(*coveyv1.Answer) (string, []proto.Message)) error {
	answer, err := s.ask(ctx, call, ask)
	if err != nil {
		return err
	} else if answer.GetVerdict() == coveyv1.Verdict_VERDICT_REFUSE {
		return s.refuse(ctx, call, answer.GetReason())
	}
	output, effects := approved(answer)
	return s.record(ctx, transcript.Result(call, output, false), effects...)
}
