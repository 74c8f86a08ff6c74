// Package display draws jobs for people. Whatever a model, a tool or a file name holds stays text.
package display

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Text makes s safe for a terminal. It keeps tabs and line ends, and spells out every other control
// character rather than dropping it, so that nothing can hide in what a user approves.
func Text(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\n', r == '\t', strings.HasPrefix(s, "\r\n"):
			out.WriteRune(r)
		case size == 1 && (r == utf8.RuneError || steers(r)):
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case steers(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// steers reports whether r commands a terminal, or reorders the text around it.
func steers(r rune) bool {
	return unicode.IsControl(r) || '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")

// Line is Text on one line.
func Line(s string) string {
	if s = strings.TrimSpace(s); plain(s) {
		return s
	}
	return Text(lineBreaks.Replace(s))
}

// plain reports whether each byte is a character of one cell, as in most of a long listing.
func plain(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

// Width is the number of terminal cells that a line takes.
func Width(line string) int {
	if plain(line) {
		return len(line)
	}
	return uniseg.StringWidth(line)
}

// Cut shortens a line to at most width cells, and marks the cut.
func Cut(line string, width int) string {
	used, keep, state := 0, 0, -1
	for rest := line; rest != ""; {
		var cells int
		_, rest, cells, state = uniseg.FirstGraphemeClusterInString(rest, state)
		if used += cells; used > width {
			if width < 1 {
				return ""
			}
			return line[:keep] + "…"
		}
		if used < width {
			keep = len(line) - len(rest)
		}
	}
	return line
}

// Pad fills a line with spaces up to width cells.
func Pad(line string, width int) string {
	return line + strings.Repeat(" ", max(0, width-Width(line)))
}

// Count writes a number in at most five characters: 999, 12.3k, 456k, 7.8M.
func Count(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	value, unit := float64(n)/1000, 0
	for ; value >= 999.5; unit++ {
		value /= 1000
	}
	if value < 99.95 {
		return fmt.Sprintf("%.1f%c", value, "kMGTPE"[unit])
	}
	return fmt.Sprintf("%.0f%c", value, "kMGTPE"[unit])
}

// Duration writes a span in its two largest units.
func Duration(d time.Duration) string {
	s := max(0, int(d.Seconds()))
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	}
	return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
}

// Cost writes what a usage cost. A price that is not known never shows as zero.
func Cost(usage *coveyv1.Usage) string {
	cost := usage.GetCost()
	dollars := fmt.Sprintf("$%.2f", cost)
	if 0 < cost && cost < 0.01 {
		dollars = fmt.Sprintf("$%.6f", cost)
	}
	switch {
	case !usage.GetUnpriced():
		return dollars
	case cost == 0:
		return "unknown"
	}
	return dollars + " + unknown"
}

// Plural writes a number with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Fenced puts text in a Markdown fence that is longer than any in it, so that it can neither hide a
// line nor load an image.
func Fenced(text string) string {
	longest, run := 2, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}
