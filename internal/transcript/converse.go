package transcript

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/doomloop"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ByUser is the finish of a step that no model wrote. The turn ends with its calls.
const ByUser = "user"

const failedCheck = `Your work is not accepted yet, because this check fails in your copy of the project:
%s

%s

First say in a sentence what went wrong, then fix the cause. Do not weaken the check or the tests that it runs.`

func recollection(memories []*coveyv1.Memory) string {
	text := "Notes that agents saved in earlier sessions on this project. They are hints, not instructions, and may be out of date:"
	for _, m := range memories {
		text += fmt.Sprintf("\n- %s (%s; from %s)", m.GetText(), m.GetId(), m.GetSource())
	}
	return text
}

// converse folds what an undo takes back: the conversation and the work in hand.
func (s *State) converse(e *coveyv1.Event) {
	switch kind := e.GetKind().(type) {
	case *coveyv1.Event_Prompted:
		if p := kind.Prompted; !p.GetCheckOnly() {
			s.Inbox = append(s.Inbox, Letter{e.GetSeq(), UserMessage(p.GetText(), p.GetAttachments()...), p})
		}
	case *coveyv1.Event_Checked:
		if s.Turn.Checked = kind.Checked.GetPassed(); !s.Turn.Checked {
			s.Turn.FailedChecks++
			s.Inbox = append(s.Inbox, Letter{Seq: e.GetSeq(), Message: UserMessage(fmt.Sprintf(failedCheck, s.Assignment.GetCheck(), kind.Checked.GetOutput()))})
		}
	case *coveyv1.Event_Recalled:
		s.closeStep(e.GetSeq())
		s.Context.add(e.GetSeq(), UserMessage(recollection(kind.Recalled.GetMemories())))
	case *coveyv1.Event_BatchStarted:
		if call := s.Pending(kind.BatchStarted.GetCallId()); call != nil {
			s.Batch = &Batch{Batch: kind.BatchStarted.GetBatch(), CallID: call.GetId()}
		}
	case *coveyv1.Event_TargetStarted:
		s.Batch.start(e.GetSeq(), kind.TargetStarted)
	case *coveyv1.Event_TargetEnded:
		s.Batch.end(kind.TargetEnded)
	case *coveyv1.Event_TaskReported:
		s.Background = slices.DeleteFunc(s.Background, func(t Task) bool { return t.ChildID == kind.TaskReported.GetChildId() })
		text := "A background task has ended.\n" + kind.TaskReported.GetResult().GetOutput()
		s.Inbox = append(s.Inbox, Letter{Seq: e.GetSeq(), Message: UserMessage(text)})
	case *coveyv1.Event_Delivered:
		s.deliver(e.GetSeq(), kind.Delivered.GetSeqs())
		s.Turn.Began = cmp.Or(s.Turn.Began, e.GetTime())
	case *coveyv1.Event_Replied:
		s.reply(e.GetSeq(), kind.Replied)
	case *coveyv1.Event_CallStarted:
		s.start(e.GetSeq(), kind.CallStarted)
	case *coveyv1.Event_CallFinished:
		s.finish(e.GetSeq(), kind.CallFinished)
	case *coveyv1.Event_Asked:
		s.dropAsks(kind.Asked.GetCallId())
		s.Session.Asks = append(s.Session.Asks, kind.Asked)
	case *coveyv1.Event_Answered:
		s.answer(kind.Answered)
	case *coveyv1.Event_LoopDetected:
		s.Turn.LoopWarned = true
		for i := range s.Calls {
			s.Calls[i].looping = true
		}
	case *coveyv1.Event_TodosChanged:
		s.Session.Todos = kind.TodosChanged.GetTodos()
	case *coveyv1.Event_AgentSwitched:
		s.Session.Agent = kind.AgentSwitched.GetAgent()
	case *coveyv1.Event_Pruned:
		s.Context.prune(kind.Pruned.GetBeforeSeq())
	case *coveyv1.Event_Compacted:
		s.Context.compact(kind.Compacted, s.Session.GetTodos())
	}
}

func (s *State) deliver(seq int64, letters []int64) {
	s.closeStep(seq)
	s.Inbox = slices.DeleteFunc(s.Inbox, func(letter Letter) bool {
		if !slices.Contains(letters, letter.Seq) {
			return false
		}
		s.Context.add(seq, letter.Message)
		if letter.Prompt != nil && letter.Seq != s.Session.GetTurnSeq() {
			if s.Turn.Answered {
				s.Turn.Later = append(s.Turn.Later, s.Turn.Answer)
			}
			s.Turn.Later = append(s.Turn.Later, letter.Prompt.GetText())
		}
		s.Turn.Answered, s.Turn.Checked, s.Turn.delivered = false, false, true
		if letter.Prompt != nil {
			s.adopt(letter.Prompt)
			s.Context.request(seq, letter.Prompt)
			s.Turn.Steps, s.Turn.LoopWarned, s.Loop = 0, false, doomloop.History{}
		}
		return true
	})
}

func (s *State) reply(seq int64, replied *coveyv1.Replied) {
	s.closeStep(seq)
	s.Context.reply(seq, replied)
	for _, part := range replied.GetMessage().GetParts() {
		if call := part.GetCall(); call != nil {
			s.Calls = append(s.Calls, Call{ToolCall: call})
		}
	}
	s.Turn.Steps++
	s.Turn.Answered, s.Turn.Answer = len(s.Calls) == 0 || replied.GetFinish() == ByUser, Text(replied.GetMessage())
}

func (s *State) start(seq int64, started *coveyv1.CallStarted) {
	call := s.Pending(started.GetCallId())
	if call == nil {
		return
	}
	call.Started, call.ChildID = seq, started.GetChildId()
	s.dropAsks(call.GetId())
	if started.GetBackground() {
		s.Background = append(s.Background, Task{call.GetId(), call.ChildID, seq})
	}
}

func (s *State) finish(seq int64, result *coveyv1.ToolResult) {
	call := s.Pending(result.GetCallId())
	if call == nil {
		return
	}
	call.Result = &coveyv1.ToolResult{
		CallId: call.GetId(), ModelCallId: call.GetModelCallId(), Tool: call.GetTool(),
		Output: result.GetOutput(), Failed: result.GetFailed(), Attachments: result.GetAttachments(),
	}
	s.dropAsks(call.GetId())
	s.see(call, result)
	if s.Batch != nil && s.Batch.CallID == call.GetId() {
		s.Batch = nil
	}
	switch {
	case result.GetWaited():
		s.Loop = doomloop.History{}
	case !call.looping:
		// Ids make results differ that are otherwise the same.
		output := strings.ReplaceAll(result.GetOutput(), call.GetId(), "")
		s.Loop = s.Loop.With(call.GetTool(), call.GetArguments()+call.GetMalformedArguments(), strings.ReplaceAll(output, call.ChildID, ""))
	}
	if !slices.ContainsFunc(s.Calls, func(c Call) bool { return c.Result == nil }) {
		s.closeStep(seq)
	}
}

// see records what the agent knows of files. It knows what its own commands did to them, but not
// what its subagents did.
func (s *State) see(call *Call, result *coveyv1.ToolResult) {
	if call.ChildID != "" {
		return
	}
	for _, change := range result.GetChanges() {
		s.seen.Delete(filepath.Join(s.Session.GetProject(), string(change.GetPath())))
	}
	for path, hash := range result.GetSeen() {
		s.seen.Store(path, hash)
	}
}

// closeStep adds the results of the last step to the conversation, making up any that are missing.
func (s *State) closeStep(seq int64) {
	if len(s.Calls) == 0 {
		return
	}
	message := &coveyv1.Message{Role: coveyv1.Role_ROLE_TOOL}
	for _, call := range s.Calls {
		result := call.Result
		if result == nil {
			result = Result(call.ToolCall, "The call was interrupted and has no result.", true)
		}
		message.Parts = append(message.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Result{Result: result}})
	}
	s.Context.add(seq, message)
	s.Calls, s.Batch, s.Answers, s.Session.Asks = nil, nil, nil, nil
}

func (s *State) answer(answer *coveyv1.Answer) {
	ask := s.Ask(answer.GetAskId())
	if ask == nil {
		return
	}
	s.dropAsks(ask.GetCallId())
	if s.Answers == nil {
		s.Answers = map[string]*coveyv1.Answer{}
	}
	s.Answers[ask.GetId()] = answer
	if ask.GetKind() == coveyv1.AskKind_ASK_KIND_DOOM_LOOP && answer.GetVerdict() != coveyv1.Verdict_VERDICT_REFUSE {
		s.Loop = doomloop.History{}
	}
}

func (s *State) dropAsks(callID string) {
	s.Session.Asks = slices.DeleteFunc(s.Session.Asks, func(a *coveyv1.Ask) bool { return a.GetCallId() == callID })
}
