package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
)

const todoSchema = `{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":{` +
	`"content":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed","cancelled"]},` +
	`"priority":{"type":"string","enum":["high","medium","low"]}},"required":["content","status"]}}},"required":["todos"]}`

const questionSchema = `{"type":"object","properties":{"questions":{"type":"array","items":{"type":"object","properties":{` +
	`"question":{"type":"string"},"header":{"type":"string","description":"A label of a few words"},` +
	`"options":{"type":"array","items":{"type":"object","properties":{"label":{"type":"string"},"description":{"type":"string"}},"required":["label"]}},` +
	`"multiple":{"type":"boolean"}},"required":["question"]}}},"required":["questions"]}`

type planExitArgs struct {
	Plan string `json:"plan,omitempty" doc:"The plan in Markdown, or its summary and the path of its file"`
}

// conversationTools act on the conversation alone. Those that wait for the user count as edits,
// so that later calls wait with them.
var conversationTools = sync.OnceValue(func() []tool {
	return []tool{
		{run: (*step).writeTodos, Spec: tools.Spec{
			Name: "todowrite", Permission: "todowrite", Effect: tools.Edit, Schema: json.RawMessage(todoSchema),
			Description: "Replace your todo list, which the user sees and which outlasts compaction. " +
				"Use it for work of three or more steps, and update it as each one starts and ends.",
		}},
		{run: (*step).askQuestions, needsUser: true, Spec: tools.Spec{
			Name: "question", Permission: "question", Effect: tools.Edit, Schema: json.RawMessage(questionSchema),
			Description: "Ask the user, and wait. Only for choices that are theirs to make and that you cannot settle from the project. " +
				"Put the option that you recommend first. The user can always answer in their own words.",
		}},
		{run: (*step).exitPlan, needsUser: true, Spec: tools.Spec{
			Name: "plan_exit", Permission: "plan_exit", Effect: tools.Edit, Schema: tools.SchemaOf[planExitArgs](),
			Description: "Ask the user to approve your finished plan. If they do, you leave plan mode and carry it out.",
		}},
	}
})

func (s *step) writeTodos(ctx context.Context, call *coveyv1.ToolCall) error {
	changed, open := &coveyv1.TodosChanged{}, 0
	if json.Unmarshal([]byte(call.GetArguments()), changed) != nil || changed.GetTodos() == nil || slices.Contains(changed.GetTodos(), nil) {
		return s.refuse(ctx, call, `the argument "todos" must be an array of objects, each with a content and a status`)
	}
	for _, todo := range changed.GetTodos() {
		if todo.GetStatus() != "completed" && todo.GetStatus() != "cancelled" {
			open++
		}
	}
	return s.record(ctx, transcript.Result(call, fmt.Sprintf("Saved: %d of %d left to do.", open, len(changed.GetTodos())), false), changed)
}

func (s *step) askQuestions(ctx context.Context, call *coveyv1.ToolCall) error {
	var args struct{ Questions []*coveyv1.Question }
	if json.Unmarshal([]byte(call.GetArguments()), &args) != nil || len(args.Questions) == 0 || slices.Contains(args.Questions, nil) {
		return s.refuse(ctx, call, `the argument "questions" must be an array of objects, each with a question`)
	}
	ask := &coveyv1.Ask{Kind: coveyv1.AskKind_ASK_KIND_QUESTION, Title: transcript.Line(args.Questions[0].GetQuestion(), 200), Questions: args.Questions}
	return s.withApproval(ctx, call, ask, func(answer *coveyv1.Answer) (string, []proto.Message) {
		var b strings.Builder
		for i, q := range args.Questions {
			chosen := "(no answer)"
			if selections := answer.GetSelections(); i < len(selections) && len(selections[i].GetValues()) > 0 {
				chosen = strings.Join(selections[i].GetValues(), "; ")
			}
			fmt.Fprintf(&b, "%s\nThe user answered: %s\n", q.GetQuestion(), chosen)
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

// ownTools are those that the runner carries out itself.
func (s *step) ownTools() []tool {
	return slices.Concat(conversationTools(), []tool{memoryTool(), mapTool()})
}
