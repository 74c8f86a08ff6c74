package transcript

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/covey-dev/covey/internal/budget"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// drawLog makes a log in which any event may follow any other, as an import could bring.
func drawLog(t *rapid.T) []*coveyv1.Event {
	payloads := []proto.Message{&coveyv1.Created{Project: "/p"}}
	var calls []string
	for range rapid.IntRange(0, 60).Draw(t, "length") {
		next := int64(len(payloads) + 1)
		earlier := rapid.Int64Range(1, next).Draw(t, "earlier")
		call := rapid.SampledFrom(append(calls[max(0, len(calls)-3):len(calls):len(calls)], "none")).Draw(t, "call")
		reply := &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Text{Text: "words"}}}}
		for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
			id := fmt.Sprint(next, "-", i)
			reply.Parts = append(reply.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: &coveyv1.ToolCall{Id: id, Tool: "read", Arguments: "{}"}}})
		}
		finished := &coveyv1.ToolResult{CallId: call, Output: strings.Repeat("output ", 100)}
		payload := rapid.SampledFrom([]proto.Message{
			&coveyv1.Replied{Message: reply, Usage: &coveyv1.Usage{InputTokens: 10}}, finished, proto.Clone(finished),
			&coveyv1.Prompted{Text: fmt.Sprint("prompt ", next)}, &coveyv1.Delivered{Seqs: []int64{next - 1, earlier}},
			&coveyv1.CallStarted{CallId: call, ChildId: "child", Background: next%2 == 0}, &coveyv1.TaskReported{ChildId: "child"},
			&coveyv1.Ask{Id: "ask", CallId: call}, &coveyv1.Answer{AskId: "ask"}, &coveyv1.LoopDetected{},
			&coveyv1.Pruned{BeforeSeq: earlier}, &coveyv1.Compacted{Summary: "notes", BeforeSeq: earlier},
			&coveyv1.CancelRequested{}, &coveyv1.Ended{}, &coveyv1.Undone{FromSeq: earlier}, &coveyv1.Redone{},
		}).Draw(t, "payload")
		if _, replied := payload.(*coveyv1.Replied); replied {
			for _, part := range reply.GetParts()[1:] {
				calls = append(calls, part.GetCall().GetId())
			}
		}
		payloads = append(payloads, payload)
	}
	return numbered(0, payloads...)
}

func numbered(after int, payloads ...proto.Message) []*coveyv1.Event {
	events := Events(payloads...)
	for i, e := range events {
		e.SessionId, e.Seq = "s", int64(after+i+1)
	}
	return events
}

func fold(events []*coveyv1.Event) *State {
	return New(New(nil).With(events...).Session.GetUndone()).With(events...)
}

func sameMessages(a, b []*coveyv1.Message) bool {
	return slices.EqualFunc(a, b, func(x, y *coveyv1.Message) bool { return proto.Equal(x, y) })
}

func TestEveryCallKeepsItsResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := drawLog(t)
		var waiting []string
		for _, message := range fold(append(log, numbered(len(log), &coveyv1.Ended{})...)).Context.Messages {
			var calls, results []string
			for _, part := range message.GetParts() {
				if call := part.GetCall(); call != nil {
					calls = append(calls, call.GetId())
				} else if result := part.GetResult(); result != nil {
					results = append(results, result.GetCallId())
				}
			}
			if !slices.Equal(waiting, results) {
				t.Fatalf("calls %v are followed by results %v", waiting, results)
			}
			waiting = calls
		}
		if len(waiting) > 0 {
			t.Fatalf("calls %v have no results", waiting)
		}
	})
}

func TestFoldingStepByStepEqualsFoldingAtOnceAndLeavesEarlierStatesAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := drawLog(t)
		hidden := fold(log).Session.GetUndone()
		states := []*State{New(hidden)}
		for i, e := range log {
			states = append(states, states[i].With(e))
		}
		for i, got := range states {
			want := New(hidden).With(log[:i]...)
			if !proto.Equal(got.Session, want.Session) || !sameMessages(got.Context.Messages, want.Context.Messages) ||
				!slices.Equal(got.Tasks(), want.Tasks()) || !slices.Equal(got.Due(), want.Due()) {
				t.Fatalf("the states after %d events differ", i)
			}
		}
	})
}

func TestTheContextOnlyGrowsUntilItIsShrunk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := New(nil)
		for _, e := range drawLog(t) {
			before := state.Context.Messages
			state = state.With(e)
			if after := state.Context.Messages; e.GetPruned() == nil && e.GetCompacted() == nil && !slices.Equal(before, after[:len(before)]) {
				t.Fatalf("%v changed earlier messages", e)
			}
		}
	})
}

func TestUndoRestoresTheConversationAndRedoTakesThatBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := slices.DeleteFunc(drawLog(t), func(e *coveyv1.Event) bool { return e.GetUndone() != nil || e.GetRedone() != nil })
		cut := rapid.IntRange(1, len(log)).Draw(t, "cut")
		ended := func() []*coveyv1.Event { return Events(&coveyv1.Ended{}) }
		log = slices.Concat(log[:cut], ended(), log[cut:], ended(), Events(&coveyv1.Undone{FromSeq: int64(cut + 2)}, &coveyv1.Redone{}))
		for i, e := range log {
			e.Seq = int64(i + 1)
		}
		early, whole, undone := fold(log[:cut+1]), fold(log[:len(log)-2]), fold(log[:len(log)-1])
		if !sameMessages(undone.Context.Messages, early.Context.Messages) || !proto.Equal(undone.Session.GetUsage(), whole.Session.GetUsage()) {
			t.Fatal("undo should rewind the conversation and keep the cost")
		}
		if !sameMessages(fold(log).Context.Messages, whole.Context.Messages) {
			t.Fatal("redo should restore the conversation")
		}
	})
}

func TestAPlannedPruneFreesWhatItPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := drawLog(t)
		state := New(nil).With(log...)
		before, freed := state.Context.PlanPrune(rapid.IntRange(1, 600).Draw(t, "keep"))
		total := state.Context.total
		if got := total - state.With(numbered(len(log), &coveyv1.Pruned{BeforeSeq: before})...).Context.total; got != freed {
			t.Fatalf("freed %d tokens, not %d", got, freed)
		}
	})
}

func TestAnImportedLogThatBeginsWithAResultCanBeCompacted(t *testing.T) {
	result := UserMessage("output")
	result.Role = coveyv1.Role_ROLE_TOOL
	state := fold(numbered(0, &coveyv1.Created{}, &coveyv1.Replied{Message: result}, &coveyv1.Compacted{Summary: "notes"}))
	if n := len(state.Context.Messages); n != 2 {
		t.Errorf("%d messages, want the notes and the result", n)
	}
}

func TestANewTurnTakesUpNoWorkThatAnImportedLogLeft(t *testing.T) {
	calling := &coveyv1.Message{Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Call{Call: &coveyv1.ToolCall{Id: "c", Tool: "map"}}}}}
	state := fold(numbered(0, &coveyv1.Created{}, &coveyv1.Replied{Message: calling},
		&coveyv1.Ask{Id: "ask", CallId: "c"}, &coveyv1.Answer{AskId: "ask", Verdict: coveyv1.Verdict_VERDICT_ONCE},
		&coveyv1.BatchStarted{CallId: "c", Batch: &coveyv1.Batch{Check: "true"}}, &coveyv1.CallStarted{CallId: "c", ChildId: "child", Background: true},
		&coveyv1.Prompted{Text: "hello"}))
	if len(state.Calls)+len(state.Answers)+len(state.Tasks()) > 0 || state.Batch != nil {
		t.Errorf("still in hand: %v, %v, %v, %v", state.Calls, state.Answers, state.Tasks(), state.Batch)
	}
}

func TestAReplyDoesNotEndAParkAtTheBudget(t *testing.T) {
	state := fold(numbered(0, &coveyv1.Created{}, &coveyv1.Prompted{Text: "work"}, &coveyv1.Parked{Budget: true}, &coveyv1.Replied{}))
	if !state.Session.GetOverBudget() {
		t.Error("the job no longer shows that its subagent is over the budget")
	}
}

func TestAReplyWithNoUsageCountsAgainstABudgetByEstimate(t *testing.T) {
	state := fold(numbered(0, &coveyv1.Created{}, &coveyv1.Prompted{Text: strings.Repeat("x", 1000*BytesPerToken)},
		&coveyv1.Delivered{Seqs: []int64{2}}, &coveyv1.Replied{Usage: &coveyv1.Usage{}}))
	if state.Turn.Spent.Tokens < 1000 || state.Session.GetUsage().GetInputTokens() != 0 {
		t.Errorf("the budget counts %d tokens, and the session shows %v", state.Turn.Spent.Tokens, state.Session.GetUsage())
	}
}

func TestAWaitForATenantsQuotaIsNoFailureAndNeedsNoResume(t *testing.T) {
	events := numbered(0, &coveyv1.Created{}, &coveyv1.Prompted{Text: "work"}, &coveyv1.Parked{Budget: true, Until: timestamppb.Now()}, &coveyv1.Replied{})
	if parked := fold(events[:3]); parked.Turn.Failures > 0 || parked.Session.GetOverBudget() || parked.Session.GetStatus() != coveyv1.Status_STATUS_PARKED {
		t.Errorf("%d failures, and the session is %v", parked.Turn.Failures, parked.Session)
	}
	if fold(events).Turn.Parked != nil {
		t.Error("a reply did not end the wait")
	}
}

func TestALifetimeAddsUpTurnsButNotTheTimeBetweenThem(t *testing.T) {
	turn := func(seq int64) []proto.Message {
		return []proto.Message{&coveyv1.Prompted{Text: "work"}, &coveyv1.Delivered{Seqs: []int64{seq}}, &coveyv1.Replied{Usage: &coveyv1.Usage{OutputTokens: 7}}}
	}
	events := numbered(0, slices.Concat([]proto.Message{&coveyv1.Created{}}, turn(2), []proto.Message{&coveyv1.Ended{}}, turn(6))...)
	for i, e := range events {
		e.Time = timestamppb.New(time.Unix(int64(i), 0))
	}
	if got, want := fold(events).Lifetime(time.Unix(10, 0)), (budget.Amount{Tokens: 14, Steps: 2, Time: (2 + 4) * time.Second}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
