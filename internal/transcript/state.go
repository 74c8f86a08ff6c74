// Package transcript folds a session's events into its state: what people are told of it, what
// its model is sent, and what its agent has left to do.
package transcript

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/doomloop"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Errors of whatever keeps the logs.
var (
	ErrUnknownSession = errors.New("no such session")
	ErrFenced         = errors.New("a newer workflow has taken this session over")
)

// State is the fold of a log up to Session.LastSeq. It may be read from any goroutine. With must
// be called at most once on each state, since the next one takes over its buffers.
type State struct {
	Session *coveyv1.Session
	Policy  *coveyv1.AskPolicy
	// Named says that the title is no longer just the start of the first prompt.
	Named bool
	// Redoable counts the undos since the last prompt.
	Redoable int
	// Rewinds counts every undo and redo.
	Rewinds int
	// Assignment is the prompt that began the latest turn, or nil if a compaction did.
	Assignment *coveyv1.Prompted
	Turn       Turn
	Context    Context
	Inbox      []Letter
	// Calls are the last step's, until all of them have finished.
	Calls []Call
	// Background lists the background tasks that have yet to report.
	Background []Task
	// Batch is the map or best that a pending call is running, or nil.
	Batch *Batch
	// Answers to the asks of the pending calls, by ask.
	Answers map[string]*coveyv1.Answer
	Loop    doomloop.History

	spent    budget.Amount
	hidden   []*coveyv1.SeqRange
	requests []request
	seen     *sync.Map
}

// Turn is what lasts from a prompt to an idle session until the agent is idle again.
type Turn struct {
	Open bool
	// Stop is set once the turn has been cancelled or has failed.
	Stop *coveyv1.CancelRequested
	// Ended is set once the turn is over. Its answer is whole.
	Ended    *coveyv1.Ended
	EndedSeq int64
	// Answered says that the model's last reply called no tool, and nothing has come since.
	Answered bool
	Answer   string
	// Later holds the queued and steering prompts that were delivered, and the answers that they followed.
	Later []string
	// Replied says that the provider has given a good reply in this turn.
	Replied bool
	// Steps counts the replies since the user's last message.
	Steps int
	// Failures counts the model calls that have failed in a row, since FailingSince.
	Failures     int
	FailingSince int64
	Parked       *coveyv1.Parked
	Compaction   *coveyv1.CompactionRequested
	LoopWarned   bool
	// Checked says that the assignment's check has passed since the agent last worked.
	Checked      bool
	FailedChecks int
	Budgets      *coveyv1.Budgets
	// Consulted is the last answer from an agent without tools.
	Consulted *coveyv1.Spent
	// Began is when the first message was delivered, which for a subagent is after any queueing.
	Began *timestamppb.Timestamp
	// Spent is what this agent has used in the turn, but for time.
	Spent budget.Amount
	// Noticed is the last notice, so that a standing one is given once.
	Noticed string

	delivered bool
	changed   map[string]bool
}

// Lifetime is what the agent has used in all its turns, the open one's time included.
func (s *State) Lifetime(now time.Time) budget.Amount {
	spent := s.spent
	if s.Turn.Began != nil {
		spent.Time += now.Sub(s.Turn.Began.AsTime())
	}
	return spent
}

// Letter is a message that the model has not been sent yet.
type Letter struct {
	Seq     int64
	Message *coveyv1.Message
	// Prompt is nil for a background task's report, and for a failed check's.
	Prompt *coveyv1.Prompted
}

// Call is a tool call and how far it has got.
type Call struct {
	*coveyv1.ToolCall
	// Started is the number of its CallStarted event, or 0.
	Started int64
	ChildID string
	Result  *coveyv1.ToolResult
	looping bool
}

// Task is a subagent that was started by a call.
type Task struct {
	CallID, ChildID string
	Started         int64
}

type request struct {
	id  string
	seq int64
}

// New returns the state before a log's first event. The conversation will leave out the events
// in hidden, which should be the Session.Undone that the fold arrives at: see Stale.
func New(hidden []*coveyv1.SeqRange) *State {
	return &State{
		Session: &coveyv1.Session{Usage: &coveyv1.Usage{}},
		Policy:  &coveyv1.AskPolicy{},
		hidden:  hidden,
		seen:    &sync.Map{},
	}
}

// With returns the state after more events. Whatever they are, it keeps each call with a result.
func (s *State) With(events ...*coveyv1.Event) *State {
	if len(events) == 0 {
		return s
	}
	next := *s
	next.Session = proto.CloneOf(s.Session)
	next.Inbox, next.Calls, next.Background = slices.Clone(s.Inbox), slices.Clone(s.Calls), slices.Clone(s.Background)
	next.Answers, next.Batch = maps.Clone(s.Answers), s.Batch.clone()
	for _, e := range events {
		next.account(e)
		if !Within(next.hidden, e.GetSeq()) {
			next.converse(e)
		}
	}
	next.describe()
	return &next
}

// Stale says that an undo or a redo has changed what is hidden, so the log must be folded anew.
func (s *State) Stale() bool {
	return !slices.EqualFunc(s.hidden, s.Session.GetUndone(), func(a, b *coveyv1.SeqRange) bool { return proto.Equal(a, b) })
}

// Within reports whether an event lies in one of the ranges.
func Within(ranges []*coveyv1.SeqRange, seq int64) bool {
	return slices.ContainsFunc(ranges, func(r *coveyv1.SeqRange) bool { return r.GetFirst() <= seq && seq <= r.GetLast() })
}

// Seen returns the hash at which the agent last saw a file, or "".
func (s *State) Seen(path string) string {
	hash, _ := s.seen.Load(path)
	text, _ := hash.(string)
	return text
}

// Requested returns the event of a recent prompt with this request id, or 0.
func (s *State) Requested(id string) int64 {
	for _, r := range s.requests {
		if r.id == id {
			return r.seq
		}
	}
	return 0
}

// Pending returns the call with this id if it still lacks a result, or nil.
func (s *State) Pending(id string) *Call {
	for i := range s.Calls {
		if call := &s.Calls[i]; call.GetId() == id && call.Result == nil {
			return call
		}
	}
	return nil
}

// Ask returns the unanswered ask with this id, or nil.
func (s *State) Ask(id string) *coveyv1.Ask {
	for _, ask := range s.Session.GetAsks() {
		if ask.GetId() == id {
			return ask
		}
	}
	return nil
}

// Unread reports whether a letter of this turn waits for the model. A report that a stopped turn left
// behind does not count: it goes with the next prompt.
func (s *State) Unread() bool {
	return len(s.Inbox) > 0 && s.Inbox[len(s.Inbox)-1].Seq >= s.Session.GetTurnSeq()
}

// Due returns the letters that the model's next request should deliver. A queued prompt waits
// until the agent has answered and has nothing else to read.
func (s *State) Due() []int64 {
	var due []int64
	for _, letter := range s.Inbox {
		if !letter.Prompt.GetQueued() || letter.Seq == s.Session.GetTurnSeq() {
			due = append(due, letter.Seq)
		}
	}
	if len(due) == 0 && s.Turn.Answered && len(s.Inbox) > 0 {
		due = append(due, s.Inbox[0].Seq)
	}
	return due
}

// Tasks lists the subagents that have been started and have not reported, in that order.
func (s *State) Tasks() []Task {
	tasks := slices.Clone(s.Background)
	for _, call := range s.Calls {
		if call.ChildID != "" && call.Result == nil {
			tasks = append(tasks, Task{call.GetId(), call.ChildID, call.Started})
		}
	}
	if s.Batch != nil {
		for _, target := range s.Batch.Running {
			if target.Stage != coveyv1.TargetStage_TARGET_STAGE_MERGE {
				tasks = append(tasks, Task{s.Batch.CallID, target.ChildID, target.Started})
			}
		}
	}
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Compare(a.Started, b.Started) })
	return slices.Compact(tasks)
}
