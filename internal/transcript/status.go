package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const activityBytes = 160

// describe brings up to date what people are told of the session.
func (s *State) describe() {
	status, activity := s.status()
	s.Session.Status, s.Session.Activity = status, activity
	s.Session.Batch, s.Session.OverBudget = s.Batch.progress(), s.overBudget()
	s.Session.ContextTokens = int64(s.Context.Estimate(0))
}

func (s *State) status() (coveyv1.Status, string) {
	switch {
	case s.Turn.Ended.GetOutcome() == coveyv1.Outcome_OUTCOME_FAILED:
		return coveyv1.Status_STATUS_FAILED, s.Turn.Ended.GetError()
	case !s.Turn.Open:
		return coveyv1.Status_STATUS_IDLE, ""
	case s.Turn.Stop != nil:
		return coveyv1.Status_STATUS_CALLING_TOOLS, "stopping"
	case len(s.Session.GetAsks()) > 0:
		return coveyv1.Status_STATUS_WAITING_FOR_USER, s.Session.GetAsks()[0].GetTitle()
	case s.Turn.Parked != nil:
		return coveyv1.Status_STATUS_PARKED, s.Turn.Parked.GetReason()
	case !s.Turn.delivered && s.Session.GetParentId() != "":
		return coveyv1.Status_STATUS_QUEUED, ""
	case s.Turn.Compaction != nil:
		return coveyv1.Status_STATUS_THINKING, "compacting"
	case s.Batch != nil:
		return coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS, fmt.Sprintf("%d of %d done, %d failed", s.Batch.Passed+s.Batch.Failed, s.Batch.Size(), s.Batch.Failed)
	}
	subagents := 0
	for _, call := range s.Calls {
		switch {
		case call.Result != nil:
		case call.ChildID != "":
			subagents++
		case subagents == 0 || call.Started != 0:
			return coveyv1.Status_STATUS_CALLING_TOOLS, Describe(call.ToolCall)
		}
	}
	if subagents > 0 || (s.Turn.Answered && len(s.Background) > 0) {
		return coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS, fmt.Sprintf("%d not yet merged", subagents+len(s.Background))
	}
	return coveyv1.Status_STATUS_THINKING, ""
}

// Describe says in one short line what a call does.
func Describe(call *coveyv1.ToolCall) string {
	var a struct{ Command, FilePath, Pattern, URL, Query, Description string }
	_ = json.Unmarshal([]byte(call.GetArguments()), &a) // a field of the wrong type is just not shown
	return Line(call.GetTool()+" "+cmp.Or(a.Command, a.FilePath, a.Pattern, a.URL, a.Query, a.Description), activityBytes)
}
