// Package paint turns text into lines of terminal cells: inks, themes, wrapping and fitting. Every
// line that it returns ends the styles that it begins, so lines can be cut and stacked freely.
package paint

import (
	"image/color"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/covey-dev/covey/clients/display"
)

// Ink is a text style. It ends only the attributes that it sets, so a colour can lie on a
// background. The zero Ink changes nothing.
type Ink struct{ on, off string }

// The inks that need no colour.
var (
	Bold      = Ink{"\x1b[1m", "\x1b[22m"}
	Dim       = Ink{"\x1b[2m", "\x1b[22m"}
	Italic    = Ink{"\x1b[3m", "\x1b[23m"}
	Underline = Ink{"\x1b[4m", "\x1b[24m"}
	Reverse   = Ink{"\x1b[7m", "\x1b[27m"}
	Struck    = Ink{"\x1b[9m", "\x1b[29m"}
)

// Foreground colours text.
func Foreground(c color.Color) Ink { return Ink{ansi.Style{}.ForegroundColor(c).String(), "\x1b[39m"} }

// Background colours the cells behind text.
func Background(c color.Color) Ink { return Ink{ansi.Style{}.BackgroundColor(c).String(), "\x1b[49m"} }

// With lays another ink over this one.
func (i Ink) With(over Ink) Ink { return Ink{i.on + over.on, over.off + i.off} }

// Paint styles one line.
func (i Ink) Paint(line string) string {
	if line == "" {
		return ""
	}
	return i.on + line + i.off
}

// Clean makes text from outside fit to be wrapped: line ends are the only control characters left.
func Clean(text string) string {
	return strings.ReplaceAll(display.Text(strings.ReplaceAll(text, "\r\n", "\n")), "\t", "    ")
}

const maxLineBytes = 2000

// Line is Clean for text that is shown on one line. It looks no further than a screen could show.
func Line(text string) string {
	if len(text) > maxLineBytes {
		text = strings.ToValidUTF8(text[:maxLineBytes], "") + "…"
	}
	return display.Line(text)
}

// Width is the number of cells that a painted line takes.
func Width(line string) int { return ansi.StringWidth(line) }

// Cut shortens a painted line to at most width cells, and marks the cut.
func Cut(line string, width int) string {
	if width <= 0 {
		return ""
	}
	return ansi.Truncate(line, width, "…")
}

// Fit cuts or pads a painted line to exactly width cells.
func Fit(line string, width int) string {
	used := Width(line)
	if used > width {
		line = Cut(line, width)
		used = Width(line)
	}
	return line + Spaces(width-used)
}

// Spread puts two painted pieces at the ends of a line. The left one gives way.
func Spread(left, right string, width int) string {
	if right == "" {
		return Fit(left, width)
	}
	right = Cut(right, width*2/3)
	return Fit(Fit(left, width-Width(right)-2)+"  "+right, width)
}

// Spaces returns n spaces, or none if n is negative.
func Spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

// Indent puts first before the first line and rest before the others, in place.
func Indent(lines []string, first, rest string) []string {
	for i := range lines {
		lines[i], first = first+lines[i], rest
	}
	return lines
}
