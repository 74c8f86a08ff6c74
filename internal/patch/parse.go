// Package patch reads and applies the patch format of the apply_patch tool.
package patch

import (
	"errors"
	"fmt"
	"strings"
)

// Kind is what a patch does to a file.
type Kind int

// The kinds of operation.
const (
	Add Kind = iota + 1
	Delete
	Update
)

// Operation is the part of a patch that concerns one file.
type Operation struct {
	Kind Kind
	Path string
	// MoveTo is the new path of an updated file, if it has one.
	MoveTo string
	// Content is that of an added file.
	Content string
	Chunks  []Chunk
}

// Chunk is one change to a file.
type Chunk struct {
	// Anchors are lines to find, one after the other, before looking for the chunk itself.
	Anchors []string
	Lines   []Line
	// AtEnd says that the chunk's lines are the file's last.
	AtEnd bool
}

// Line is a line of a chunk, without its ending.
type Line struct {
	// Mark is ' ' for a line that stays, '-' for one that goes and '+' for a new one.
	Mark byte
	Text string
}

const (
	beginMark  = "*** Begin Patch"
	endMark    = "*** End Patch"
	addMark    = "*** Add File:"
	deleteMark = "*** Delete File:"
	updateMark = "*** Update File:"
	moveMark   = "*** Move to:"
	eofMark    = "*** End of File"
)

// Parse reads a patch. It ignores what stands around it, such as a shell's here-document, but no
// line inside it: a line that is dropped would be a change that is lost.
func Parse(text string) ([]Operation, error) {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	begin, end := -1, -1
	for i, line := range lines {
		switch mark := strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); {
		case mark == beginMark && begin < 0:
			begin = i
		case mark == endMark:
			end = i
		}
	}
	if begin < 0 || end < begin {
		return nil, fmt.Errorf("a patch must begin with %q and end with %q", beginMark, endMark)
	}
	var p parser
	for i := begin + 1; i < end; i++ {
		if err := p.take(lines[i]); err != nil {
			return nil, fmt.Errorf("line %d of the patch: %w", i+1, err)
		}
	}
	if len(p.operations) == 0 {
		return nil, errors.New("the patch names no file")
	}
	for _, op := range p.operations {
		if op.Kind == Update && op.MoveTo == "" && len(op.Chunks) == 0 {
			return nil, fmt.Errorf("the patch has no change for %s", op.Path)
		}
		for _, chunk := range op.Chunks {
			if len(chunk.Lines) == 0 {
				return nil, fmt.Errorf("the patch has an empty chunk for %s", op.Path)
			}
		}
	}
	return p.operations, nil
}

type parser struct {
	operations []Operation
	added      strings.Builder
	// blanks counts empty lines, which belong to a file only if more of it follows.
	blanks int
}

func (p *parser) take(line string) error {
	if line == "" {
		p.blanks++
		return nil
	}
	blanks := p.blanks
	p.blanks = 0
	for kind, mark := range [...]string{Add: addMark, Delete: deleteMark, Update: updateMark} {
		if path, ok := strings.CutPrefix(line, mark); ok && mark != "" {
			p.operations = append(p.operations, Operation{Kind: Kind(kind), Path: strings.TrimSpace(path)})
			p.added.Reset()
			return needPath(path)
		}
	}
	if len(p.operations) == 0 {
		return fmt.Errorf("expected %q, %q or %q", addMark, updateMark, deleteMark)
	}
	switch op := &p.operations[len(p.operations)-1]; {
	case op.Kind == Update:
		return op.takeChange(line, blanks)
	case strings.TrimSpace(line) == eofMark:
		return nil
	case op.Kind == Delete:
		return errors.New("a deleted file takes no lines")
	case line[0] != '+':
		return errors.New(`every line of an added file must begin with "+"`)
	default:
		p.added.WriteString(strings.Repeat("\n", blanks) + line[1:] + "\n")
		op.Content = p.added.String()
		return nil
	}
}

func (op *Operation) takeChange(line string, blanks int) error {
	if path, ok := strings.CutPrefix(line, moveMark); ok && op.MoveTo == "" {
		op.MoveTo = strings.TrimSpace(path)
		return needPath(path)
	}
	header, isHeader := strings.CutPrefix(line, "@@")
	if n := len(op.Chunks); n == 0 || op.Chunks[n-1].AtEnd || isHeader && len(op.Chunks[n-1].Lines) > 0 {
		op.Chunks = append(op.Chunks, Chunk{})
	}
	chunk := &op.Chunks[len(op.Chunks)-1]
	switch {
	case isHeader:
		if anchor := anchorOf(header); anchor != "" {
			chunk.Anchors = append(chunk.Anchors, anchor)
		}
	case strings.TrimRight(line, " \t") == eofMark:
		chunk.AtEnd = true
	case strings.IndexByte(" -+", line[0]) >= 0:
		for ; blanks > 0 && len(chunk.Lines) > 0; blanks-- {
			chunk.Lines = append(chunk.Lines, Line{Mark: ' '})
		}
		chunk.Lines = append(chunk.Lines, Line{Mark: line[0], Text: line[1:]})
	default:
		return errors.New(`a line of a chunk must begin with " ", "-" or "+"`)
	}
	return nil
}

// anchorOf returns what follows "@@", less the line numbers of a unified diff.
func anchorOf(header string) string {
	if numbers, rest, ok := strings.Cut(header, "@@"); ok && strings.Trim(numbers, " +-,0123456789") == "" {
		header = rest
	}
	if strings.TrimSpace(header) == "" {
		return ""
	}
	return strings.TrimPrefix(header, " ")
}

func needPath(path string) error {
	if strings.TrimSpace(path) == "" {
		return errors.New("the path is missing")
	}
	return nil
}
