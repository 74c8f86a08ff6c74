package paint

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Span is clean text in one ink.
type Span struct {
	Text string
	Ink  Ink
}

// Prose cleans text and wraps it between words.
func Prose(text string, ink Ink, width int) []string { return Wrap([]Span{{Clean(text), ink}}, width) }

// Wrap breaks spans into painted lines of at most width cells, between words where it can.
func Wrap(spans []Span, width int) []string { return fill(spans, width, true) }

// Fold is Wrap for code: it breaks only where a line is full, and keeps every space.
func Fold(spans []Span, width int) []string { return fill(spans, width, false) }

func fill(spans []Span, width int, words bool) (lines []string) {
	var whole strings.Builder
	for _, span := range spans {
		whole.WriteString(span.Text)
	}
	text, offset := whole.String(), 0 // offset is where spans[0] begins
	for start := 0; start < len(text); {
		length, skip := firstLine(text[start:], max(2, width), words)
		var line strings.Builder
		for at, end := start, start+length; at < end; {
			if stop := min(end, offset+len(spans[0].Text)); stop > at {
				line.WriteString(spans[0].Ink.Paint(text[at:stop]))
				at = stop
			} else {
				offset, spans = offset+len(spans[0].Text), spans[1:]
			}
		}
		lines, start = append(lines, line.String()), start+length+skip
	}
	return lines
}

// firstLine says how many bytes of text go on its first line, and how many lie between that and the next.
func firstLine(text string, width int, words bool) (length, skip int) {
	used, gap := 0, 0
	for at := 0; at < len(text); {
		size, cells := 1, 1
		switch {
		case text[at] == '\n':
			return at, 1
		case text[at] >= utf8.RuneSelf, at+1 < len(text) && text[at+1] >= utf8.RuneSelf:
			var cluster string
			cluster, cells = ansi.FirstGraphemeCluster(text[at:], ansi.GraphemeWidth)
			size = max(1, len(cluster))
		}
		if words && at > 0 && (text[at] == ' ' && size == 1 || cells > 1) && text[at-1] != ' ' {
			gap = at // Scripts of wide characters have no spaces, and break anywhere.
		}
		if used += cells; used > width && at > 0 {
			if gap == 0 {
				return at, 0
			}
			rest := text[gap:]
			return gap, len(rest) - len(strings.TrimPrefix(strings.TrimLeft(rest, " "), "\n"))
		}
		at += size
	}
	return len(text), 0
}
