package transcript

import (
	"cmp"
	"slices"

	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	rememberedRequests = 16
	answerPreviewBytes = 2000
)

// account folds what stays true after an undo: who the session is, its turns and what it cost.
func (s *State) account(e *coveyv1.Event) {
	session := s.Session
	session.LastSeq, session.Updated = e.GetSeq(), e.GetTime()
	switch kind := e.GetKind().(type) {
	case *coveyv1.Event_Created:
		c := kind.Created
		session.Id, session.Created = e.GetSessionId(), e.GetTime()
		session.ParentId, session.RootId = c.GetParentId(), cmp.Or(c.GetRootId(), e.GetSessionId())
		session.Project, session.Directory = c.GetProject(), c.GetDirectory()
		session.Title, session.Depth, session.Tenant = c.GetTitle(), c.GetDepth(), c.GetTenant()
	case *coveyv1.Event_Prompted:
		s.Redoable = 0
		if id := kind.Prompted.GetRequestId(); id != "" {
			recent := s.requests[max(0, len(s.requests)-rememberedRequests):]
			s.requests = append(slices.Clip(recent), request{id, e.GetSeq()})
		}
		if answer := s.Turn.Ended.GetAnswer(); s.open(e) {
			s.Assignment = kind.Prompted
			s.adopt(kind.Prompted)
			if kind.Prompted.GetCheckOnly() {
				s.Turn.Answered, s.Turn.delivered, s.Turn.Answer = true, true, answer
			}
		}
	case *coveyv1.Event_CompactionRequested:
		if s.open(e) {
			s.Assignment, s.Turn.Answered, s.Turn.delivered = nil, true, true
		}
		s.Turn.Compaction = kind.CompactionRequested
	case *coveyv1.Event_Replied:
		if session.Steps++; kind.Replied.GetFinish() != ByUser {
			s.spend(kind.Replied.GetMessage().GetModel(), kind.Replied.GetUsage())
			step := budget.Amount{Steps: 1}
			if tally.Tokens(kind.Replied.GetUsage()) == 0 { // the provider reports no usage, and a budget must still run out
				step.Tokens = int64(s.Context.Estimate(0) + tokens(kind.Replied.GetMessage()))
			}
			s.charge(step)
			s.recover()
		}
		session.ContextLimit = kind.Replied.GetContextLimit()
	case *coveyv1.Event_Compacted:
		s.recover()
		s.Turn.Compaction = nil
	case *coveyv1.Event_CallFinished:
		if session.CallsByTool == nil {
			session.CallsByTool = map[string]int64{}
		}
		session.CallsByTool[kind.CallFinished.GetTool()]++
		s.count(kind.CallFinished)
	case *coveyv1.Event_TaskReported, *coveyv1.Event_TargetEnded:
		s.count(ResultOf(e))
	case *coveyv1.Event_Budgets:
		s.Turn.Budgets = &coveyv1.Budgets{
			Job: cmp.Or(kind.Budgets.GetJob(), s.Turn.Budgets.GetJob()), Child: cmp.Or(kind.Budgets.GetChild(), s.Turn.Budgets.GetChild()),
		}
	case *coveyv1.Event_Spent:
		if s.spend(kind.Spent.GetModel(), kind.Spent.GetUsage()); kind.Spent.GetAnswer() != "" {
			s.Turn.Consulted = kind.Spent
			s.recover()
		}
	case *coveyv1.Event_Titled:
		session.Title, s.Named = cmp.Or(kind.Titled.GetTitle(), session.GetTitle()), true
	case *coveyv1.Event_PolicyChanged:
		s.Policy = kind.PolicyChanged.GetPolicy()
	case *coveyv1.Event_Notice:
		s.Turn.Noticed = kind.Notice.GetText()
	case *coveyv1.Event_Parked:
		s.Turn.Parked = kind.Parked
		if kind.Parked.GetUntil() != nil && !kind.Parked.GetBudget() {
			s.Turn.Failures++
			s.Turn.FailingSince = cmp.Or(s.Turn.FailingSince, e.GetTime().GetSeconds())
		}
	case *coveyv1.Event_Resumed:
		s.Turn.Parked = nil
	case *coveyv1.Event_CancelRequested:
		if s.Turn.Open && s.Turn.Stop == nil {
			s.Turn.Stop, session.Asks = kind.CancelRequested, nil
		}
	case *coveyv1.Event_Ended:
		s.spent = s.Lifetime(e.GetTime().AsTime())
		s.end(e.GetSeq(), kind.Ended)
	case *coveyv1.Event_Undone:
		session.Undone = append(session.Undone, &coveyv1.SeqRange{First: kind.Undone.GetFromSeq(), Last: e.GetSeq()})
		s.Redoable++
		s.Rewinds++
	case *coveyv1.Event_Redone:
		if s.Redoable > 0 {
			session.Undone = session.GetUndone()[:len(session.GetUndone())-1]
			s.Redoable--
			s.Rewinds++
		}
	}
}

// open starts a turn unless one is running.
func (s *State) open(e *coveyv1.Event) bool {
	if s.Turn.Open {
		return false
	}
	// Only an imported log can have work in hand between turns, and none of it is ours to do.
	s.closeStep(e.GetSeq())
	s.Background, s.Answers, s.Session.Asks = nil, nil, nil
	s.Turn = Turn{Open: true, Budgets: s.Turn.Budgets, changed: map[string]bool{}}
	s.Session.TurnSeq, s.Session.TurnStarted = e.GetSeq(), e.GetTime()
	s.Session.Ended, s.Session.ChangedFiles = nil, 0
	s.Context.requests = nil
	return true
}

func (s *State) end(seq int64, ended *coveyv1.Ended) {
	s.closeStep(seq)
	s.Turn = Turn{Ended: ended, EndedSeq: seq}
	s.Background = nil
	// A report tells of a merge that has happened, so the next turn must still hear it.
	s.Inbox = slices.DeleteFunc(s.Inbox, func(l Letter) bool { return l.Prompt != nil })
	s.Session.Ended = &coveyv1.Ended{
		Outcome: ended.GetOutcome(), Error: ended.GetError(), Answer: Clip(ended.GetAnswer(), answerPreviewBytes),
	}
}

func (s *State) adopt(p *coveyv1.Prompted) {
	session := s.Session
	if p.GetVariant() != "" || (p.GetModel() != "" && p.GetModel() != session.GetModel()) {
		session.Variant = p.GetVariant()
	}
	session.Agent, session.Model = cmp.Or(p.GetAgent(), session.GetAgent()), cmp.Or(p.GetModel(), session.GetModel())
}

// recover notes a good reply from the provider. A subagent may have used up the budget meanwhile.
func (s *State) recover() {
	s.Turn.Replied, s.Turn.Failures, s.Turn.FailingSince = true, 0, 0
	if !s.overBudget() {
		s.Turn.Parked = nil
	}
}

// overBudget says that the agent waits for the job's budget to be raised. One that waits for its
// tenant's tries again by itself.
func (s *State) overBudget() bool {
	return s.Turn.Parked.GetBudget() && s.Turn.Parked.GetUntil() == nil
}

func (s *State) count(result *coveyv1.ToolResult) {
	if s.Turn.changed == nil {
		return
	}
	for _, change := range result.GetChanges() {
		s.Turn.changed[string(change.GetPath())] = true
	}
	s.Session.ChangedFiles = int64(len(s.Turn.changed))
}

func (s *State) charge(amount budget.Amount) {
	s.Turn.Spent, s.spent = s.Turn.Spent.Plus(amount), s.spent.Plus(amount)
}

func (s *State) spend(model string, usage *coveyv1.Usage) {
	if usage == nil {
		return
	}
	s.charge(budget.Of(usage))
	if s.Session.UsageByModel == nil {
		s.Session.UsageByModel = map[string]*coveyv1.Usage{}
	}
	if s.Session.UsageByModel[model] == nil {
		s.Session.UsageByModel[model] = &coveyv1.Usage{}
	}
	tally.Add(s.Session.GetUsage(), usage)
	tally.Add(s.Session.UsageByModel[model], usage)
}
