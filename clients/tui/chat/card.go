package chat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/diffview"
	"github.com/covey-dev/covey/clients/tui/markdown"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// How many lines a folded card shows.
const (
	outputLines     = 5
	userOutputLines = 30
	diffLines       = 16
)

// card draws a tool call: a line that says what it is and how it stands, and what it gave.
func (l *Log) card(e *entry, f Frame, open bool) []string {
	if e.childID != "" {
		return l.task(e, f, open)
	}
	t, width, tool := f.Theme, f.Width-2, e.call.GetTool()
	mark, note := l.standing(e, f)
	subject := strings.TrimPrefix(strings.TrimPrefix(display.Call(e.call), paint.Line(tool)), " ")
	if tool != "bash" {
		subject = strings.TrimPrefix(subject, l.session.GetDirectory()+"/")
	}
	output := cmp.Or(e.result.GetOutput(), e.text)
	var body []string
	switch {
	case tool == "todowrite" && !e.result.GetFailed():
		var arguments struct{ Todos []*coveyv1.Todo }
		_ = json.Unmarshal([]byte(e.call.GetArguments()), &arguments) // The result says what was wrong with them.
		tool, body = "todos", Todos(arguments.Todos, width, t)
	case e.result.GetDiff() != "" && tool != "bash":
		diff := diffview.Parse(e.result.GetDiff())
		note, body = diff.Stat(t), drawDiff(diff, f, open, subject != "")
	case open:
		body = excerpt(output, 0, width, t.Muted, t)
	case e.byUser:
		body = excerpt(output, userOutputLines, width, paint.Ink{}, t)
	case tool == "bash", tool == "question", e.result.GetFailed():
		body = excerpt(output, outputLines, width, t.Muted, t)
	}
	if n := len(e.result.GetChanges()); tool == "bash" && n > 0 {
		note = strings.TrimSpace(t.Muted.Paint(display.Plural(n, "file")+" changed") + " " + note)
	}
	name := paint.Bold.Paint(paint.Line(tool))
	if e.byUser {
		name = t.Warn.With(paint.Bold).Paint("!")
	}
	head := mark + " " + name + " " + paint.Line(subject)
	if open && paint.Width(head)+paint.Width(note)+2 > f.Width {
		body = append(paint.Prose(subject, paint.Ink{}, width), body...)
	}
	return append([]string{paint.Spread(head, note, f.Width)}, paint.Indent(body, "  ", "  ")...)
}

func (l *Log) standing(e *entry, f Frame) (mark, note string) {
	t := f.Theme
	switch {
	case e.result.GetExitCode() != 0:
		return t.Bad.Paint("✗"), t.Bad.Paint(fmt.Sprint("exit ", e.result.GetExitCode()))
	case e.result.GetFailed():
		return t.Bad.Paint("✗"), ""
	case e.result != nil:
		return t.Good.Paint("✓"), ""
	case e.over:
		return t.Muted.Paint("–"), t.Muted.Paint("interrupted")
	case slices.ContainsFunc(l.session.GetAsks(), func(ask *coveyv1.Ask) bool { return ask.GetCallId() == e.call.GetId() }):
		return t.Warn.Paint("?"), t.Warn.Paint("needs you")
	case !e.started:
		return t.Muted.Paint("○"), ""
	case f.Now.Sub(e.time) >= 2*time.Second:
		note = t.Muted.Paint(display.Duration(f.Now.Sub(e.time)))
	}
	return t.Accent.Paint(f.Spinner), note
}

func drawDiff(diff *diffview.Diff, f Frame, open, named bool) []string {
	options := diffview.Options{Width: f.Width - 2, Stacked: f.StackedDiffs, Unnamed: named, Limit: diffLines}
	if open {
		options.Limit = 0
	}
	lines, left := diff.Render(options, f.Theme)
	if left > 0 {
		lines = append(lines, f.Theme.Muted.Paint("… "+display.Plural(left, "more line")))
	}
	return lines
}

// excerpt draws the last lines of a tool's output, or all of it if limit is 0.
func excerpt(output string, limit, width int, ink paint.Ink, t *paint.Theme) (lines []string) {
	output = strings.TrimRight(strings.ReplaceAll(output, "\r\n", "\n"), " \r\n")
	if output == "" {
		return nil
	}
	written, bar := strings.Split(output, "\n"), t.Faint.Paint("│ ")
	hidden := 0
	if limit > 0 && len(written) > limit+1 {
		hidden = len(written) - limit
		lines = append(lines, t.Muted.Paint("… "+display.Plural(hidden, "line")+" above"))
	}
	for _, line := range written[hidden:] {
		line = line[strings.LastIndexByte(line, '\r')+1:] // A progress bar draws over itself.
		switch {
		case line == "":
			lines = append(lines, "")
		case limit == 0:
			lines = append(lines, paint.Fold([]paint.Span{{Text: paint.Clean(line), Ink: ink}}, width-2)...)
		case len(written) == 1:
			lines = paint.Prose(paint.Line(line), ink, width-2)
			lines = lines[:min(len(lines), limit)]
		default:
			lines = append(lines, ink.Paint(paint.Cut(paint.Clean(line), width-2)))
		}
	}
	return paint.Indent(lines, bar, bar)
}

// task draws a subagent's card. A resumed subagent has a card for each call, and only the latest moves.
func (l *Log) task(e *entry, f Frame, open bool) []string {
	t, child, merge := f.Theme, f.Sessions[e.childID], ""
	if head := taskHead().FindStringSubmatch(e.result.GetOutput()); head != nil && head[2] != "running" {
		merge = head[2]
		child = &coveyv1.Session{Agent: child.GetAgent(), Title: child.GetTitle(), ChangedFiles: int64(len(e.result.GetChanges()))}
	}
	mark, state := Standing(child, merge, f.Spinner, t)
	if n := int(child.GetChangedFiles()); n > 0 && !sdk.Open(child) {
		state = t.Muted.Paint(display.Plural(n, "file")+" · ") + state
	}
	head := mark + " " + t.Second.With(paint.Bold).Paint(paint.Line(cmp.Or(child.GetAgent(), "task"))) + " " + paint.Line(child.GetTitle())
	lines := []string{paint.Spread(head, paint.Cut(state, f.Width/2), f.Width)}
	_, report, _ := strings.Cut(e.result.GetOutput(), "<task_result>")
	report, outcome, _ := strings.Cut(report, "</task_result>")
	var body []string
	if Unmerged(merge) || merge == "failed" {
		outcome, _, _ = strings.Cut(outcome, "\nIts whole change:")
		outcome, _, _ = strings.Cut(outcome, "\nNone of its changes")
		body = excerpt(strings.TrimSpace(strings.TrimSuffix(outcome, "</task>")), outputLines, f.Width-2, t.Muted, t)
	}
	if open {
		body = slices.Concat(body, markdown.Render(report, f.Width-2, t), drawDiff(diffview.Parse(e.result.GetDiff()), f, false, false))
	}
	return append(lines, paint.Indent(body, "  ", "  ")...)
}

// Unmerged reports whether a subagent finished work that could not be merged.
func Unmerged(merge string) bool { return merge == "conflict" || merge == "unmerged" }

// Standing gives a painted mark and a few words for an agent. merge is its entry in Merges, if any.
func Standing(session *coveyv1.Session, merge, spinner string, t *paint.Theme) (mark, words string) {
	state, activity := display.State(session), paint.Line(session.GetActivity())
	switch status := session.GetStatus(); {
	case status == coveyv1.Status_STATUS_WAITING_FOR_USER:
		return t.Warn.Paint("?"), t.Warn.Paint("needs you")
	case status == coveyv1.Status_STATUS_PARKED:
		return t.Warn.Paint("‖"), t.Warn.Paint("parked: " + activity)
	case status == coveyv1.Status_STATUS_QUEUED:
		return t.Muted.Paint("○"), t.Muted.Paint(state)
	case status == coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS:
		return t.Accent.Paint(spinner), t.Muted.Paint("subagents: " + activity)
	case sdk.Open(session):
		return t.Accent.Paint(spinner), t.Muted.Paint(cmp.Or(activity, state))
	case Unmerged(merge):
		return t.Warn.Paint("!"), t.Warn.Paint(merge)
	case status == coveyv1.Status_STATUS_FAILED, merge == "failed":
		return t.Bad.Paint("✗"), t.Bad.Paint("failed")
	case state == "cancelled", merge == "cancelled":
		return t.Muted.Paint("–"), t.Muted.Paint("cancelled")
	case merge == "completed" && session.GetChangedFiles() > 0:
		return t.Good.Paint("✓"), t.Muted.Paint("merged")
	case merge == "" && session.GetEnded() == nil:
		return t.Muted.Paint("○"), ""
	}
	return t.Good.Paint("✓"), t.Muted.Paint("done")
}
