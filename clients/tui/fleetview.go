package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/chat"
	"github.com/covey-dev/covey/clients/tui/paint"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// fleetHeadRows lie above the first agent.
const fleetHeadRows = 3

// summary paints the counts that are not zero.
func (t headcount) summary(theme *paint.Theme) string {
	var parts []string
	add := func(n int, words string, ink paint.Ink) {
		if n > 0 {
			parts = append(parts, ink.Paint(fmt.Sprint(n, " ", words)))
		}
	}
	add(t.open-t.queued-t.asking, "working", theme.Accent)
	add(t.asking, "asking", theme.Warn)
	add(t.unmerged, "unmerged", theme.Warn)
	add(t.failed, "failed", theme.Bad)
	add(t.queued, "queued", theme.Muted)
	add(t.all-t.open-t.failed-t.unmerged, "ended", theme.Muted)
	return strings.Join(parts, theme.Faint.Paint(" · "))
}

func (m *model) elapsed(session *coveyv1.Session) string {
	until := session.GetUpdated().AsTime()
	if session.GetTurnStarted() == nil || session.GetStatus() == coveyv1.Status_STATUS_QUEUED {
		return ""
	} else if sdk.Open(session) {
		until = m.now()
	}
	return display.Duration(until.Sub(session.GetTurnStarted().AsTime()))
}

func (m *model) drawFleet(width, height int) []string {
	t := m.style.Theme
	const figures = "%6s %7s %7s %6s"
	room := width - 3 - len(fmt.Sprintf(figures, "", "", "", ""))
	columns := func(name, doing, numbers string) string {
		return paint.Fit(name, room*11/20-1) + " " + paint.Fit(doing, room-room*11/20-1) + " " + t.Muted.Paint(numbers)
	}
	counts := m.headcount()
	lines := []string{
		paint.Spread(paint.Bold.Paint(display.Plural(counts.all, "subagent"))+"  "+counts.summary(t),
			t.Accent.Paint([filters]string{"", "only those at work", "only those in trouble"}[m.fleet.filter]), width),
		m.drawBatch(width),
		"  " + columns(t.Muted.Paint("agent"), t.Muted.Paint("state"), fmt.Sprintf(figures, "tokens", "cost", "time", "files")),
	}
	rows, cursor := m.listed()
	shown := max(1, height-fleetHeadRows)
	m.areas.firstAgent = firstInView(cursor, len(rows), shown)
	for i := m.areas.firstAgent; i < min(len(rows), m.areas.firstAgent+shown); i++ {
		agent := m.job.sessions[rows[i].id]
		mark, doing := chat.Standing(agent, m.mergeOf(agent), m.spinner(), t)
		name := t.Faint.Paint(rows[i].lines) + mark + " " + paint.Line(agent.GetTitle()) + "  " + t.Muted.Paint(paint.Line(agent.GetAgent()))
		cost, files := fmt.Sprintf("$%.2f", agent.GetUsage().GetCost()), ""
		if agent.GetUsage().GetUnpriced() {
			cost = "?"
		}
		if agent.GetChangedFiles() > 0 {
			files = fmt.Sprint(agent.GetChangedFiles())
		}
		numbers := fmt.Sprintf(figures, display.Count(tally.Tokens(agent.GetUsage())), cost, m.elapsed(agent), files)
		lines = append(lines, selectable(columns(name, doing, numbers), i == cursor, t))
	}
	return lines
}

// drawBatch is the progress of a running map or best, or "".
func (m *model) drawBatch(width int) string {
	for _, row := range display.Progress(&sdk.Job{ID: m.job.rootID, Sessions: m.job.sessions}, m.now(), width) {
		return m.style.Theme.Accent.Paint(row.Text)
	}
	return ""
}

// drawFleetFoot says more of the selected agent, and what can be done with it.
func (m *model) drawFleetFoot(width int) []string {
	t := m.style.Theme
	rows, cursor := m.listed()
	agent := m.job.sessions[rows[cursor].id]
	about, keys := agent.GetActivity(), []string{"enter", "open", "d", "diff"}
	switch {
	case sdk.Open(agent):
		keys = append(keys, "s", "steer", "x", "cancel")
	case chat.Unmerged(m.mergeOf(agent)):
		about, keys = "Its work is kept, and none of it is applied.", append(keys, "r", "resolve")
	default:
		if about = agent.GetEnded().GetError() + agent.GetEnded().GetAnswer(); agent.GetParentId() != "" {
			keys = append(keys, "r", "resume")
		}
	}
	return paint.Box([]string{
		paint.Line(agent.GetTitle()) + "  " + t.Muted.Paint(paint.Line(about)),
		hints(t, append(keys, "f", "filter", "/", "find", "esc", "back")...),
	}, width, t.Color("faint"))
}

// drawSidebar shows the todo list and the subagents, those that matter now first.
func (m *model) drawSidebar(width, height int) (lines []string) {
	t := m.style.Theme
	if todos := m.viewed().GetTodos(); len(todos) > 0 {
		list := chat.Todos(todos, width, t)
		lines = append(append([]string{paint.Bold.Paint("Todo")}, list[:min(len(list), max(1, height/2))]...), "")
	}
	tree := m.tree()
	if len(tree) < 2 {
		return lines
	}
	lines = append(lines, paint.Spread(paint.Bold.Paint("Subagents"), t.Muted.Paint(m.keys.label("session_fleet")), width))
	var groups [3][]*coveyv1.Session
	room := max(1, height-len(lines))
	for _, b := range tree[1:] {
		agent, group := m.job.sessions[b.id], 2
		if len(tree)-1 <= room || m.troubled(agent) {
			group = 0
		} else if sdk.Open(agent) {
			group = 1
		}
		groups[group] = append(groups[group], agent)
	}
	agents := slices.Concat(groups[:]...)
	for i, agent := range agents {
		if i == room-1 && len(agents) > room {
			return append(lines, t.Muted.Paint(fmt.Sprintf("… %d more", len(agents)-i)))
		}
		mark, _ := chat.Standing(agent, m.mergeOf(agent), m.spinner(), t)
		title := paint.Line(agent.GetTitle())
		if agent.GetId() == m.job.viewedID {
			title = paint.Bold.Paint(title)
		}
		lines = append(lines, paint.Spread(mark+" "+title, t.Muted.Paint(m.elapsed(agent)), width))
	}
	return lines
}
