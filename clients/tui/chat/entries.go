package chat

import (
	"fmt"
	"strings"

	"github.com/covey-dev/covey/clients/tui/markdown"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	promptLines = 12
	// proseWidth keeps lines of text readable on a wide screen. Diffs and output use all of it.
	proseWidth = 110
	// An unfolded entry shows at most this much of its text.
	maxShownBytes = 1 << 20
)

func (l *Log) draw(e *entry, f Frame, open bool) []string {
	t, width := f.Theme, min(f.Width-2, proseWidth)
	switch e.kind {
	case kindUser:
		return prompt(e, f, open)
	case kindCall:
		return l.card(e, f, open)
	case kindReasoning:
		if !open {
			return []string{t.Muted.Paint(paint.Cut("▸ Thinking: "+paint.Italic.Paint(gist(e)), width))}
		}
		return append([]string{t.Muted.Paint("▾ Thinking")},
			paint.Indent(paint.Prose(strings.ReplaceAll(strings.TrimSpace(e.text), "**", ""), t.Muted.With(paint.Italic), width), "  ", "  ")...)
	case kindSummary:
		if !open {
			return []string{t.Muted.Paint("▸ The conversation so far was summarised for the model.")}
		}
		return append([]string{t.Muted.Paint("▾ Summary")}, paint.Indent(markdown.Render(e.text, width, t), "  ", "  ")...)
	case kindNote:
		return paint.Indent(paint.Prose(e.text, t.Muted, width), t.Muted.Paint("· "), "  ")
	case kindError:
		return paint.Indent(paint.Prose(e.text, t.Bad, width), t.Bad.Paint("✗ "), "  ")
	}
	if e.stream != nil {
		return paint.Indent(e.stream.Render(e.text, width, t), "  ", "  ")
	}
	return paint.Indent(markdown.Render(e.text, width, t), "  ", "  ")
}

// gist is the first line of finished reasoning, and the latest of reasoning that goes on.
func gist(e *entry) string {
	text := strings.TrimSpace(e.text)
	line, _, _ := strings.Cut(text, "\n")
	if e.stream != nil {
		line = text[strings.LastIndexByte(text, '\n')+1:]
	}
	return paint.Line(strings.Trim(line, "*# "))
}

func prompt(e *entry, f Frame, open bool) []string {
	t, limit, bar := f.Theme, promptLines*f.Width, f.Theme.Accent
	if open {
		limit = maxShownBytes
	}
	text := strings.TrimSpace(e.text)
	lines := paint.Prose(strings.ToValidUTF8(text[:min(len(text), limit)], ""), paint.Ink{}, f.Width-3)
	if cut := !open && len(lines) > promptLines; cut || len(text) > limit {
		if cut {
			lines = lines[:promptLines-1]
		}
		lines = append(lines, t.Muted.Paint(fmt.Sprintf("… %d lines in all", strings.Count(text, "\n")+1)))
	}
	var notes []string
	for _, attachment := range e.prompt.GetAttachments() {
		notes = append(notes, "+ "+paint.Line(attachment.GetName()))
	}
	if e.label != "" {
		notes, bar = append(notes, e.label), t.Muted
	} else if f.Timestamps && !e.time.IsZero() {
		notes = append(notes, e.time.In(f.Now.Location()).Format("Jan 2 15:04"))
	}
	lines = append(lines, paint.Prose(strings.Join(notes, "  "), t.Muted, f.Width-3)...)
	for i, line := range lines {
		lines[i] = t.Panel.Paint(bar.Paint("▌") + " " + paint.Fit(line, f.Width-2))
	}
	return lines
}

// Todos draws a todo list.
func Todos(todos []*coveyv1.Todo, width int, t *paint.Theme) (lines []string) {
	for _, todo := range todos {
		mark, ink := t.Muted.Paint("○ "), paint.Ink{}
		switch todo.GetStatus() {
		case "completed":
			mark, ink = t.Good.Paint("✓ "), t.Muted
		case "in_progress":
			mark, ink = t.Accent.Paint("● "), paint.Bold
		case "cancelled":
			ink = t.Muted.With(paint.Struck)
		}
		lines = append(lines, paint.Indent(paint.Wrap([]paint.Span{{Text: paint.Line(todo.GetContent()), Ink: ink}}, width-2), mark, "  ")...)
	}
	return lines
}
