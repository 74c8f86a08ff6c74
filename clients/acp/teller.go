package acp

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// teller turns a session's events into updates for the editor.
type teller struct {
	*session
	project string
	// past says that events are being replayed.
	past bool
	// text and thought are what deltas have shown of the reply that is being written.
	text, thought strings.Builder
	// outputs holds the end of each running call's output.
	outputs map[string]string
	// tasks gives the call of each running subagent, and activities what was last shown of it.
	tasks, activities map[string]string
	// finish is why the last reply ended.
	finish string
}

func newTeller(s *session, stored *coveyv1.Session) *teller {
	return &teller{session: s, project: stored.GetProject(), outputs: map[string]string{}, tasks: map[string]string{}, activities: map[string]string{}}
}

// replay tells the conversation up to a state of the session, without what was undone.
func (t *teller) replay(ctx context.Context, stored *coveyv1.Session) error {
	t.past = true
	defer func() { t.past = false }()
	for event, err := range t.client.Events(ctx, stored.GetId()) {
		if err != nil || event.GetSeq() > stored.GetLastSeq() {
			return err
		} else if !sdk.Undone(stored, event.GetSeq()) {
			t.event(event)
		}
	}
	return nil
}

// follow tells a turn to its end, and puts its asks to the editor.
func (t *teller) follow(ctx context.Context, job *sdk.Job, caller *coveyv1.Caller) (*coveyv1.Ended, error) {
	ctx, stop := context.WithCancel(ctx)
	asks := &asker{session: t.session, caller: caller, open: map[string]context.CancelFunc{}}
	defer asks.running.Wait()
	defer stop()
	watch := &coveyv1.WatchRequest{SessionId: job.ID, AfterSeq: job.Seq(), Tree: true, Deltas: true}
	err := t.client.Follow(ctx, watch, caller, func(batch *coveyv1.WatchResponse) bool {
		for _, event := range job.Apply(batch) {
			t.event(event)
		}
		if job.Ended() != nil {
			return false
		}
		t.deltas(batch.GetDeltas())
		t.subagents(job)
		asks.review(ctx, job)
		return true
	})
	t.usage(job)
	return job.Ended(), err
}

func (t *teller) event(event *coveyv1.Event) {
	switch kind := event.GetKind().(type) {
	case *coveyv1.Event_Prompted:
		if t.past {
			t.prompted(kind.Prompted)
		}
	case *coveyv1.Event_Replied:
		t.replied(kind.Replied)
	case *coveyv1.Event_CallStarted:
		if child := kind.CallStarted.GetChildId(); child != "" && !kind.CallStarted.GetBackground() {
			t.tasks[child] = kind.CallStarted.GetCallId()
		}
		t.send(acp.UpdateToolCall(acp.ToolCallId(kind.CallStarted.GetCallId()), acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
	case *coveyv1.Event_CallFinished:
		id := kind.CallFinished.GetCallId()
		delete(t.outputs, id)
		maps.DeleteFunc(t.tasks, func(_, call string) bool { return call == id })
		t.send(finishCall(kind.CallFinished, t.project))
	case *coveyv1.Event_TodosChanged:
		t.send(plan(kind.TodosChanged.GetTodos()))
	case *coveyv1.Event_Titled:
		t.send(acp.SessionUpdate{SessionInfoUpdate: &acp.SessionSessionInfoUpdate{Title: acp.PatchSet(kind.Titled.GetTitle())}})
	case *coveyv1.Event_Notice:
		t.notice(kind.Notice.GetText())
	case *coveyv1.Event_Parked:
		t.text.Reset()
		t.thought.Reset()
		t.notice("Waiting: " + kind.Parked.GetReason())
	case *coveyv1.Event_AgentSwitched:
		if !t.past {
			t.state.Lock()
			t.switchMode(kind.AgentSwitched.GetAgent())
			t.state.Unlock()
			t.announceMode()
		}
	}
}

func (t *teller) prompted(prompt *coveyv1.Prompted) {
	t.send(acp.UpdateUserMessageText(prompt.GetText()))
	for _, a := range prompt.GetAttachments() {
		if strings.HasPrefix(a.GetMediaType(), "image/") {
			t.send(acp.UpdateUserMessage(acp.ImageBlock(base64.StdEncoding.EncodeToString(a.GetData()), a.GetMediaType())))
		}
	}
}

func (t *teller) replied(replied *coveyv1.Replied) {
	var text, thought string
	for _, part := range replied.GetMessage().GetParts() {
		text, thought = text+part.GetText(), thought+part.GetReasoning()
	}
	t.complete(&t.thought, thought, acp.UpdateAgentThoughtText)
	t.complete(&t.text, text, acp.UpdateAgentMessageText)
	for _, part := range replied.GetMessage().GetParts() {
		if call := part.GetCall(); call != nil {
			t.send(startCall(call, t.dir))
		}
	}
	t.finish = replied.GetFinish()
}

// complete sends what deltas have not. A chunk cannot be taken back, so if some were lost, or came
// from an attempt that failed, the whole text follows them.
func (t *teller) complete(shown *strings.Builder, whole string, chunk func(string) acp.SessionUpdate) {
	rest, continues := strings.CutPrefix(whole, shown.String())
	if shown.Reset(); rest != "" && continues {
		t.send(chunk(rest))
	} else if rest != "" {
		t.send(chunk("\n\n" + whole))
	}
}

func (t *teller) deltas(deltas []*coveyv1.Delta) {
	var grown []string
	for _, delta := range deltas {
		switch id, text := delta.GetCallId(), delta.GetText(); delta.GetKind() {
		case coveyv1.DeltaKind_DELTA_KIND_TEXT:
			t.text.WriteString(text)
			t.send(acp.UpdateAgentMessageText(text))
		case coveyv1.DeltaKind_DELTA_KIND_REASONING:
			t.thought.WriteString(text)
			t.send(acp.UpdateAgentThoughtText(text))
		case coveyv1.DeltaKind_DELTA_KIND_TOOL_OUTPUT:
			output := t.outputs[id] + text
			if t.outputs[id] = output[max(0, len(output)-maxLiveOutput):]; !slices.Contains(grown, id) {
				grown = append(grown, id)
			}
		}
	}
	for _, id := range grown {
		t.send(showInCall(id, t.outputs[id]))
	}
}

// subagents shows what each is doing in the call that started it.
func (t *teller) subagents(job *sdk.Job) {
	for id, call := range t.tasks {
		child := job.Sessions[id]
		if line := strings.TrimSuffix(display.State(child)+": "+child.GetActivity(), ": "); child != nil && line != t.activities[id] {
			t.activities[id] = line
			t.send(showInCall(call, line))
		}
	}
}

func (t *teller) usage(job *sdk.Job) {
	root, total := job.Sessions[job.ID], &coveyv1.Usage{}
	for _, s := range job.Sessions {
		tally.Add(total, s.GetUsage())
	}
	update := &acp.SessionUsageUpdate{Used: root.GetContextTokens(), Size: root.GetContextLimit()}
	if !total.GetUnpriced() {
		update.Cost = &acp.Cost{Amount: total.GetCost(), Currency: "USD"}
	}
	if update.Size > 0 {
		t.send(acp.SessionUpdate{UsageUpdate: update})
	}
}

// plan leaves out cancelled items, for which the protocol has no status.
func plan(todos []*coveyv1.Todo) acp.SessionUpdate {
	entries := []acp.PlanEntry{}
	for _, todo := range todos {
		entry := acp.PlanEntry{Content: todo.GetContent(), Priority: acp.PlanEntryPriorityMedium, Status: acp.PlanEntryStatusPending}
		if p := todo.GetPriority(); p == "high" || p == "low" {
			entry.Priority = acp.PlanEntryPriority(p)
		}
		if s := todo.GetStatus(); s == "in_progress" || s == "completed" {
			entry.Status = acp.PlanEntryStatus(s)
		}
		if todo.GetStatus() != "cancelled" {
			entries = append(entries, entry)
		}
	}
	return acp.UpdatePlan(entries...)
}
