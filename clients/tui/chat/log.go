// Package chat shows a session's conversation. It holds the latest part of the log, and draws only
// the entries that are in view, so a frame costs the same however long the session is.
package chat

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/markdown"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

type kind int

const (
	kindUser kind = iota
	kindText
	kindReasoning
	kindCall
	kindNote
	kindError
	kindSummary
)

// key names an entry through any refold, and orders entries.
type key struct {
	seq  int64
	part int
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.seq, other.seq), cmp.Compare(k.part, other.part))
}

type entry struct {
	key  key
	kind kind
	time time.Time
	text string
	// label says of a prompt that it still waits, or was dropped.
	label  string
	prompt *coveyv1.Prompted
	// stream is set while the text is still coming.
	stream *markdown.Stream

	call    *coveyv1.ToolCall
	result  *coveyv1.ToolResult
	childID string
	// byUser marks the user's own command.
	byUser, started, over bool

	lines []string // as last drawn, under the look drawn
	drawn look
}

const maxLiveOutput = 16 << 10

// Log is a window on a session's events, from some event to the latest, and the reader's place in it.
type Log struct {
	session *coveyv1.Session
	events  []*coveyv1.Event
	// oldest is the number of the first event of the window.
	oldest int64

	entries []*entry
	// live and waiting follow the entries: the reply that is coming, then prompts not yet delivered.
	live, waiting []*entry
	calls         map[string]*entry // those without a result
	merges        map[string]string
	started       map[string]int64
	// idle says that no turn is open. Neither it nor turnBegan is known at the start of a window.
	idle      bool
	turnBegan time.Time

	place
}

// New begins a window whose first event will be the one after a number.
func New(session *coveyv1.Session, after int64) *Log {
	l := &Log{session: session, oldest: after + 1, place: place{following: true, toggled: map[key]bool{}}}
	l.refold()
	return l
}

// Oldest is the number of the first event that the window holds.
func (l *Log) Oldest() int64 { return l.oldest }

// Newest is the number of the last.
func (l *Log) Newest() int64 { return l.oldest + int64(len(l.events)) - 1 }

// Apply takes in a batch of the session's watch.
func (l *Log) Apply(batch *coveyv1.WatchResponse) {
	undone := l.session.GetUndone()
	for _, session := range batch.GetSessions() {
		if session.GetId() == l.session.GetId() {
			l.session = session
		}
	}
	l.events = append(l.events, batch.GetEvents()...)
	if slices.EqualFunc(undone, l.session.GetUndone(), func(a, b *coveyv1.SeqRange) bool { return proto.Equal(a, b) }) {
		for _, event := range batch.GetEvents() {
			l.fold(event)
		}
	} else {
		l.refold()
	}
	for _, delta := range batch.GetDeltas() {
		l.extend(delta)
	}
}

// Prepend widens the window by the events that come right before it.
func (l *Log) Prepend(events []*coveyv1.Event) {
	if len(events) == 0 || events[len(events)-1].GetSeq() != l.oldest-1 {
		return
	}
	live, running := l.live, l.calls
	l.events, l.oldest = slices.Concat(events, l.events), events[0].GetSeq()
	l.refold()
	l.live = live
	for id, call := range running {
		if e := l.calls[id]; e != nil {
			e.text = call.text
		}
	}
}

func (l *Log) refold() {
	l.entries, l.live, l.waiting, l.calls, l.merges = nil, nil, nil, map[string]*entry{}, map[string]string{}
	l.idle, l.turnBegan, l.started = l.oldest == 1, time.Time{}, map[string]int64{}
	for _, event := range l.events {
		l.fold(event)
	}
}

func (l *Log) fold(event *coveyv1.Event) {
	if event.GetUndone() != nil {
		l.waiting, l.idle = nil, true
	}
	if sdk.Undone(l.session, event.GetSeq()) {
		return
	}
	parts := 0
	add := func(e *entry) {
		e.key, e.time = key{event.GetSeq(), parts}, event.GetTime().AsTime()
		l.entries, parts = append(l.entries, e), parts+1
	}
	switch kind := event.GetKind().(type) {
	case *coveyv1.Event_Prompted:
		e := &entry{key: key{seq: event.GetSeq()}, kind: kindUser, text: kind.Prompted.GetText(), prompt: kind.Prompted}
		if l.idle {
			l.idle, l.turnBegan = false, event.GetTime().AsTime()
		} else if event.GetSeq() > l.session.GetTurnSeq() {
			if e.label = "steering"; kind.Prompted.GetQueued() {
				e.label = "queued"
			}
		}
		l.waiting = append(l.waiting, e)
	case *coveyv1.Event_Delivered:
		l.waiting = slices.DeleteFunc(l.waiting, func(e *entry) bool {
			delivered := slices.Contains(kind.Delivered.GetSeqs(), e.key.seq)
			if delivered {
				add(&entry{kind: kindUser, text: e.text, prompt: e.prompt})
			}
			return delivered
		})
	case *coveyv1.Event_Replied:
		l.reply(kind.Replied, add)
	case *coveyv1.Event_CallStarted:
		if e := l.calls[kind.CallStarted.GetCallId()]; e != nil {
			e.started, e.childID, e.time = true, kind.CallStarted.GetChildId(), event.GetTime().AsTime()
			l.noteStart(e.childID, event.GetSeq())
		}
	case *coveyv1.Event_CallFinished:
		l.noteMerge(kind.CallFinished)
		if e := l.calls[kind.CallFinished.GetCallId()]; e != nil {
			e.result, e.over, e.text, e.lines = kind.CallFinished, true, "", nil
			delete(l.calls, kind.CallFinished.GetCallId())
		}
	case *coveyv1.Event_TaskReported:
		result := kind.TaskReported.GetResult()
		l.noteMerge(result)
		add(&entry{kind: kindCall, call: &coveyv1.ToolCall{Tool: "task"}, childID: kind.TaskReported.GetChildId(), result: result, over: true})
	case *coveyv1.Event_Parked:
		l.live = nil
	case *coveyv1.Event_Compacted:
		l.live = nil
		add(&entry{kind: kindSummary, text: kind.Compacted.GetSummary()})
	case *coveyv1.Event_Notice:
		add(&entry{kind: kindNote, text: kind.Notice.GetText()})
	case *coveyv1.Event_TargetStarted:
		l.noteStart(kind.TargetStarted.GetChildId(), event.GetSeq())
	case *coveyv1.Event_Checked:
		result := &coveyv1.ToolResult{Output: kind.Checked.GetOutput(), Failed: !kind.Checked.GetPassed()}
		add(&entry{kind: kindCall, call: &coveyv1.ToolCall{Tool: "check"}, result: result, over: true})
	case *coveyv1.Event_LoopDetected:
		add(&entry{kind: kindNote, text: "The agent is repeating itself."})
	case *coveyv1.Event_AgentSwitched:
		add(&entry{kind: kindNote, text: "The " + kind.AgentSwitched.GetAgent() + " agent takes over."})
	case *coveyv1.Event_Ended:
		l.end(event, add)
	}
}

func (l *Log) reply(replied *coveyv1.Replied, add func(*entry)) {
	l.live = nil
	n := len(l.entries)
	byUser := replied.GetFinish() == "user" && n > 0 && strings.HasPrefix(l.entries[n-1].prompt.GetText(), "!")
	if byUser {
		l.entries = l.entries[:n-1] // The card shows the command.
	}
	for _, part := range replied.GetMessage().GetParts() {
		switch {
		case part.GetCall() != nil:
			l.calls[part.GetCall().GetId()] = &entry{kind: kindCall, call: part.GetCall(), byUser: byUser}
			add(l.calls[part.GetCall().GetId()])
		case strings.TrimSpace(part.GetText()) != "":
			add(&entry{kind: kindText, text: part.GetText()})
		case strings.TrimSpace(part.GetReasoning()) != "":
			add(&entry{kind: kindReasoning, text: part.GetReasoning()})
		}
	}
	if finish := replied.GetFinish(); finish == "length" || finish == "content_filter" {
		add(&entry{kind: kindNote, text: "The provider cut the reply short (" + finish + ")."})
	}
}

func (l *Log) end(event *coveyv1.Event, add func(*entry)) {
	for _, e := range l.calls {
		e.over, e.lines = true, nil
	}
	for _, e := range l.waiting {
		add(&entry{kind: kindUser, text: e.text, prompt: e.prompt, label: "not delivered"})
	}
	switch ended := event.GetEnded(); ended.GetOutcome() {
	case coveyv1.Outcome_OUTCOME_FAILED:
		add(&entry{kind: kindError, text: ended.GetError()})
	case coveyv1.Outcome_OUTCOME_CANCELLED:
		add(&entry{kind: kindNote, text: "Interrupted."})
	default:
		if took := event.GetTime().AsTime().Sub(l.turnBegan); !l.turnBegan.IsZero() && took >= 10*time.Second {
			add(&entry{kind: kindNote, text: "Done in " + display.Duration(took) + "."})
		}
	}
	l.live, l.waiting, l.calls, l.idle, l.turnBegan = nil, nil, map[string]*entry{}, true, time.Time{}
}

func (l *Log) extend(delta *coveyv1.Delta) {
	if delta.GetKind() == coveyv1.DeltaKind_DELTA_KIND_TOOL_OUTPUT {
		if e := l.calls[delta.GetCallId()]; e != nil {
			e.text += delta.GetText()
			e.text = strings.ToValidUTF8(e.text[max(0, len(e.text)-maxLiveOutput):], "")
		}
		return
	}
	kind := kindText
	if delta.GetKind() == coveyv1.DeltaKind_DELTA_KIND_REASONING {
		kind = kindReasoning
	}
	if n := len(l.live); n == 0 || l.live[n-1].kind != kind {
		// Most often the finished reply is the next event, so a reader who has scrolled into this stays there.
		l.live = append(l.live, &entry{key: key{l.Newest() + 1, n}, kind: kind, stream: &markdown.Stream{}})
	}
	e := l.live[len(l.live)-1]
	e.text, e.lines = e.text+delta.GetText(), nil
}

// LastAnswer is the latest text that the model wrote within the window.
func (l *Log) LastAnswer() string {
	for _, e := range slices.Backward(l.entries) {
		if e.kind == kindText {
			return e.text
		}
	}
	return ""
}
