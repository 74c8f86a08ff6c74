package lsp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/workers/tools/output"
)

const maxPlaces = 200

// listing writes the places of an answer, a line for each, and leaves out those in guarded files.
type listing struct {
	*question
	readable func(string) bool
	texts    map[string]string
	lines    []string
	left     int
}

func newListing(q *question) *listing {
	return &listing{question: q, readable: q.call.Guard(), texts: map[string]string{}}
}

func (l *listing) guarded(path string) bool { return path != "" && !l.readable(path) }

// pathOf returns the resolved path of a place, or "" if it is in no file.
func (l *listing) pathOf(p place) string {
	if p.Location != nil {
		p = *p.Location
	}
	uri := cmp.Or(p.TargetURI, p.URI)
	if uri == "" {
		return l.path
	} else if pathOf(uri) == "" {
		return ""
	}
	return l.call.Resolve(pathOf(uri))
}

func (p place) start() position {
	if p.Location != nil {
		p = *p.Location
	}
	return cmp.Or(p.TargetSelectionRange, p.SelectionRange, p.Range, &span{}).Start
}

func (l *listing) of(places []place) string {
	if l.Operation != "workspaceSymbol" { // Those come the best match first.
		slices.SortStableFunc(places, func(a, b place) int {
			return cmp.Or(strings.Compare(cmp.Or(a.TargetURI, a.URI), cmp.Or(b.TargetURI, b.URI)), a.start().Line-b.start().Line)
		})
	}
	l.add(places, "")
	if l.left > 0 {
		l.lines = append(l.lines, fmt.Sprintf("... and %d more", l.left))
	}
	return strings.Join(l.lines, "\n")
}

func (l *listing) add(places []place, indent string) {
	for _, p := range places {
		if path := l.pathOf(p); l.guarded(path) {
			continue
		} else if len(l.lines) >= maxPlaces {
			l.left++
		} else {
			l.lines = append(l.lines, indent+l.describe(p, path))
		}
		l.add(p.Children, indent+"  ")
	}
}

// describe quotes only the project's lines: reading any other file needs its own permission.
func (l *listing) describe(p place, path string) string {
	if _, read := l.texts[path]; !read && path != "" && len(l.call.Above(path)) > 0 {
		l.texts[path], _ = textOf(path)
	}
	at := p.start()
	line, _ := lineOf(l.texts[path], at.Line)
	where, what := fmt.Sprintf("%d:%d", at.Line+1, charactersBefore(line, at.Character)+1), strings.TrimSpace(line)
	if l.Operation != "documentSymbol" {
		where = cmp.Or(path, p.TargetURI, p.URI) + ":" + where
	}
	if p.Name != "" {
		what = kindName(p.Kind) + " " + p.Name
	}
	return strings.TrimSpace(where + " " + output.Clip(what, 200))
}
