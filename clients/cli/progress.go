package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// briefWidth bounds what a progress line quotes of a call or of its output.
const briefWidth = 200

// progress tells, line by line, what happens in a job.
type progress struct {
	print    func(tone display.Tone, text string)
	thinking bool
	// pastSeq is the last event from before this client came. Of those, only notices are told.
	pastSeq int64
	// history tells of a finished past, in which answers are lines like any other.
	history bool

	calls map[string]*coveyv1.ToolCall
}

func (p *progress) event(event *coveyv1.Event) {
	if notice := event.GetNotice(); notice != nil {
		p.print(display.Yellow, "! "+notice.GetText())
	}
	if replied := event.GetReplied(); replied != nil {
		p.calls = map[string]*coveyv1.ToolCall{}
		for _, part := range replied.GetMessage().GetParts() {
			if call := part.GetCall(); call != nil {
				p.calls[call.GetId()] = call
			}
		}
	}
	if event.GetSeq() <= p.pastSeq {
		return
	}
	switch kind := event.GetKind().(type) {
	case *coveyv1.Event_Replied:
		for _, part := range kind.Replied.GetMessage().GetParts() {
			if reasoning := strings.TrimSpace(part.GetReasoning()); p.thinking && reasoning != "" {
				p.print(display.Dim, "Thinking: "+reasoning)
			}
			// The text of a reply without calls is the answer.
			if text := strings.TrimSpace(part.GetText()); text != "" && (len(p.calls) > 0 || p.history) {
				p.print(display.Plain, text)
			}
		}
	case *coveyv1.Event_CallFinished:
		p.result(kind.CallFinished)
	case *coveyv1.Event_Parked:
		p.print(display.Yellow, "! parked: "+display.Line(kind.Parked.GetReason())+parkEnd(kind.Parked))
	case *coveyv1.Event_Resumed:
		p.print(display.Dim, "· resumed")
	case *coveyv1.Event_Compacted:
		p.print(display.Dim, "· summarised the conversation")
	case *coveyv1.Event_AgentSwitched:
		p.print(display.Dim, "· switched to the agent "+display.Line(kind.AgentSwitched.GetAgent()))
	}
}

func (p *progress) result(result *coveyv1.ToolResult) {
	line := display.Cut(display.Call(cmp.Or(p.calls[result.GetCallId()], &coveyv1.ToolCall{Tool: result.GetTool()})), briefWidth)
	switch {
	case result.GetExitCode() != 0:
		p.print(display.Dim, fmt.Sprintf("· %s (exit %d)", line, result.GetExitCode()))
	case result.GetFailed():
		why := result.GetOutput()
		if result.GetTool() == "task" { // Its report is marked up for the model.
			why = strings.Join(strings.Fields(regexp.MustCompile(`</?task[^>]*>`).ReplaceAllString(why, " ")), " ")
		}
		p.print(display.Red, "✗ "+line+": "+display.Cut(display.Line(why), briefWidth))
	default:
		p.print(display.Dim, "· "+line)
	}
}

func parkEnd(parked *coveyv1.Parked) string {
	wait := time.Until(parked.GetUntil().AsTime()).Round(time.Second)
	if wait <= 0 {
		return ""
	}
	return "; trying again in " + display.Duration(wait)
}

// subagent tells of a subagent's start, park or end. before is nil for one not seen yet.
func (p *progress) subagent(before, now *coveyv1.Session) {
	name := display.Line(fmt.Sprintf("%s %s (%s)", now.GetAgent(), now.GetTitle(), now.GetId()))
	switch {
	case now.GetStatus() == coveyv1.Status_STATUS_PARKED && before.GetStatus() != now.GetStatus():
		p.print(display.Yellow, "! "+name+": "+display.Line(now.GetActivity()))
	case sdk.Open(now) && !sdk.Open(before):
		p.print(display.Dim, "→ "+name)
	case sdk.Open(before) && !sdk.Open(now):
		p.print(display.Dim, strings.TrimSpace("← "+name+" "+display.State(now)+" "+display.Line(now.GetEnded().GetError())))
	}
}
