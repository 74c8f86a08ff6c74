package markdown

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/covey-dev/covey/clients/tui/paint"
)

const maxColumns = 64

// withTable draws a paragraph that holds one of GitHub's tables: a row of headings, a row of dashes, and more rows.
func (r renderer) withTable(paragraph ast.Node, width int) (lines []string, found bool) {
	var written []string
	for _, line := range paragraph.Lines().Sliced(0, paragraph.Lines().Len()) {
		written = append(written, strings.TrimSpace(string(line.Value(r.source))))
	}
	for at := 1; at < len(written); at++ {
		if strings.Trim(written[at], "|-: ") != "" || !strings.Contains(written[at], "|") || !strings.Contains(written[at], "-") {
			continue
		}
		rulers := split(written[at], maxColumns)
		var rows [][]string
		for _, line := range slices.Concat(written[at-1:at], written[at+1:]) {
			rows = append(rows, split(line, len(rulers)))
		}
		before := paint.Wrap(r.cell(strings.Join(written[:at-1], "\n"), paint.Ink{}), width)
		return append(before, r.table(rows, rulers, width)...), true
	}
	return nil, false
}

// split cuts a row into at most so many cells. The last takes what is left, so nothing is hidden.
func split(row string, limit int) []string {
	row = strings.ReplaceAll(row, `\|`, "\x00")
	cells := strings.SplitN(strings.TrimSuffix(strings.TrimPrefix(row, "|"), "|"), "|", limit)
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(strings.ReplaceAll(cell, "\x00", "|"))
	}
	return cells
}

// cell gives the spans of a piece of text. One that would begin a block, such as "1." or "#", stays as it is.
func (r renderer) cell(written string, ink paint.Ink) []paint.Span {
	r.source = []byte(written)
	if document := reader().Parse(text.NewReader(r.source)); document.ChildCount() == 1 && document.FirstChild().Kind() == ast.KindParagraph {
		return r.inline(document.FirstChild(), ink)
	}
	return []paint.Span{{Text: paint.Clean(written), Ink: ink}}
}

// table narrows its widest columns until it fits, and wraps their cells.
func (r renderer) table(written [][]string, rulers []string, width int) (lines []string) {
	const gap = 2
	var rows [][][]paint.Span
	widths := make([]int, len(rulers))
	ink := paint.Bold
	for _, row := range written {
		cells := make([][]paint.Span, len(widths))
		for i, cell := range row {
			cells[i] = r.cell(cell, ink)
			used := 0
			for _, span := range cells[i] {
				used += paint.Width(span.Text)
			}
			widths[i] = min(width, max(widths[i], used, 2))
		}
		rows, ink = append(rows, cells), paint.Ink{}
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
				if strings.HasSuffix(rulers[i], ":") && !strings.HasPrefix(rulers[i], ":") {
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
