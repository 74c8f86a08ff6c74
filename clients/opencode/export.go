package opencode

import (
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Export writes one session's conversation as OpenCode exports it, a message at a time. What was
// undone is left out.
func Export(out io.Writer, session *coveyv1.Session, events iter.Seq2[*coveyv1.Event, error]) error {
	e := &exporter{out: out, session: session, agent: session.GetAgent(), inbox: map[int64]*coveyv1.Prompted{}}
	provider, name, _ := strings.Cut(session.GetModel(), "/")
	head := info{
		ID: session.GetId(), Slug: session.GetId(), ProjectID: "global", Directory: session.GetDirectory(),
		Title: new(session.GetTitle()), Agent: session.GetAgent(), Model: &model{ID: name, ProviderID: provider},
		Version: "covey " + sdk.Version(), Time: times{Created: millis(session.GetCreated()), Updated: millis(session.GetUpdated())},
	}
	head.spend(session.GetUsage())
	e.err = display.WriteJSON(out, `{"info":`, head, `,"messages":[`)
	for event, err := range events {
		if err := cmp.Or(e.err, err); err != nil {
			return err
		}
		if !sdk.Undone(session, event.GetSeq()) {
			e.add(event)
		}
	}
	if e.flushStep(); e.err == nil {
		_, e.err = io.WriteString(out, "\n]}\n")
	}
	return e.err
}

type exporter struct {
	out     io.Writer
	err     error // the first failure to write
	session *coveyv1.Session

	agent    string
	inbox    map[int64]*coveyv1.Prompted
	step     *draft
	lastUser string
	// spent is the last call that was not a step, which a compaction follows.
	spent *coveyv1.Spent
	// written holds the event and the id of each message so far.
	written []written
}

type written struct {
	seq int64
	id  string
}

func (e *exporter) add(event *coveyv1.Event) {
	switch kind := event.GetKind().(type) {
	case *coveyv1.Event_Prompted:
		e.inbox[event.GetSeq()] = kind.Prompted
	case *coveyv1.Event_TaskReported:
		e.inbox[event.GetSeq()] = &coveyv1.Prompted{Text: kind.TaskReported.GetResult().GetOutput()}
	case *coveyv1.Event_AgentSwitched:
		e.agent = kind.AgentSwitched.GetAgent()
	case *coveyv1.Event_Delivered:
		e.flushStep()
		for i, seq := range kind.Delivered.GetSeqs() {
			e.deliver(&draft{event: event, nth: i}, e.inbox[seq])
			delete(e.inbox, seq)
		}
	case *coveyv1.Event_Replied:
		e.flushStep()
		e.step = newStep(event)
	case *coveyv1.Event_CallFinished:
		if e.step != nil {
			e.step.settle(event)
		}
	case *coveyv1.Event_Spent:
		e.spent = kind.Spent
	case *coveyv1.Event_Compacted:
		e.flushStep()
		e.compact(event)
	case *coveyv1.Event_Ended:
		e.flushStep()
		if failure := failureOf(kind.Ended); failure != nil && e.lastUser != "" {
			e.assistant(&draft{event: event}, info{Error: failure}, "", nil)
		}
	}
}

func (e *exporter) deliver(d *draft, prompt *coveyv1.Prompted) {
	e.agent = cmp.Or(prompt.GetAgent(), e.agent)
	if prompt.GetText() != "" {
		d.add(part{Type: "text", Text: prompt.GetText()})
	}
	for _, attachment := range prompt.GetAttachments() {
		d.add(filePart(attachment))
	}
	e.user(d, prompt.GetModel())
}

func (e *exporter) compact(event *coveyv1.Event) {
	compacted := event.GetCompacted()
	marker := part{Type: "compaction", Auto: new(false)}
	kept, _ := slices.BinarySearchFunc(e.written, compacted.GetBeforeSeq(), func(w written, seq int64) int { return cmp.Compare(w.seq, seq) })
	if kept < len(e.written) {
		marker.TailStart = e.written[kept].id
	}
	request, summary := &draft{event: event}, &draft{event: event, nth: 1}
	request.add(marker)
	e.user(request, e.spent.GetModel())
	summary.add(part{Type: "text", Text: compacted.GetSummary()})
	e.assistant(summary, info{Summary: true, Finish: "stop"}, e.spent.GetModel(), e.spent.GetUsage())
}

func (e *exporter) flushStep() {
	step := e.step
	if step == nil {
		return
	}
	for len(step.pending) > 0 {
		result := &coveyv1.ToolResult{CallId: step.pending[0].GetId(), Output: interrupted, Failed: true}
		step.settle(&coveyv1.Event{Time: step.event.GetTime(), Kind: &coveyv1.Event_CallFinished{CallFinished: result}})
	}
	replied := step.event.GetReplied()
	e.assistant(step, info{Finish: finishOf(step.event)}, replied.GetMessage().GetModel(), replied.GetUsage())
	e.step = nil
}

func (e *exporter) user(d *draft, modelName string) {
	provider, name, _ := strings.Cut(cmp.Or(modelName, e.session.GetModel()), "/")
	e.lastUser = d.id()
	e.write(d, info{Role: "user", Model: &model{ModelID: name, ProviderID: provider}})
}

func (e *exporter) assistant(d *draft, head info, modelName string, usage *coveyv1.Usage) {
	head.ProviderID, head.ModelID, _ = strings.Cut(cmp.Or(modelName, e.session.GetModel()), "/")
	head.Role, head.ParentID, head.Mode = "assistant", e.lastUser, e.agent
	head.Path = paths{Cwd: e.session.GetDirectory(), Root: e.session.GetProject()}
	head.Time.Completed = millis(d.event.GetTime())
	head.spend(usage)
	e.write(d, head)
}

func (e *exporter) write(d *draft, head info) {
	head.ID, head.SessionID, head.Agent, head.Time.Created = d.id(), e.session.GetId(), e.agent, began(d.event)
	separator := ",\n"
	if len(e.written) == 0 {
		separator = "\n"
	}
	e.written = append(e.written, written{d.event.GetSeq(), d.id()})
	e.err = cmp.Or(e.err, display.WriteJSON(e.out, separator, message{head, append([]part{}, d.parts...)}, ""))
}

func (i *info) spend(usage *coveyv1.Usage) {
	i.Cost, i.CostUnknown, i.Tokens = usage.GetCost(), usage.GetUnpriced(), tokensOf(usage)
}
