package edit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ErrNoChange says that an edit would leave the file as it is.
var ErrNoChange = errors.New("no change: the new text is the same as the old (line endings follow the file's)")

// Request is one replacement. Line endings in it do not matter.
type Request struct {
	// Old is not empty.
	Old, New string
	// All replaces every occurrence. Otherwise there must be just one.
	All bool
	// Exact forbids any tolerance.
	Exact bool
}

// Result is a file after a replacement.
type Result struct {
	Content string
	Count   int
	// Tolerated says that the old text matched only once whitespace was overlooked.
	Tolerated bool
}

// maxListed bounds the places that an ambiguous edit names.
const maxListed = 10

// Replace looks for the old text as it is, and then as whole lines on each rung in turn. The first
// way that finds anything decides. A failure to find it is a *MismatchError.
func Replace(content string, r Request) (Result, error) {
	text := Parse(content)
	r.Old, r.New = withLF(r.Old), withLF(r.New)
	if bare, marked := strings.CutPrefix(r.Old, byteOrderMark); marked && text.BOM != "" {
		r.Old, r.New = bare, strings.TrimPrefix(r.New, byteOrderMark)
	}
	if r.Old == "" {
		return Result{}, errors.New("the text to replace is empty")
	}
	result, err := text.replaceText(content[len(text.BOM):], r)
	if result.Count == 0 && err == nil {
		result, err = text.replaceLines(r)
	}
	if err != nil {
		return Result{}, err
	}
	if result.Content = text.BOM + result.Content; result.Content == content {
		return Result{}, ErrNoChange
	}
	return result, nil
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// replaceText replaces exact occurrences, which may begin and end anywhere in a line.
func (t *Text) replaceText(body string, r Request) (Result, error) {
	flat := withLF(body)
	starts := occurrences(r.All, len(r.Old), func(from int) int {
		if i := strings.Index(flat[from:], r.Old); i >= 0 {
			return from + i
		}
		return -1
	})
	if len(starts) > 1 && !r.All {
		for i, start := range starts {
			starts[i] = strings.Count(flat[:start], "\n")
		}
		return Result{}, ambiguous(starts)
	}
	// locate turns rising offsets in flat into offsets in body.
	line, flatStart, bodyStart := 0, 0, 0
	locate := func(offset int) int {
		for line < len(t.Lines) && offset > flatStart+len(t.Lines[line].Text) {
			flatStart += len(t.Lines[line].Text) + 1
			bodyStart += len(t.Lines[line].Text) + len(t.Lines[line].End)
			line++
		}
		return bodyStart + offset - flatStart
	}
	given, wanted := strings.Split(r.Old, "\n"), split(r.New)
	var out strings.Builder
	copied := 0
	for _, start := range starts {
		from := locate(start)
		ending := t.Ending(line)
		to := locate(start + len(r.Old))
		replacement, err := rewrite(split(body[from:to]), given, clearEndings(wanted), ending, verbatim)
		if err != nil {
			return Result{}, err
		}
		out.WriteString(body[copied:from] + replacement)
		copied = to
	}
	return Result{Content: out.String() + body[copied:], Count: len(starts)}, nil
}

// occurrences lists places that do not overlap if all are wanted. Otherwise it lists a few, and
// those that overlap too, since they make an edit just as ambiguous.
func occurrences(all bool, length int, find func(from int) int) []int {
	var starts []int
	if !all {
		length = 1
	}
	for at := find(0); at >= 0 && (all || len(starts) < maxListed); at = find(at + length) {
		starts = append(starts, at)
	}
	return starts
}

func ambiguous(lines []int) error {
	var numbers []string
	for _, line := range slices.Compact(lines) {
		numbers = append(numbers, strconv.Itoa(line+1))
	}
	return fmt.Errorf("the old text fits more than one place (lines include %s): add lines around it to "+
		"make it unique, or set replaceAll", strings.Join(numbers, ", "))
}

func (t *Text) replaceLines(r Request) (Result, error) {
	given, wanted := wholeLines(r.Old), wholeLines(r.New)
	loosest := Spacing
	if r.Exact {
		loosest = Exact
	}
	if !slices.ContainsFunc(given, func(line string) bool { return !isBlank(line) }) {
		return Result{}, t.Mismatch(errNotFound, given)
	}
	for {
		for rung := Exact; rung <= loosest; rung++ {
			starts := occurrences(r.All, len(given), func(from int) int { return t.Find(given, from, rung) })
			if len(starts) > 1 && !r.All {
				return Result{}, ambiguous(starts)
			}
			if len(starts) > 0 {
				content, err := t.splice(starts, given, wanted)
				return Result{content, len(starts), rung > Exact}, err
			}
		}
		if r.Exact || !isBlank(given[0]) && !isBlank(given[len(given)-1]) {
			return Result{}, t.Mismatch(errNotFound, given)
		}
		given, wanted = trimBlankLines(given, wanted)
	}
}

func wholeLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// trimBlankLines drops the blank lines around given, and as many from around wanted.
func trimBlankLines(given, wanted []string) (_, _ []string) {
	for ; isBlank(given[0]); given = given[1:] {
		if len(wanted) > 0 && isBlank(wanted[0]) {
			wanted = wanted[1:]
		}
	}
	for ; isBlank(given[len(given)-1]); given = given[:len(given)-1] {
		if last := len(wanted) - 1; last >= 0 && isBlank(wanted[last]) {
			wanted = wanted[:last]
		}
	}
	return given, wanted
}

// splice puts the wanted lines in place of those that begin at each start.
func (t *Text) splice(starts []int, given, wanted []string) (string, error) {
	var out strings.Builder
	copyLines := func(lines []Line) {
		for _, line := range lines {
			out.WriteString(line.Text)
			out.WriteString(line.End)
		}
	}
	copied := 0
	for _, at := range starts {
		copyLines(t.Lines[copied:at])
		if copied = at + len(given); len(wanted) == 0 {
			continue
		}
		replacement, err := t.refit(at, given, wanted)
		if err != nil {
			return "", t.Mismatch(err, given)
		}
		out.WriteString(replacement + t.Lines[copied-1].End)
	}
	copyLines(t.Lines[copied:])
	return out.String(), nil
}

func (t *Text) refit(at int, given, wanted []string) (string, error) {
	lines := clearEndings(split(strings.Join(wanted, "\n")))
	indenter, err := t.Indenter(at, given, wanted)
	// Models often begin their copy at the first word, and indent the other lines in full.
	firstIsBare := err != nil && indentOf(given[0]) == "" && indentOf(wanted[0]) == ""
	if firstIsBare {
		indenter, err = t.Indenter(at+1, given[1:], wanted[1:])
	}
	if err != nil {
		return "", err
	}
	return rewrite(t.Lines[at:at+len(given)], given, lines, t.Ending(at), func(i int, line string) (string, error) {
		if firstIsBare && i == 0 {
			return indentOf(t.Lines[at].Text) + line, nil
		}
		return indenter.Indent(line)
	})
}
