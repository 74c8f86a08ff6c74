package patch

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/covey-dev/covey/internal/edit"
)

// Result is a file after its chunks were applied.
type Result struct {
	Content string
	// Notes name the chunks that could have gone elsewhere.
	Notes []string
}

// Apply applies a file's chunks, in order. Each goes to the first place after the one before it
// that matches exactly. Failing that, and unless exact is set, whitespace is overlooked, but then
// only one place may match. Lines that stay, line endings and the end of the file keep their bytes.
// A chunk that does not fit gives an *edit.MismatchError.
func Apply(content string, chunks []Chunk, exact bool) (Result, error) {
	a := applier{text: edit.Parse(content), loosest: edit.Spacing}
	if exact {
		a.loosest = edit.Exact
	}
	var result Result
	for i, chunk := range chunks {
		rival, err := a.apply(chunk, i == len(chunks)-1)
		if err != nil {
			return Result{}, fmt.Errorf("chunk %d: %w", i+1, err)
		}
		if rival >= 0 {
			result.Notes = append(result.Notes, fmt.Sprintf("chunk %d went to the first place that fits; it also fits at line %d", i+1, rival+1))
		}
	}
	lines := a.text.Lines
	a.out = append(a.out, lines[a.copied:]...)
	var out strings.Builder
	out.WriteString(a.text.BOM)
	for i, line := range a.out {
		out.WriteString(line.Text)
		if i < len(a.out)-1 || len(lines) == 0 || lines[len(lines)-1].End != "" {
			out.WriteString(cmp.Or(line.End, a.text.Ending(len(lines))))
		}
	}
	result.Content = out.String()
	return result, nil
}

type applier struct {
	text    *edit.Text
	loosest edit.Rung
	out     []edit.Line
	// copied is the first line that out does not yet account for. next lies past the last chunk's
	// closing context, which the next chunk may share if it fits nowhere else.
	copied, next int
}

// apply applies one chunk. It returns another line at which a last chunk with no anchor fits, or -1.
func (a *applier) apply(chunk Chunk, last bool) (rival int, err error) {
	from, anchored := a.next, -1
	for i, anchor := range chunk.Anchors {
		if anchored, err = a.seek(anchor, from+min(i, 1)); err != nil {
			return -1, err
		}
		from = max(from, anchored)
	}
	given := chunk.side('+')
	if len(given) == 0 {
		at := len(a.text.Lines)
		if len(chunk.Anchors) > 0 && !chunk.AtEnd {
			at = anchored + 1
		}
		if at < a.copied {
			return -1, errors.New("it adds lines above the chunk before it: put the chunks in the file's order")
		}
		return -1, a.change(chunk, at)
	}
	at, rival, err := a.place(chunk, given, from)
	if at < 0 && err == nil && len(chunk.Anchors) == 0 {
		at, rival, err = a.place(chunk, given, a.copied)
	}
	if end := len(chunk.Lines) - 1; at < 0 && len(given) > 1 && chunk.Lines[end] == (Line{Mark: ' '}) {
		// Models take the file's last newline for an empty line.
		chunk.Lines, given, chunk.AtEnd = chunk.Lines[:end], given[:len(given)-1], true
		at, rival, err = a.place(chunk, given, from)
	}
	if at < 0 {
		return -1, a.text.Mismatch(cmp.Or(err, errors.New("its lines are not in the file, or not after the chunk before it")), given)
	}
	if err := a.change(chunk, at); err != nil {
		return -1, a.text.Mismatch(err, given)
	}
	if !last {
		rival = -1
	}
	return rival, nil
}

// side returns the chunk's lines but for those with the mark.
func (c Chunk) side(without byte) (lines []string) {
	for _, line := range c.Lines {
		if line.Mark != without {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

// seek finds an anchor, which may be the start of a line only. It may also lie before from, as does
// the function that two chunks are in.
func (a *applier) seek(anchor string, from int) (int, error) {
	for rung := edit.Exact; rung <= edit.Spacing; rung++ {
		if at := a.text.Find([]string{anchor}, from, rung); at >= 0 {
			return at, nil
		}
	}
	lines, start := a.text.Lines, strings.TrimSpace(anchor)
	if at := a.text.Find([]string{anchor}, 0, edit.Spacing); at >= 0 {
		return at, nil
	}
	for i := range lines {
		if at := (from + i) % len(lines); strings.HasPrefix(strings.TrimSpace(lines[at].Text), start) {
			return at, nil
		}
	}
	return 0, a.text.Mismatch(errors.New("the line after @@ is not in the file"), []string{anchor})
}

func (a *applier) place(chunk Chunk, given []string, from int) (at, rival int, err error) {
	if chunk.AtEnd {
		from = max(from, len(a.text.Lines)-len(given))
	}
	for rung := edit.Exact; rung <= a.loosest; rung++ {
		if at = a.text.Find(given, from, rung); at < 0 {
			continue
		}
		if len(chunk.Anchors) > 0 {
			return at, -1, nil
		}
		if rival = a.text.Find(given, at+1, rung); rival >= 0 && rung > edit.Exact {
			return -1, -1, fmt.Errorf("it matches nowhere exactly, and at both line %d and line %d if whitespace is ignored", at+1, rival+1)
		}
		return at, rival, nil
	}
	return -1, -1, nil
}

func (a *applier) change(chunk Chunk, at int) error {
	given := chunk.side('+')
	indenter, err := a.text.Indenter(at, given, chunk.side('-'))
	if err != nil {
		return err
	}
	a.next = at + len(given)
	var added []string
	for _, line := range chunk.Lines {
		if line.Mark == ' ' {
			at++
			continue
		}
		a.out = append(a.out, a.text.Lines[a.copied:at]...)
		if line.Mark == '-' {
			at++
		} else {
			text, err := indenter.Indent(line.Text)
			if err != nil {
				return err
			}
			a.out, added = append(a.out, edit.Line{Text: text, End: a.text.Ending(max(at-1, 0))}), append(added, text)
		}
		a.copied = at
	}
	return edit.CheckEncoding(a.text.Lines[a.next-len(given):a.next], added)
}
