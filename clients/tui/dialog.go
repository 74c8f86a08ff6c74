package tui

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/covey-dev/covey/clients/tui/paint"
)

const dialogWidth = 78

// dialog lies over the screen and has the keyboard.
type dialog interface {
	// update takes a key or a paste.
	update(m *model, msg tea.Msg)
	// draw returns the dialog with its frame, at most as large as given.
	draw(t *paint.Theme, width, height int) []string
}

func keyOf(msg tea.Msg) string {
	if press, ok := msg.(tea.KeyPressMsg); ok {
		return press.Keystroke()
	}
	return ""
}

// hints paints pairs of a key and what it does. A pair with no key is left out.
func hints(t *paint.Theme, pairs ...string) string {
	var painted []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i] != "" {
			painted = append(painted, pairs[i]+" "+t.Muted.Paint(pairs[i+1]))
		}
	}
	return strings.Join(painted, "  ")
}

// heading is a dialog's title and introduction.
func heading(t *paint.Theme, title, intro string, width int) []string {
	lines := []string{paint.Spread(paint.Bold.Paint(paint.Line(title)), t.Muted.Paint("esc"), width), ""}
	if intro != "" {
		lines = append(append(lines, paint.Prose(intro, paint.Ink{}, width)...), "")
	}
	return lines
}

func newLine(placeholder string) *textinput.Model {
	input := textinput.New()
	input.Prompt, input.Placeholder = "", placeholder
	input.KeyMap.Paste.SetEnabled(false)
	input.SetStyles(textinput.Styles{})
	input.Focus()
	return &input
}

func drawLine(input *textinput.Model, t *paint.Theme, width int) string {
	if input.Value() == "" {
		return t.Accent.Paint("› ") + paint.Reverse.Paint(" ") + t.Muted.Paint(input.Placeholder)
	}
	if input.Width() != width-3 {
		input.SetWidth(width - 3)
		input.SetCursor(input.Position())
	}
	return t.Accent.Paint("› ") + input.View()
}

// field asks for one line of text.
type field struct {
	title, intro string
	input        *textinput.Model
	done         func(string)
}

func newField(title, intro, value string, done func(string)) *field {
	f := &field{title, intro, newLine(""), done}
	f.input.SetValue(paint.Line(value))
	return f
}

func (f *field) secret() *field {
	f.input.EchoMode, f.input.EchoCharacter = textinput.EchoPassword, '•'
	return f
}

func (f *field) update(m *model, msg tea.Msg) {
	switch value := strings.TrimSpace(f.input.Value()); keyOf(msg) {
	case "esc", "ctrl+c":
		m.dialog = nil
	case "enter":
		if value != "" {
			m.dialog = nil
			f.done(value)
		}
	default:
		*f.input, _ = f.input.Update(msg)
	}
}

func (f *field) draw(t *paint.Theme, width, _ int) []string {
	width = min(width, dialogWidth)
	return paint.Box(append(heading(t, f.title, f.intro, width-4), drawLine(f.input, t, width-4)), width, t.Color("primary"))
}

// scroller is a window on lines that are drawn anew only for another width or theme.
type scroller struct {
	render func(t *paint.Theme, width int) []string

	lines         []string
	theme         *paint.Theme
	width, height int
	top           int
}

// scroll reports whether a key is one that moves the window.
func (s *scroller) scroll(key string) bool {
	page, all := max(1, s.height-1), len(s.lines)
	by, moves := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "b": -page, "pgdown": page, "space": page, "home": -all, "g": -all, "end": all, "shift+g": all,
	}[key]
	s.top = max(0, min(s.top+by, all-s.height))
	return moves
}

// window returns the lines in view and, if there are more, where they lie.
func (s *scroller) window(t *paint.Theme, width, height int) (lines []string, position string) {
	if t != s.theme || width != s.width {
		s.lines, s.theme, s.width = s.render(t, width), t, width
	}
	s.height = min(max(1, height), len(s.lines))
	s.top = max(0, min(s.top, len(s.lines)-s.height))
	if len(s.lines) > s.height {
		position = fmt.Sprintf("lines %d–%d of %d", s.top+1, s.top+s.height, len(s.lines))
	}
	return s.lines[s.top : s.top+s.height], position
}

// pager shows a text to read.
type pager struct {
	title string
	// wide takes the whole screen.
	wide bool
	scroller
}

func (p *pager) update(m *model, msg tea.Msg) {
	switch key := keyOf(msg); key {
	case "esc", "q", "enter", "ctrl+c":
		m.dialog = nil
	default:
		p.scroll(key)
	}
}

func (p *pager) draw(t *paint.Theme, width, height int) []string {
	if !p.wide {
		width = min(width, dialogWidth)
	}
	shown, position := p.window(t, width-4, height-5)
	lines := append(heading(t, p.title, "", width-4), shown...)
	if position != "" {
		lines = append(lines, paint.Spread(hints(t, "↑↓", "scroll", "space", "page"), t.Muted.Paint(position), width-4))
	}
	return paint.Box(lines, width, t.Color("primary"))
}
