package shell

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shallowReader stops the parser, which has no limit of its own, before deep nesting exhausts the
// stack. The parser reads a little at a time, from as deep as it has got.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(10*maxDepth, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep()
	}
	return r.Reader.Read(p)
}

func errTooDeep() error { return fmt.Errorf("%w: it is nested too deeply", ErrTooComplex) }

// parse returns a script's statements, up to any syntax error.
func (w *walker) parse(text string) (stmts []*syntax.Stmt) {
	if w.parsed += len(text); w.parsed > 4*maxBytes {
		w.fail(fmt.Errorf("%w: it holds too many scripts", ErrTooComplex))
		return nil
	}
	// The iterator is drained, since it may still yield after an error.
	failed := false
	for stmt, err := range syntax.NewParser().StmtsSeq(shallowReader{strings.NewReader(text)}) {
		if failed = failed || err != nil; failed {
			w.fail(err)
		} else {
			stmts = append(stmts, stmt)
		}
	}
	for _, stmt := range stmts {
		w.survey(stmt)
	}
	return stmts
}

// survey bounds the tree's depth, and counts the places that may set each variable.
func (w *walker) survey(stmt *syntax.Stmt) {
	depth := 0
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil:
			depth--
			return true
		case *syntax.Assign:
			if node.Name != nil {
				w.bindings[node.Name.Value]++
			}
		case *syntax.WordIter:
			w.bindings[node.Name.Value]++
		case *syntax.CallExpr:
			if len(node.Args) > 0 && oneOf(node.Args[0].Lit(), "read readarray mapfile getopts printf unset") {
				for _, arg := range node.Args[1:] {
					w.bindings[arg.Lit()]++
				}
			}
			if len(node.Args) > 0 && node.Args[0].Lit() == "shopt" {
				w.bindings["GLOBIGNORE"]++ // either one changes what a glob matches
			}
		}
		if depth >= maxDepth {
			w.fail(errTooDeep())
			return false
		}
		depth++
		return true
	})
}

// fail keeps the first error, unless a limit is passed later.
func (w *walker) fail(err error) {
	if isLimit(err) && !isLimit(w.err) {
		w.err = err
	}
	w.err = cmp.Or(w.err, err)
}
