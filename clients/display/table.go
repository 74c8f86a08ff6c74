package display

import (
	"bytes"
	"io"
)

// Table writes rows in aligned columns, each cell as one safe line.
func Table(out io.Writer, rows [][]string) error {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(Line(cell)))
		}
	}
	var text []byte
	for _, row := range rows {
		for i, cell := range row {
			if cell = Line(cell); i < len(row)-1 {
				cell = Pad(cell, widths[i]+2)
			}
			text = append(text, cell...)
		}
		text = append(bytes.TrimRight(text, " "), '\n')
	}
	_, err := out.Write(text)
	return err
}
