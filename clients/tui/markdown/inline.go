package markdown

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"

	"github.com/covey-dev/covey/clients/tui/paint"
)

const maxInlineDepth = 8

// inline appends the spans of a node's children.
func (r renderer) inline(spans []paint.Span, parent ast.Node, base paint.Ink) []paint.Span {
	var walk func(parent ast.Node, ink paint.Ink, depth int)
	add := func(text string, ink paint.Ink) { spans = append(spans, paint.Span{Text: paint.Clean(text), Ink: ink}) }
	walk = func(parent ast.Node, ink paint.Ink, depth int) {
		within := func(node ast.Node, over paint.Ink) {
			if depth < maxInlineDepth {
				walk(node, ink.With(over), depth+1)
			} else {
				walk(node, ink, depth)
			}
		}
		linked := func(node ast.Node, address string) {
			within(node, paint.Underline)
			if len(spans) == 0 || spans[len(spans)-1].Text != address { // A link never hides where it leads.
				add(" ("+address+")", r.theme.Muted)
			}
		}
		for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
			switch node := node.(type) {
			case *ast.Text:
				value := node.Value(r.source)
				if !node.IsRaw() {
					value = util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(value)))
				}
				if add(string(value), ink); node.SoftLineBreak() || node.HardLineBreak() {
					add("\n", ink)
				}
			case *ast.CodeSpan:
				within(node, r.theme.Info)
			case *ast.Emphasis:
				within(node, [...]paint.Ink{paint.Italic, paint.Bold}[min(node.Level, 2)-1])
			case *extast.Strikethrough:
				within(node, paint.Struck)
			case *ast.Link:
				linked(node, string(node.Destination))
			case *ast.Image:
				linked(node, string(node.Destination))
			case *ast.AutoLink:
				add(string(node.Label(r.source)), ink.With(paint.Underline))
			case *ast.RawHTML:
				add(string(node.Segments.Value(r.source)), ink)
			case *extast.TaskCheckBox:
				if node.IsChecked {
					add("✓ ", r.theme.Good)
				} else {
					add("○ ", r.theme.Muted)
				}
			}
		}
	}
	walk(parent, base, 0)
	return spans
}

// table narrows its widest columns until it fits, and wraps their cells.
func (r renderer) table(table *extast.Table, width int) (lines []string) {
	const gap = 2
	var rows [][][]paint.Span
	widths := make([]int, len(table.Alignments))
	for row, ink := table.FirstChild(), paint.Bold; row != nil; row, ink = row.NextSibling(), (paint.Ink{}) {
		cells := make([][]paint.Span, len(widths))
		for cell, i := row.FirstChild(), 0; cell != nil && i < len(cells); cell, i = cell.NextSibling(), i+1 {
			cells[i] = r.inline(nil, cell, ink)
			used := 0
			for _, span := range cells[i] {
				used += paint.Width(span.Text)
			}
			widths[i] = min(width, max(widths[i], used, 2))
		}
		rows = append(rows, cells)
	}
	total := gap * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; total > width && slices.Max(widths) > 2; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for n, cells := range rows {
		var row []string
		column := 0
		for i, cell := range cells {
			for y, piece := range paint.Wrap(cell, widths[i]) {
				if y == len(row) {
					row = append(row, "")
				}
				if table.Alignments[i] == extast.AlignRight {
					piece = paint.Spaces(widths[i]-paint.Width(piece)) + piece
				}
				row[y] = paint.Cut(paint.Fit(row[y], column)+piece, width)
			}
			column += widths[i] + gap
		}
		if lines = append(lines, row...); n == 0 {
			lines = append(lines, r.theme.Faint.Paint(strings.Repeat("─", max(0, min(total, width)))))
		}
	}
	return lines
}
