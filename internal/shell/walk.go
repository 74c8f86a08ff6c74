package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/covey-dev/covey/internal/wildcard"
)

const unknown = wildcard.Unknown

func known(text string) bool { return !strings.Contains(text, unknown) }

func isLimit(err error) bool { return errors.Is(err, ErrTooComplex) }

// walker follows a script in the order in which it would run.
type walker struct {
	place Place
	line  Line
	err   error

	source   string            // the script being walked
	bindings map[string]int    // how many places may set a variable
	values   map[string][]word // of the variables that only one place sets
	made     map[string]bool   // the folders that mkdir has made
	feed     *word             // the paths that come down the pipe, if they are known
	moves    bool              // a function changes folder, so any later command may

	steps, parsed, nested int
}

func newWalker(place Place) *walker {
	return &walker{place: place, bindings: map[string]int{}, values: map[string][]word{}, made: map[string]bool{}}
}

// folders are the working directories that the shell may be in at some point.
type folders []string

func (f folders) or(other folders) folders {
	const most = 8
	all := slices.Concat(f, other)
	slices.Sort(all)
	if all = slices.Compact(all); len(all) > most {
		return folders{unknown}
	}
	return all
}

// outcome is where the shell is after a statement that succeeds, and after one that fails.
type outcome struct{ ok, failed folders }

func stay(in folders) outcome     { return outcome{in, in} }
func (o outcome) either() folders { return o.ok.or(o.failed) }

// spend counts work against the limit, and reports whether to go on.
func (w *walker) spend(steps int) bool {
	if w.steps += steps; w.steps > maxSteps && !isLimit(w.err) {
		w.fail(fmt.Errorf("%w: it has more than %d parts", ErrTooComplex, maxSteps))
	}
	return !isLimit(w.err)
}

// descend runs inner one script or wrapper deeper.
func (w *walker) descend(in folders, inner func() outcome) outcome {
	if w.nested >= maxScripts {
		w.fail(errTooDeep())
		return stay(in)
	}
	w.nested++
	defer func() { w.nested-- }()
	return inner()
}

func (w *walker) script(text string, in folders) outcome {
	return w.descend(in, func() outcome {
		defer func(outer string) { w.source = outer }(w.source)
		w.source = text
		return w.stmts(w.parse(text), in)
	})
}

func (w *walker) stmts(stmts []*syntax.Stmt, in folders) outcome {
	out := stay(in)
	for _, stmt := range stmts {
		out = w.stmt(stmt, out.either())
	}
	return out
}

func (w *walker) stmt(stmt *syntax.Stmt, in folders) outcome {
	if !w.spend(1) {
		return stay(in)
	}
	if len(in) == 0 { // it looks unreachable, and is judged all the same
		in = folders{w.place.Dir}
	}
	if w.moves {
		in = in.or(folders{unknown})
	}
	input := w.redirects(stmt.Redirs, in)
	out := stay(in)
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		out = w.call(stmt, call, input, in)
	} else if stmt.Cmd != nil {
		out = w.compound(stmt.Cmd, in)
	}
	switch {
	case stmt.Background:
		return stay(in)
	case stmt.Negated:
		return outcome{out.failed, out.ok}
	}
	return out
}

func (w *walker) compound(cmd syntax.Command, in folders) outcome {
	switch cmd := cmd.(type) {
	case *syntax.BinaryCmd:
		return w.binary(cmd, in)
	case *syntax.Block:
		return w.stmts(cmd.Stmts, in)
	case *syntax.IfClause:
		test := w.stmts(cmd.Cond, in)
		after := test.failed
		if cmd.Else != nil {
			after = w.compound(cmd.Else, after).either()
		}
		return stay(after.or(w.stmts(cmd.Then, test.ok).either()))
	case *syntax.WhileClause:
		w.noteRead(cmd)
		return w.loop(slices.Concat(cmd.Cond, cmd.Do), in)
	case *syntax.ForClause:
		if each, ok := cmd.Loop.(*syntax.WordIter); ok && each.InPos.IsValid() {
			w.bind(each.Name.Value, w.words(each.Items, in))
		} else {
			w.inside(cmd.Loop, in)
		}
		return w.loop(cmd.Do, in)
	case *syntax.CaseClause:
		w.inside(cmd.Word, in)
		for _, item := range cmd.Items {
			w.words(item.Patterns, in)
			in = in.or(w.stmts(item.Stmts, in).either())
		}
	case *syntax.FuncDecl:
		anywhere := in.or(folders{unknown})
		after := w.stmt(cmd.Body, anywhere).either()
		w.moves = w.moves || !slices.Equal(after.or(anywhere), anywhere)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return w.stmt(cmd.Stmt, in)
		}
	case *syntax.DeclClause:
		words := slices.Concat([]string{cmd.Variant.Value}, w.assigns(cmd.Args, in))
		w.line.Commands = append(w.line.Commands, Command{Words: words, Source: w.written(cmd)})
	default:
		w.inside(cmd, in)
	}
	return stay(in)
}

func (w *walker) binary(cmd *syntax.BinaryCmd, in folders) outcome {
	left := w.stmt(cmd.X, in)
	switch cmd.Op {
	case syntax.AndStmt:
		right := w.stmt(cmd.Y, left.ok)
		return outcome{right.ok, left.failed.or(right.failed)}
	case syntax.OrStmt:
		if len(left.failed) == 0 {
			w.stmt(cmd.Y, in)
			return left
		}
		right := w.stmt(cmd.Y, left.failed)
		return outcome{left.ok.or(right.ok), right.failed}
	}
	defer func(outer *word) { w.feed = outer }(w.feed)
	w.feed = w.listedBy(cmd.X)
	w.stmt(cmd.Y, in)
	return stay(in)
}

// loop walks a body again if one round can leave the shell in another folder.
func (w *walker) loop(body []*syntax.Stmt, in folders) outcome {
	after := in.or(w.stmts(body, in).either())
	if !slices.Equal(after, in) {
		after = after.or(folders{unknown})
		w.stmts(body, after)
	}
	return stay(after)
}

// inside walks the statements that a node holds, such as a word's substitutions.
func (w *walker) inside(node syntax.Node, in folders) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell:
			w.stmts(node.Stmts, in)
			return false
		case *syntax.Stmt:
			w.stmt(node, in)
			return false
		case *syntax.CmdSubst:
			w.stmts(node.Stmts, in)
			return false
		case *syntax.ProcSubst:
			w.stmts(node.Stmts, in)
			return false
		case *syntax.ParamExp:
			if node.Exp != nil && node.Exp.Op == syntax.OtherParamOps && node.Exp.Word != nil && node.Exp.Word.Lit() == "P" {
				w.anything(w.written(node)) // ${x@P} runs the substitutions in x
			}
		case *syntax.ExtGlob:
			if strings.Contains(node.Pattern.Value, "$(") || strings.Contains(node.Pattern.Value, "`") {
				w.anything(w.written(node)) // the parser leaves the pattern as text
			}
		case *syntax.SglQuoted:
			if strings.Contains(node.Value, "[$(") || strings.Contains(node.Value, "[`") {
				w.anything(w.written(node)) // arithmetic runs what stands in an array's index
			}
		}
		return !isLimit(w.err)
	})
}

// anything records a script that cannot be read: it may run any command and use any file.
func (w *walker) anything(source string) {
	w.anyCommand(source)
	w.line.Files = append(w.line.Files, File{Path: unknown, Use: Read | Write})
}

func (w *walker) anyCommand(source string) {
	w.line.Commands = append(w.line.Commands, Command{Words: []string{unknown}, Source: source})
}

func (w *walker) written(node syntax.Node) string {
	from, to := int(node.Pos().Offset()), min(int(node.End().Offset()), len(w.source))
	return w.source[min(from, to):to]
}

// redirects records the files that a statement opens, and returns its input if that is written out.
func (w *walker) redirects(redirects []*syntax.Redirect, in folders) (input *word) {
	for _, r := range redirects {
		use := Write
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
			if text := w.hereText(r, in); r.N == nil || r.N.Value == "0" {
				input = &text
			}
			continue
		case syntax.DplIn:
			w.inside(r.Word, in)
			input = nil
			continue
		case syntax.DplOut:
			if target := r.Word.Lit(); target != "" && strings.Trim(target, "0123456789-") == "" {
				continue
			}
		case syntax.RdrIn:
			use, input = Read, nil
		case syntax.RdrInOut:
			use, input = Read|Write, nil
		}
		w.use(File{Use: use | Redirect}, in, w.words([]*syntax.Word{r.Word}, in)...)
	}
	return input
}
