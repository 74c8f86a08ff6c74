package tui

import (
	"fmt"
	"slices"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/covey-dev/covey/clients/tui/fuzzy"
	"github.com/covey-dev/covey/clients/tui/paint"
)

const pickerRows = 14

// item is one choice. Its texts are plain, and may come from anywhere.
type item struct {
	label, detail, note string
	// current marks the choice in effect, and lively colours the note.
	current, lively bool
	pick            func()
	// hover previews the choice, and remove deletes it. Either may be nil.
	hover, remove func()
}

// picker chooses from a list.
type picker struct {
	title, intro string
	items        []item
	// cancel, if set, is called when the user leaves without choosing.
	cancel func()
	cursor int

	// For a list that can be searched, items is the part of all that fits the query.
	all   []item
	index *fuzzy.Index
	query *textinput.Model
}

func (p *picker) searchable() *picker {
	names := make([]string, len(p.items))
	for i, item := range p.items {
		names[i] = item.label + " " + item.detail
	}
	p.all, p.index, p.query = p.items, fuzzy.New(names), newLine("search")
	p.cursor = max(0, slices.IndexFunc(p.items, func(i item) bool { return i.current }))
	return p
}

func (p *picker) search(msg tea.Msg) {
	before := p.query.Value()
	if *p.query, _ = p.query.Update(msg); p.query.Value() == before {
		return
	}
	limit := 200
	if p.query.Value() == "" {
		limit = len(p.all)
	}
	p.items, p.cursor = nil, 0
	for _, i := range p.index.Find(p.query.Value(), limit) {
		p.items = append(p.items, p.all[i])
	}
}

func (p *picker) update(m *model, msg tea.Msg) {
	key := keyOf(msg)
	step, moves := map[string]int{"up": -1, "ctrl+p": -1, "shift+tab": -1, "down": 1, "ctrl+n": 1, "tab": 1, "pgup": -pickerRows, "pgdown": pickerRows}[key]
	switch {
	case key == "esc" || key == "ctrl+c":
		if m.dialog = nil; p.cancel != nil {
			p.cancel()
		}
		return
	case moves:
		p.cursor = max(0, min(p.cursor+step, len(p.items)-1))
	case key == "enter" && len(p.items) > 0:
		m.dialog = nil
		p.items[p.cursor].pick()
		return
	case key == "ctrl+d" && len(p.items) > 0 && p.items[p.cursor].remove != nil:
		p.items[p.cursor].remove()
	case p.query != nil:
		p.search(msg)
	}
	if len(p.items) > 0 && p.items[p.cursor].hover != nil {
		p.items[p.cursor].hover()
	}
}

func (p *picker) draw(t *paint.Theme, width, height int) []string {
	width = min(width, dialogWidth)
	lines, rows, footer := heading(t, p.title, p.intro, width-4), len(p.items), []string{}
	if p.query != nil {
		lines, rows = append(lines, drawLine(p.query, t, width-4), ""), len(p.all)
	}
	if len(p.all) > 0 && p.all[0].remove != nil {
		footer = []string{"", hints(t, "enter", "open", "ctrl+d", "delete")}
	}
	// On a small screen the introduction gives way to the choices.
	rows = max(1, min(rows, pickerRows, max(min(rows, 3), height-2-len(lines)-len(footer))))
	lines = lines[:max(1, min(len(lines), height-2-rows-len(footer)))]
	list := drawItems(p.items, p.cursor, width-4, rows, t)
	if len(list) == 0 {
		list = []string{t.Muted.Paint("  Nothing here.")}
	}
	if p.query != nil && len(p.items) > rows {
		lines[0] = paint.Spread(paint.Bold.Paint(paint.Line(p.title)), t.Muted.Paint(fmt.Sprintf("%d of %d   esc", p.cursor+1, len(p.items))), width-4)
	}
	return paint.Box(slices.Concat(lines, list, make([]string, rows-len(list)), footer), width, t.Color("primary"))
}

// firstInView is the first of so many rows, in a list of which one must be seen.
func firstInView(cursor, count, rows int) int { return max(0, min(cursor-rows/2, count-rows)) }

// drawItems draws the rows around the cursor.
func drawItems(items []item, cursor, width, rows int, t *paint.Theme) (lines []string) {
	first := firstInView(cursor, len(items), rows)
	items = items[first:min(len(items), first+rows)]
	column := 0
	for _, item := range items {
		if item.detail != "" {
			column = min(width/2, max(column, paint.Width(paint.Line(item.label))))
		}
	}
	for i, item := range items {
		label, note := paint.Line(item.label), t.Muted.Paint(paint.Line(item.note))
		if item.lively {
			note = t.Accent.Paint(paint.Line(item.note))
		}
		if item.current {
			note = t.Good.Paint("✓  ") + note
		}
		if item.detail != "" {
			label += paint.Spaces(column-paint.Width(label)) + "  " + t.Muted.Paint(paint.Line(item.detail))
		}
		lines = append(lines, selectable(paint.Spread(label, note, width-3), first+i == cursor, t))
	}
	return lines
}

// selectable adds three cells to a row. The chosen one is marked in a way that needs no colour.
func selectable(row string, chosen bool, t *paint.Theme) string {
	if chosen {
		return t.Selected.Paint(t.Accent.With(paint.Bold).Paint("❯ ") + row + " ")
	}
	return "  " + row + " "
}

func (m *model) confirm(title, intro, verb string, do func()) {
	m.dialog = &picker{title: title, intro: intro, items: []item{{label: verb, pick: do}, {label: "No", pick: func() {}}}}
}
