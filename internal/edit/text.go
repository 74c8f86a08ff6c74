// Package edit changes text the way a model asks for it: it forgives slips of whitespace, refuses
// to guess, and keeps every byte that it was not asked to change.
package edit

import (
	"slices"
	"strings"
)

const byteOrderMark = "\ufeff"

// Line is one line of a file.
type Line struct {
	// End is "\n", "\r\n", or empty on a last line that has no ending.
	Text, End string
}

// Text is a file's content, ready to be searched.
type Text struct {
	// BOM is the byte order mark that the file begins with, if any.
	BOM   string
	Lines []Line

	keyed [len(rungs)]*keyedLines
}

// Parse splits content into lines. It need not be valid UTF-8.
func Parse(content string) *Text {
	body := strings.TrimPrefix(content, byteOrderMark)
	lines := split(body)
	if last := len(lines) - 1; lines[last].Text == "" {
		lines = lines[:last]
	}
	return &Text{BOM: content[:len(content)-len(body)], Lines: lines}
}

// split is like strings.Split: its last line has no ending, and may be empty.
func split(text string) []Line {
	lines := make([]Line, 0, strings.Count(text, "\n")+1)
	for {
		line, rest, found := strings.Cut(text, "\n")
		if !found {
			return append(lines, Line{Text: line})
		}
		if bare, crlf := strings.CutSuffix(line, "\r"); crlf {
			lines = append(lines, Line{bare, "\r\n"})
		} else {
			lines = append(lines, Line{line, "\n"})
		}
		text = rest
	}
}

// Ending returns the line ending for a new line beside line i.
func (t *Text) Ending(i int) string {
	for i = min(i, len(t.Lines)-1); i >= 0; i-- {
		if t.Lines[i].End != "" {
			return t.Lines[i].End
		}
	}
	return "\n"
}

// Shown returns a line as a model sees it, with a mark in place of bytes that are not UTF-8.
func Shown(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

// Rung is how much of a difference between two lines is overlooked. Each overlooks more.
type Rung int

// The rungs of the ladder.
const (
	Exact Rung = iota
	TrailingSpace
	Indentation
	// Spacing also overlooks runs of spaces inside a line, and typographic quotes and dashes.
	Spacing
)

var rungs = [...]func(string) string{
	Exact:         Shown,
	TrailingSpace: func(s string) string { return strings.TrimRight(Shown(s), " \t\r") },
	Indentation:   func(s string) string { return strings.TrimSpace(Shown(s)) },
	Spacing:       func(s string) string { return strings.Join(strings.Fields(strings.Map(plain, Shown(s))), " ") },
}

func plain(r rune) rune {
	switch {
	case r >= '\u2010' && r <= '\u2015', r == '\u2212':
		return '-'
	case r >= '\u2018' && r <= '\u201b':
		return '\''
	case r >= '\u201c' && r <= '\u201f':
		return '"'
	}
	return r
}

// keyedLines holds what a rung compares of each line, joined so that a search takes linear time.
type keyedLines struct {
	joined string
	// starts gives the offset of the newline before each line.
	starts []int
}

func keyLines(lines []string, rung Rung) *keyedLines {
	var joined strings.Builder
	starts := make([]int, len(lines))
	for i, line := range lines {
		starts[i] = joined.Len()
		joined.WriteByte('\n')
		joined.WriteString(rungs[rung](line))
	}
	joined.WriteByte('\n')
	return &keyedLines{joined.String(), starts}
}

// Find returns the first line, at or after from, at which the lines in want begin, or -1.
func (t *Text) Find(want []string, from int, rung Rung) int {
	if from >= len(t.Lines) {
		return -1
	}
	if t.keyed[rung] == nil {
		t.keyed[rung] = keyLines(texts(t.Lines), rung)
	}
	keyed := t.keyed[rung]
	offset := strings.Index(keyed.joined[keyed.starts[from]:], keyLines(want, rung).joined)
	if offset < 0 {
		return -1
	}
	line, _ := slices.BinarySearch(keyed.starts, keyed.starts[from]+offset)
	return line
}

func texts(lines []Line) []string {
	all := make([]string, len(lines))
	for i, line := range lines {
		all[i] = line.Text
	}
	return all
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }
