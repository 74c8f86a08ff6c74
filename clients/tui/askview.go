package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/tui/markdown"
	"github.com/covey-dev/covey/clients/tui/paint"
	"github.com/covey-dev/covey/clients/tui/syntax"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// askDetail is all of what is asked. Nothing in it is cut or left out.
func askDetail(ask *coveyv1.Ask, t *paint.Theme, width int) []string {
	if ask.GetKind() == coveyv1.AskKind_ASK_KIND_PLAN {
		return markdown.Render(ask.GetDetail(), width, t)
	}
	language := ""
	var rules []string
	for _, need := range ask.GetNeeds() {
		if need.GetPermission() == "bash" || need.GetPermission() == "unsandboxed" {
			language = "sh"
		}
		if need.GetRule() != "" && !slices.Contains(rules, need.GetRule()) {
			rules = append(rules, need.GetRule())
		}
	}
	for _, start := range []string{"--- ", "+++ ", "*** ", "At every occurrence:"} {
		if language == "" && strings.HasPrefix(ask.GetDetail(), start) {
			language = "diff"
		}
	}
	bar := t.Faint.Paint("│ ")
	lines := paint.Indent(paint.Fold(syntax.Highlight(paint.Clean(ask.GetDetail()), language, t), width-2), bar, bar)
	var notes []string
	if len(rules) > 0 {
		notes = append(notes, "Rule: "+strings.Join(rules, ", "))
	}
	if patterns := display.Lasting(ask); len(patterns) > 0 {
		notes = append(notes, "Allowing it for longer covers "+strings.Join(patterns, ", "))
	}
	if len(lines) > 0 && len(notes) > 0 {
		lines = append(lines, "")
	}
	return append(lines, paint.Prose(strings.Join(notes, "\n"), t.Muted, width)...)
}

func (m *model) drawAsk(width, height int) []string {
	a, t, inner := &m.asking, m.style.Theme, width-4
	role, kind, title := "warning", "Permission", a.ask.GetTitle()
	switch a.ask.GetKind() {
	case coveyv1.AskKind_ASK_KIND_WAY_OUT:
		role, kind = "error", "Outside the sandbox"
	case coveyv1.AskKind_ASK_KIND_DOOM_LOOP:
		kind = "Going in circles"
	case coveyv1.AskKind_ASK_KIND_PLAN:
		role, kind = "secondary", "Plan"
	case coveyv1.AskKind_ASK_KIND_QUESTION:
		role, kind = "primary", "Question"
	}
	if questions := a.ask.GetQuestions(); len(questions) > 0 {
		if title = m.question().GetQuestion(); len(questions) > 1 {
			kind += fmt.Sprintf(" %d of %d", min(len(a.selections)+1, len(questions)), len(questions))
		}
	}
	who, alike := "", len(m.alike())
	if asker := m.job.sessions[a.ask.GetSessionId()]; asker.GetParentId() != "" {
		who = "from " + paint.Line(asker.GetAgent()+": "+asker.GetTitle())
	}
	var keys []string
	if alike > 1 && a.alone {
		keys = append(keys, "o", fmt.Sprint("answer all ", alike))
	} else if alike > 1 {
		who, keys = fmt.Sprintf("from %d agents; one answer covers all", alike), append(keys, "o", "answer only one")
	}
	queue := hints(t, "esc", "later")
	if more := len(m.waiting()) - alike; more > 0 {
		queue = t.Muted.Paint(fmt.Sprint(more, " more waiting  ")) + queue
	}
	if verb, repeats := strings.CutSuffix(title, " "+a.ask.GetDetail()); repeats && verb == "run" {
		title = "Run a command"
	}
	titleLines := paint.Prose(title, paint.Bold, inner)
	lines := append([]string{paint.Spread(paint.Foreground(t.Color(role)).With(paint.Bold).Paint(kind)+"  "+t.Muted.Paint(who), queue, inner)},
		titleLines[:min(len(titleLines), max(1, height/4))]...)

	items := m.answers()
	rows := max(1, min(len(items), height-len(lines)-5))
	detail, position := a.detail.window(t, inner, height-len(lines)-rows-4)
	if position != "" {
		keys = append(keys, "pgup pgdown", "scroll")
	}
	lines = append(append(lines, detail...), "")
	first := firstInView(a.cursor, len(items), rows)
	for i, choice := range items[first : first+rows] {
		row := t.Accent.Paint(paint.Fit(choice.note, 2)) + " " + paint.Line(choice.label) + "  " + t.Muted.Paint(paint.Line(choice.detail))
		lines = append(lines, selectable(paint.Fit(row, inner-3), first+i == a.cursor, t))
	}
	if len(keys) > 0 {
		lines = append(lines, paint.Spread("  "+hints(t, keys...), t.Warn.Paint(position), inner))
	}
	return paint.Box(lines, width, t.Color(role))
}
