package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/covey-dev/covey/clients/tui/paint"
)

// selection is the text that the mouse is being dragged over. It stays within the columns left to right.
type selection struct {
	pressed     bool
	from, to    tea.Mouse
	left, right int
}

// rows visits the selected part of each row of a screen.
func (s selection) rows(height int, visit func(y, left, right int)) {
	from, to := s.from, s.to
	if !s.pressed || from.X == to.X && from.Y == to.Y {
		return
	} else if to.Y < from.Y || to.Y == from.Y && to.X < from.X {
		from, to = to, from
	}
	for y := max(0, from.Y); y <= min(to.Y, height-1); y++ {
		left, right := s.left, s.right
		if y == from.Y {
			left = max(left, from.X)
		}
		if y == to.Y {
			right = min(right, to.X+1)
		}
		visit(y, left, right)
	}
}

func (s selection) highlight(screen []string) []string {
	screen = slices.Clone(screen)
	s.rows(len(screen), func(y, left, right int) {
		paint.Overlay(screen, []string{paint.Reverse.Paint(ansi.Cut(ansi.Strip(screen[y]), left, right))}, left, y)
	})
	return screen
}

// text is what is selected, without the indent that its rows share.
func (s selection) text(screen []string) string {
	var lines []string
	indent := s.right
	s.rows(len(screen), func(y, left, right int) {
		line := strings.TrimRight(paint.Spaces(left-s.left)+ansi.Cut(ansi.Strip(screen[y]), left, right), " ")
		if lines = append(lines, line); line != "" {
			indent = min(indent, len(line)-len(strings.TrimLeft(line, " ")))
		}
	})
	for i, line := range lines {
		lines[i] = line[min(indent, len(line)):]
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func (m *model) point(msg tea.MouseMsg) {
	at := msg.Mouse()
	inBody := m.dialog == nil && at.Y >= headRows && at.Y < headRows+m.areas.bodyHeight
	inChat := inBody && m.job.log != nil && !m.fleet.shown && at.X < margin+m.areas.chatWidth
	switch msg.(type) {
	case tea.MouseWheelMsg:
		m.wheel(at.Button, inBody)
	case tea.MouseClickMsg:
		if m.mouse = (selection{pressed: at.Button == tea.MouseLeft, from: at, to: at, left: margin, right: m.width}); inChat {
			m.mouse.right = margin + m.areas.chatWidth
		}
	case tea.MouseMotionMsg:
		m.mouse.to = at
	case tea.MouseReleaseMsg:
		text, clicked := m.mouse.text(m.frame), m.mouse.pressed
		switch m.mouse = (selection{}); {
		case text != "":
			m.copy(text)
		case clicked && inChat:
			m.fleet.cameFrom = false
			m.open(m.job.sessions[m.job.log.Click(at.Y-headRows)])
		case clicked && inBody && m.fleet.shown:
			m.clickAgent(at.Y - headRows - fleetHeadRows)
		}
	}
}

func (m *model) wheel(button tea.MouseButton, inBody bool) {
	key, sign := tea.KeyDown, 1
	if button == tea.MouseWheelUp {
		key, sign = tea.KeyUp, -1
	} else if button != tea.MouseWheelDown {
		return
	}
	lines := sign * max(1, int(m.settings.ScrollSpeed))
	switch p, isPager := m.dialog.(*pager); {
	case isPager:
		p.top += lines
	case m.dialog != nil:
		m.dialog.update(m, tea.KeyPressMsg{Code: key})
	case m.asking.ask != nil && !inBody:
		m.asking.detail.top += lines
	default:
		m.scroll(lines)
	}
}

// clickAgent selects the agent on a row of the fleet, and opens one that was selected already.
func (m *model) clickAgent(row int) {
	rows, cursor := m.listed()
	switch i := m.areas.firstAgent + row; {
	case row < 0 || i >= len(rows):
	case i == cursor:
		m.openFromFleet(m.job.sessions[rows[i].id])
	default:
		m.fleet.selected = rows[i].id
	}
}
