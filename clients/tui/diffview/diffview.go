// Package diffview draws unified diffs: numbered, highlighted, and side by side where there is room.
package diffview

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/covey-dev/covey/clients/tui/paint"
	"github.com/covey-dev/covey/clients/tui/syntax"
)

// SplitWidth is the width from which the two sides stand next to each other.
const SplitWidth = 120

const (
	kindFile = 'f'
	kindGap  = '@'
	kindNote = '?'
)

// row is a line of a hunk, whose kind is its sign, or one of the kinds above.
type row struct {
	kind          byte
	text, file    string
	before, after int
}

// Diff is a parsed patch.
type Diff struct {
	Files, Added, Removed int

	rows []row
}

// Parse reads a patch. A line that it cannot place is kept as a note.
func Parse(patch string) *Diff {
	d := &Diff{}
	var file, oldName string
	var before, after, leftBefore, leftAfter int
	for line := range strings.Lines(patch) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		sign := cmp.Or(line, " ")[0]
		if sign == ' ' && leftBefore > 0 && leftAfter > 0 || sign == '-' && leftBefore > 0 || sign == '+' && leftAfter > 0 {
			d.rows = append(d.rows, row{sign, line[min(1, len(line)):], file, before, after})
			if sign != '+' {
				before, leftBefore = before+1, leftBefore-1
			} else {
				d.Added++
			}
			if sign != '-' {
				after, leftAfter = after+1, leftAfter-1
			} else {
				d.Removed++
			}
			continue
		}
		begin := func(name string) {
			if name != file {
				file, d.Files, d.rows = name, d.Files+1, append(d.rows, row{kind: kindFile, text: name})
			}
		}
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "diff":
			if i := max(strings.LastIndex(rest, " b/"), strings.LastIndex(rest, ` "b/`)); i >= 0 {
				begin(fileName(rest[i+1:]))
			}
		case "---":
			oldName = fileName(rest)
		case "+++":
			begin(cmp.Or(fileName(rest), oldName))
		case "@@":
			from, rest, _ := strings.Cut(rest, " ")
			to, _, _ := strings.Cut(rest, " ")
			before, leftBefore = span(from)
			after, leftAfter = span(to)
			if n := len(d.rows); n > 0 && d.rows[n-1].before+d.rows[n-1].after > 0 {
				d.rows = append(d.rows, row{kind: kindGap})
			}
		case "index", "":
		default:
			d.rows = append(d.rows, row{kind: kindNote, text: line})
		}
	}
	return d
}

func fileName(written string) string {
	name, _, _ := strings.Cut(written, "\t")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	switch {
	case name == "/dev/null":
		return ""
	case strings.HasPrefix(name, "a/"), strings.HasPrefix(name, "b/"):
		return name[2:]
	}
	return name
}

// span reads "-12,3". What is not a number counts as 0, which leaves the hunk's lines as notes.
func span(written string) (start, count int) {
	first, length, found := strings.Cut(strings.TrimLeft(written, "+-"), ",")
	start, _ = strconv.Atoi(first)
	if count, _ = strconv.Atoi(length); !found {
		count = 1
	}
	return start, count
}

// Stat is the painted count of added and removed lines.
func (d *Diff) Stat(theme *paint.Theme) string {
	return theme.Good.Paint(fmt.Sprint("+", d.Added)) + " " + theme.Bad.Paint(fmt.Sprint("−", d.Removed))
}

// Options say how to draw a diff.
type Options struct {
	Width int
	// Stacked keeps the sides above each other at any width.
	Stacked bool
	// Unnamed leaves out the name of the file, if there is just one.
	Unnamed bool
	// Limit, if set, is about how many lines to draw.
	Limit int
}

// Render returns painted lines, and how many of the patch's were left out for the limit.
func (d *Diff) Render(o Options, theme *paint.Theme) (lines []string, left int) {
	highest := 0
	for _, r := range d.rows {
		highest = max(highest, r.before, r.after)
	}
	p := painter{theme, max(3, len(strconv.Itoa(highest)))}
	split := !o.Stacked && o.Width >= SplitWidth && d.Added > 0 && d.Removed > 0
	for rows := d.rows; len(rows) > 0; {
		if o.Limit > 0 && len(lines) >= o.Limit {
			return lines, len(rows)
		}
		taken := 1
		switch r := rows[0]; {
		case r.kind == kindFile && o.Unnamed && d.Files == 1:
		case r.kind == kindFile:
			if len(lines) > 0 {
				lines = append(lines, "")
			}
			lines = append(lines, paint.Prose(r.text, paint.Bold, o.Width)...)
		case r.kind == kindGap:
			lines = append(lines, paint.Spaces(p.digits-1)+theme.Faint.Paint("⋮"))
		case r.kind == kindNote:
			lines = append(lines, paint.Prose(r.text, theme.Muted, o.Width)...)
		case !split && r.kind == '-':
			lines = append(lines, p.side(r, r.before, o.Width)...)
		case !split:
			lines = append(lines, p.side(r, r.after, o.Width)...)
		case r.kind == ' ':
			lines = append(lines, p.pair(rows[:1], rows[:1], o.Width)...)
		default:
			removed := run(rows, '-')
			added := run(rows[len(removed):], '+')
			taken = len(removed) + len(added)
			if room := o.Limit - len(lines); o.Limit > 0 && max(len(removed), len(added)) > room {
				removed, added = removed[:min(room, len(removed))], added[:min(room, len(added))]
				return append(lines, p.pair(removed, added, o.Width)...), len(rows) - len(removed) - len(added)
			}
			lines = append(lines, p.pair(removed, added, o.Width)...)
		}
		rows = rows[taken:]
	}
	return lines, 0
}

func run(rows []row, kind byte) []row {
	n := 0
	for n < len(rows) && rows[n].kind == kind {
		n++
	}
	return rows[:n]
}

type painter struct {
	theme  *paint.Theme
	digits int
}

func (p painter) side(r row, number, width int) []string {
	mark, ground := p.theme.Muted, paint.Ink{}
	switch r.kind {
	case '+':
		mark, ground = p.theme.Good, p.theme.Added
	case '-':
		mark, ground = p.theme.Bad, p.theme.Removed
	}
	lines := paint.Fold(syntax.Highlight(paint.Clean(r.text), r.file, p.theme), width-p.digits-3)
	if len(lines) == 0 {
		lines = []string{""}
	}
	paint.Indent(lines, mark.Paint(fmt.Sprintf("%*d %c ", p.digits, number, r.kind)), paint.Spaces(p.digits+3))
	for i, line := range lines {
		lines[i] = ground.Paint(paint.Fit(line, width))
	}
	return lines
}

func (p painter) pair(before, after []row, width int) (lines []string) {
	half := (width - 1) / 2
	for i := range max(len(before), len(after)) {
		var left, right []string
		if i < len(before) {
			left = p.side(before[i], before[i].before, half)
		}
		if i < len(after) {
			right = p.side(after[i], after[i].after, half)
		}
		for y := range max(len(left), len(right)) {
			line := paint.Spaces(half)
			if y < len(left) {
				line = left[y]
			}
			if y < len(right) {
				line += " " + right[y]
			}
			lines = append(lines, line)
		}
	}
	return lines
}
