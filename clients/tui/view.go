package tui

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/chat"
	"github.com/covey-dev/covey/clients/tui/paint"
)

const (
	margin                = 1
	headRows              = 2
	minWidth, minHeight   = 40, 12
	sidebarWidth          = 32
	sidebarFrom           = 120
	spinnerFrames         = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	inputLeft, inputRight = 4, 2
)

// areas says where the parts of the last frame lie, for the mouse and for paging.
type areas struct {
	bodyHeight, chatWidth int
	// firstAgent is the fleet's first row in view.
	firstAgent int
}

func (m *model) spinner() string {
	frames := []rune(spinnerFrames)
	return string(frames[m.now().UnixMilli()/tickEvery.Milliseconds()%int64(len(frames))])
}

func (m *model) View() tea.View {
	view := tea.View{AltScreen: true, ReportFocus: true, WindowTitle: "Covey"}
	if title := m.root().GetTitle(); title != "" {
		view.WindowTitle = paint.Line(title) + " · Covey"
	}
	if m.settings.Mouse {
		view.MouseMode = tea.MouseModeCellMotion
	}
	if m.width < minWidth || m.height < minHeight {
		view.Content = paint.Cut("The window is too small.", m.width)
		return view
	}
	width := m.width - 2*margin
	activity := m.drawActivity(width)
	foot := m.drawFoot(width, m.height-headRows-len(activity)-1)
	m.areas.bodyHeight = max(0, m.height-headRows-len(activity)-len(foot)-1)
	body := append(m.drawBody(width, m.areas.bodyHeight), make([]string, m.areas.bodyHeight)...)[:m.areas.bodyHeight]
	screen := slices.Concat([]string{m.drawHead(width), ""}, body, activity, foot, []string{m.drawStatus(width)})
	screen = paint.Indent(screen[len(screen)-m.height:], paint.Spaces(margin), paint.Spaces(margin))

	footTop := max(0, m.height-1-len(foot))
	if m.typing() {
		popup := m.drawPopup(width, footTop)
		paint.Overlay(screen, popup, margin, footTop-len(popup))
		if view.Cursor = m.composer.area.Cursor(); view.Cursor != nil {
			view.Cursor.X, view.Cursor.Y = view.Cursor.X+margin+inputLeft, view.Cursor.Y+footTop+1
		}
	}
	if m.dialog != nil {
		m.overlayDialog(screen, footTop)
	}
	m.frame = screen
	view.Content = strings.Join(m.mouse.highlight(screen), "\n")
	return view
}

func (m *model) overlayDialog(screen []string, footTop int) {
	t := m.style.Theme
	if p, isPicker := m.dialog.(*picker); !isPicker || len(p.all) == 0 || p.all[0].hover == nil { // A preview needs the colours.
		for i, line := range screen {
			screen[i] = t.Faint.Paint(ansi.Strip(line))
		}
	}
	box := m.dialog.draw(t, m.width-2*margin, m.height-2)
	top := max(0, m.height-len(box)) * 2 / 5
	if top+len(box) > footTop { // Half a frame under another is only clutter.
		clear(screen[footTop : len(screen)-1])
	}
	paint.Overlay(screen, box, (m.width-paint.Width(box[0]))/2, top)
}

func (m *model) drawBody(width, height int) []string {
	switch {
	case m.fleet.shown:
		return m.drawFleet(width, height)
	case m.job.log == nil && m.dialog != nil:
		return nil
	case m.job.log == nil:
		return m.drawWelcome(width, height)
	}
	var sidebar []string
	if m.width >= sidebarFrom && !m.noSidebar {
		sidebar = m.drawSidebar(sidebarWidth, height-1)
	}
	if len(sidebar) > 0 {
		width -= sidebarWidth + 4
	}
	m.style.Width, m.areas.chatWidth = width, width
	rows := m.job.log.Draw(chat.Frame{Style: m.style, Height: height, Now: m.now(), Spinner: m.spinner(), Sessions: m.job.sessions})
	if len(sidebar) == 0 {
		return rows
	}
	rows, sidebar = append(rows, make([]string, height)...), append(sidebar, make([]string, height)...)
	for i := range height - 1 {
		rows[i] = paint.Fit(rows[i], width) + m.style.Theme.Faint.Paint("  │ ") + sidebar[i]
	}
	return rows
}

func (m *model) drawWelcome(width, height int) []string {
	t := m.style.Theme
	lines := []string{
		t.Accent.Paint("▄▀▀▀ ▄▀▀▀▄ █   █ ▄▀▀▀▄ █   █"),
		t.Accent.Paint("█    █   █ ▀▄ ▄▀ █▀▀▀▀ ▀▄▄▄█"),
		t.Accent.Paint(" ▀▀▀  ▀▀▀    ▀    ▀▀▀   ▄▄▄▀"),
		"", "",
	}
	for _, row := range [][2]string{
		{"@", "mention a file or an agent"},
		{"!", "run a shell command"},
		{"/", "commands"},
		{m.keys.label("agent_cycle"), "switch between build and plan"},
		{m.keys.label("session_list"), "earlier sessions"},
	} {
		if row[0] != "" {
			lines = append(lines, paint.Fit(paint.Spaces(8-paint.Width(row[0]))+row[0]+"  "+t.Muted.Paint(row[1]), min(width, 39)))
		}
	}
	for i, line := range lines {
		lines[i] = paint.Spaces((width-paint.Width(line))/2) + line
	}
	return append(make([]string, max(0, height-len(lines))/2), lines...)
}

// drawFoot is the input, or what stands in its place.
func (m *model) drawFoot(width, room int) []string {
	switch {
	case m.asking.ask != nil:
		return m.drawAsk(width, min(room, max(18, room*3/4)))
	case m.fleet.shown:
		return m.drawFleetFoot(width)
	}
	t, area := m.style.Theme, &m.composer.area
	border := m.agentColor()
	switch {
	case strings.HasPrefix(area.Value(), "!"):
		border = t.Color("warning")
	case m.inChild() && sdk.Open(m.viewed()):
		area.Placeholder = "Steer this subagent"
	case m.inChild():
		area.Placeholder = "This subagent has ended"
	case sdk.Open(m.root()):
		area.Placeholder = "Steer the agent"
		if key := m.keys.label("input_queue"); key != "" {
			area.Placeholder += ", or queue a message with " + key
		}
	default:
		area.Placeholder = "Ask, or describe a change"
	}
	if tallest := max(1, min(8, room/2-2)); area.Width() != width-inputLeft-inputRight || area.MaxHeight != tallest {
		area.MaxHeight = tallest
		area.SetWidth(width - inputLeft - inputRight)
	}
	lines := paint.Indent(strings.Split(area.View(), "\n"), paint.Foreground(border).Paint("› "), "  ")
	return paint.Box(lines, width, border)
}

func (m *model) drawHead(width int) string {
	t := m.style.Theme
	if m.job.log == nil {
		return t.Muted.Paint(paint.Cut(paint.Line(m.tilde(m.project.dir)), width))
	}
	title := paint.Bold.Paint(paint.Line(cmp.Or(m.viewed().GetTitle(), "Session")))
	if m.inChild() {
		title = t.Muted.Paint(paint.Cut(paint.Line(m.root().GetTitle()), width/4)+" › ") + title
		siblings := m.childrenOf(m.viewed().GetParentId())
		return paint.Spread(title, hints(t, "←→", ordinal(slices.Index(siblings, m.job.viewedID), len(siblings)), "esc", "back"), width)
	}
	if counts := m.headcount(); counts.open+counts.unmerged > 0 && !m.fleet.shown {
		return paint.Spread(title, counts.summary(t), width)
	}
	return paint.Spread(title, t.Muted.Paint(paint.Line(filepath.Base(m.project.dir))), width)
}
