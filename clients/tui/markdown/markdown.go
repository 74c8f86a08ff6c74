// Package markdown draws Markdown in a terminal. Whatever the source holds, entities included, stays text.
package markdown

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/covey-dev/covey/clients/tui/paint"
	"github.com/covey-dev/covey/clients/tui/syntax"
)

const (
	// Longer text is shown as it was written: some shapes of Markdown take quadratic time to parse.
	maxBytes = 128 << 10
	// Nested blocks stop being indented when no more than this many columns are left.
	narrowest = 8
)

// reader parses CommonMark alone: goldmark's extensions compile their patterns when a program starts.
var reader = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...), parser.WithInlineParsers(parser.DefaultInlineParsers()...))
})

// Render returns painted lines of at most width cells.
func Render(source string, width int, theme *paint.Theme) []string {
	if len(source) > maxBytes {
		return paint.Prose(source, paint.Ink{}, width)
	}
	r := renderer{theme, []byte(source)}
	return r.children(reader().Parse(text.NewReader(r.source)), width)
}

type renderer struct {
	theme  *paint.Theme
	source []byte
}

func (r renderer) children(parent ast.Node, width int) (lines []string) {
	list, _ := parent.Parent().(*ast.List)
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		block := r.block(node, width)
		if len(lines) > 0 && len(block) > 0 && (list == nil || !list.IsTight) {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}

func (r renderer) block(node ast.Node, width int) []string {
	switch node := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		if lines, found := r.withTable(node, width); found {
			return lines
		}
		return paint.Wrap(r.inline(node, paint.Ink{}), width)
	case *ast.Heading:
		if node.Level > 2 {
			return paint.Wrap(r.inline(node, paint.Bold), width)
		}
		return paint.Wrap(r.inline(node, r.theme.Accent.With(paint.Bold)), width)
	case *ast.ThematicBreak:
		return []string{r.theme.Faint.Paint(strings.Repeat("─", max(0, width)))}
	case *ast.Blockquote:
		bar := r.theme.Faint.Paint("▎ ")
		return r.nested(node, width, bar, bar)
	case *ast.List:
		return r.list(node, width)
	case *ast.FencedCodeBlock:
		return r.code(string(node.Lines().Value(r.source)), string(node.Language(r.source)), width)
	case *ast.HTMLBlock:
		written := string(node.Lines().Value(r.source))
		if node.HasClosure() {
			written += string(node.ClosureLine.Value(r.source))
		}
		return paint.Prose(written, paint.Ink{}, width)
	case *ast.CodeBlock:
		return r.code(string(node.Lines().Value(r.source)), "", width)
	}
	return paint.Prose(string(node.Lines().Value(r.source)), r.theme.Muted, width)
}

func (r renderer) nested(node ast.Node, width int, first, rest string) []string {
	inner := width - paint.Width(first)
	if inner < narrowest {
		return r.children(node, width)
	}
	lines := r.children(node, inner)
	if len(lines) == 0 {
		lines = []string{""}
	}
	return paint.Indent(lines, first, rest)
}

func (r renderer) list(list *ast.List, width int) (lines []string) {
	digits := len(fmt.Sprint(list.Start + list.ChildCount() - 1))
	for item, number := list.FirstChild(), list.Start; item != nil; item, number = item.NextSibling(), number+1 {
		marker := "• "
		if list.IsOrdered() {
			marker = fmt.Sprintf("%*d. ", digits, number)
		}
		if len(lines) > 0 && !list.IsTight {
			lines = append(lines, "")
		}
		lines = append(lines, r.nested(item, width, r.theme.Muted.Paint(marker), paint.Spaces(paint.Width(marker)))...)
	}
	return lines
}

func (r renderer) code(code, language string, width int) []string {
	lines := paint.Fold(syntax.Highlight(paint.Clean(code), language, r.theme), width-2)
	for i, line := range lines {
		lines[i] = r.theme.Panel.Paint(paint.Fit(" "+line, width))
	}
	return lines
}

// Stream draws text that grows, and draws again only what follows its last finished block.
type Stream struct {
	done  int
	lines []string
}

// Render is like the function. source must begin with the last call's, and the other arguments stay the same.
func (s *Stream) Render(source string, width int, theme *paint.Theme) []string {
	if end := finished(source[s.done:]); end > 0 {
		s.lines = append(append(s.lines, Render(source[s.done:s.done+end], width, theme)...), "")
		s.done += end
	}
	return slices.Concat(s.lines, Render(source[s.done:], width, theme))
}

// Reset lets the next call have another width or theme.
func (s *Stream) Reset() { *s = Stream{} }

// finished is the offset of the last line that starts a block at the margin, outside any fence.
func finished(source string) (end int) {
	fence, blank, offset := "", false, 0
	for line := range strings.Lines(source) {
		trimmed := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
				fence = ""
			}
		case strings.HasPrefix(trimmed, "```"), strings.HasPrefix(trimmed, "~~~"):
			fence = trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, trimmed[:1]))]
			fallthrough
		default:
			if blank && trimmed != "" && line[0] == trimmed[0] {
				end = offset
			}
		}
		blank, offset = trimmed == "", offset+len(line)
	}
	return end
}
