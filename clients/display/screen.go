package display

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Screen is a stream of lines with a live drawing under the last. It is not safe for concurrent use.
//
// The cursor rests at the drawing's top left. However a terminal rewraps the drawing when it is
// resized, erasing from there down removes all of it.
type Screen struct {
	Out    io.Writer
	Colour bool

	drawn []Row
}

// Print writes text for good, over any drawing, which the next Draw brings back.
func (s *Screen) Print(tone Tone, text string) {
	s.Draw(nil)
	fmt.Fprintln(s.Out, s.paint(Row{Text(strings.TrimRight(text, "\r\n")), tone}))
}

// Draw replaces the drawing. Its rows must fit the terminal.
func (s *Screen) Draw(rows []Row) {
	if slices.Equal(rows, s.drawn) {
		return
	}
	s.drawn = rows
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = s.paint(row)
	}
	// Wrapping is off meanwhile, in case the terminal finds a character wider than we do.
	frame := "\r\x1b[?7l" + strings.Join(lines, "\x1b[K\r\n") + "\x1b[J\x1b[?7h\r"
	if len(rows) == 0 {
		// From the top left corner, some terminals would first copy the screen to their history.
		frame = "\r\x1b[K \x1b[J\r"
	} else if len(rows) > 1 {
		frame += fmt.Sprintf("\x1b[%dA", len(rows)-1)
	}
	fmt.Fprint(s.Out, frame)
}

func (s *Screen) paint(row Row) string {
	if !s.Colour || row.Tone == Plain {
		return row.Text
	}
	return "\x1b[" + string(row.Tone) + "m" + row.Text + "\x1b[m"
}
