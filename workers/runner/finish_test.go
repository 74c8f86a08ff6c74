package runner

import (
	"context"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workflows"
)

func calling(finish, tool string, ids ...string) *coveyv1.Replied {
	message := &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT}
	for _, id := range ids {
		message.Parts = append(message.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: &coveyv1.ToolCall{Id: id, Tool: tool}}})
	}
	return &coveyv1.Replied{Message: message, Finish: finish}
}

func TestAReportLeftByACancelledTurnWaitsForTheNextPrompt(t *testing.T) {
	cancelled := []proto.Message{
		&coveyv1.Prompted{Text: "work"}, &coveyv1.Delivered{Seqs: []int64{2}}, &coveyv1.CancelRequested{},
		&coveyv1.TaskReported{ChildId: "child"}, &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_CANCELLED},
	}
	for name, turn := range map[string][]proto.Message{
		"a compaction": {&coveyv1.CompactionRequested{}, &coveyv1.Compacted{Summary: "notes"}},
		"the user's command": {
			&coveyv1.Prompted{Text: "!ls"}, &coveyv1.Delivered{Seqs: []int64{7}},
			calling(transcript.ByUser, "bash", "ls"), &coveyv1.ToolResult{CallId: "ls"},
		},
	} {
		s, o := subagentAfter(t, append(cancelled, turn...)...)
		o.state.Turn.Answer = "none" // Without one, a subagent has a model write its report.
		if next := s.due(); next != workflows.Finish {
			t.Errorf("after %s comes %s", name, next)
		} else if err := s.finish(t.Context()); err != nil || o.state.Turn.Open {
			t.Errorf("%s did not end: %v", name, err)
		} else if err := s.append(t.Context(), &coveyv1.Prompted{Text: "go on"}); err != nil || len(o.state.Due()) != 2 {
			t.Errorf("after %s, a prompt is sent with the events %v: %v", name, o.state.Due(), err)
		}
	}
}

func TestTheSubagentThatIsMergedFirstWakesItsParentThoughItStartedLast(t *testing.T) {
	for _, first := range []bool{true, false} {
		children := map[bool]string{first: "s", !first: "sibling"}
		s, _ := subagentAfter(t, &coveyv1.Prompted{Text: "work"}, calling("tool_calls", taskTool, "1", "2"),
			&coveyv1.CallStarted{CallId: "2", ChildId: children[false]}, &coveyv1.CallStarted{CallId: "1", ChildId: children[true]})
		woken := false
		s.Wake = func(context.Context, string) error { woken = true; return nil }
		if err := s.wakeParent(t.Context()); err != nil || woken != first {
			t.Errorf("first to be merged: %t; woke its parent: %t; %v", first, woken, err)
		}
	}
}

type archives struct {
	*oneSession
	texts []string
}

func (a *archives) Archive(_ context.Context, _ *coveyv1.Session, text string) error {
	a.texts = append(a.texts, text)
	return nil
}

func TestACompactionDoesNotMakeTheLastPromptSearchableAgain(t *testing.T) {
	s, o := subagentAfter(t, &coveyv1.Prompted{Text: "work"})
	log := &archives{oneSession: o}
	s.Log = log
	for _, next := range [][]proto.Message{nil, {&coveyv1.Ended{}, &coveyv1.CompactionRequested{}}} {
		if err := s.append(t.Context(), next...); err != nil {
			t.Fatal(err)
		} else if err := s.archive(t.Context(), ""); err != nil || len(log.texts) != 1 {
			t.Errorf("archived %q: %v", log.texts, err)
		}
	}
}

func TestQueuedAndSteeringPromptsAreSearchable(t *testing.T) {
	answer := &coveyv1.Replied{Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: transcript.UserMessage("answer").GetParts()}}
	s, o := subagentAfter(t, &coveyv1.Prompted{Text: "first"}, &coveyv1.Prompted{Text: "queued", Queued: true}, &coveyv1.Prompted{Text: "steering"},
		&coveyv1.Delivered{Seqs: []int64{2, 4}}, answer, &coveyv1.Delivered{Seqs: []int64{3}})
	log := &archives{oneSession: o}
	s.Log = log
	if err := s.archive(t.Context(), "last"); err != nil || !slices.Equal(log.texts, []string{"first\nsteering\nanswer\nqueued\nlast"}) {
		t.Errorf("archived %q: %v", log.texts, err)
	}
}
