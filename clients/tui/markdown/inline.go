package markdown

import (
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/util"

	"github.com/covey-dev/covey/clients/tui/paint"
)

const maxInlineDepth = 8

// inline returns the spans of a node's children.
func (r renderer) inline(parent ast.Node, base paint.Ink) (spans []paint.Span) {
	var walk func(parent ast.Node, ink paint.Ink, depth int)
	add := func(text string, ink paint.Ink) { spans = append(spans, paint.Span{Text: paint.Clean(text), Ink: ink}) }
	walk = func(parent ast.Node, ink paint.Ink, depth int) {
		within := func(node ast.Node, over paint.Ink) {
			if depth < maxInlineDepth {
				walk(node, ink.With(over), depth+1)
			} else {
				walk(node, ink, depth)
			}
		}
		linked := func(node ast.Node, address string) {
			within(node, paint.Underline)
			if len(spans) == 0 || spans[len(spans)-1].Text != address { // A link never hides where it leads.
				add(" ("+address+")", r.theme.Muted)
			}
		}
		for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
			switch node := node.(type) {
			case *ast.Text:
				value := node.Value(r.source)
				if !node.IsRaw() {
					value = util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(value)))
				}
				if add(string(value), ink); node.SoftLineBreak() || node.HardLineBreak() {
					add("\n", ink)
				}
			case *ast.CodeSpan:
				within(node, r.theme.Info)
			case *ast.Emphasis:
				within(node, [...]paint.Ink{paint.Italic, paint.Bold}[min(node.Level, 2)-1])
			case *ast.Link:
				linked(node, string(node.Destination))
			case *ast.Image:
				linked(node, string(node.Destination))
			case *ast.AutoLink:
				add(string(node.Label(r.source)), ink.With(paint.Underline))
			case *ast.RawHTML:
				add(string(node.Segments.Value(r.source)), ink)
			}
		}
	}
	walk(parent, base, 0)
	return spans
}
