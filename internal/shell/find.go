package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// find follows the commands that find runs, and what it deletes or writes.
func (w *walker) find(args []word, c invocation) {
	found := foundBy(args)
	if slices.ContainsFunc(args, splits) { // it may hold an -exec
		w.anyCommand(c.source)
	}
	for i := 0; i < len(args); i++ {
		switch action := args[i].text; {
		case oneOf(action, "-exec -ok -execdir -okdir"):
			words := args[i+1:]
			for j, a := range words {
				if a.text == ";" || a.text == "+" && j > 0 && words[j-1].text == "{}" {
					words = words[:j]
					break
				}
			}
			i += len(words)
			inner := invocation{words: replaceMark(words, "{}", found), in: c.in}
			if strings.HasSuffix(action, "dir") {
				inner.in = folders{unknown}
			}
			w.runWords(inner)
		case action == "-delete":
			w.use(File{Use: Write | Entry}, c.in, found)
		case oneOf(action, "-fprint -fprint0 -fprintf -fls") && i+1 < len(args):
			w.use(File{Use: Write}, c.in, args[i+1])
		}
	}
}

// foundBy returns a word for the paths that find yields.
func foundBy(args []word) word {
	for len(args) > 0 && oneOf(args[0].text, "-H -L -P") {
		args = args[1:]
	}
	var starts []pathValue
	for len(args) > 0 && !strings.HasPrefix(args[0].text, "-") && !oneOf(args[0].text, "( !") {
		starts, args = append(starts, args[0].paths...), args[1:]
	}
	if starts == nil {
		starts = literal(".").paths
	}
	found := word{text: unknown}
	for _, start := range starts[:min(len(starts), 64)] {
		for _, ending := range nameEndings(texts(args)) {
			found.paths = append(found.paths, pathValue{strings.TrimSuffix(start.text, "/") + "/" + unknown + ending, start.glob})
		}
		if !slices.Contains(texts(args), "-name") {
			found.paths = append(found.paths, start) // it may be a file itself
		}
	}
	if len(starts) > 64 {
		return literal(unknown)
	}
	return found
}

// nameEndings returns how the names that pass a find expression must end; "" if in any way.
func nameEndings(expression []string) (endings []string) {
	named := false // the current alternative has a -name
	for i, test := range expression {
		if oneOf(test, "-exec -ok -execdir -okdir -print -print0 -delete") {
			if slices.Contains(expression[i:], "-o") || slices.Contains(expression[i:], "-or") {
				named = false
			}
			break
		}
		switch {
		case oneOf(test, "! -not") && i+1 < len(expression) && oneOf(expression[i+1], "( -name"), len(endings) > 8:
			return []string{""}
		case oneOf(test, "-o -or ,"):
			if !named {
				return []string{""}
			}
			named = false
		case test == "-name" && i+1 < len(expression):
			name := expression[i+1]
			named, endings = true, append(endings, name[strings.LastIndexAny(name, `*?]\`+unknown)+1:])
		}
	}
	if !named {
		return []string{""}
	}
	return endings
}

// listedBy returns the paths that a statement prints, for the few programs where that is plain.
func (w *walker) listedBy(stmt *syntax.Stmt) *word {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	var listed word
	switch call.Args[0].Lit() {
	case "pwd":
		listed = literal(".")
	case "mktemp":
		listed = literal("/tmp/mktemp")
	case "find":
		var args []word
		for _, arg := range call.Args[1:] {
			if args = append(args, w.word(arg)); !w.spend(1) || oneOf(arg.Lit(), "-printf -exec -execdir") {
				return nil
			}
		}
		listed = foundBy(args)
	default:
		return nil
	}
	listed.text = unknown
	return &listed
}

// noteRead binds the variable of `find … | while read name`.
func (w *walker) noteRead(loop *syntax.WhileClause) {
	if w.feed == nil || len(loop.Cond) != 1 {
		return
	}
	if call, ok := loop.Cond[0].Cmd.(*syntax.CallExpr); ok && len(call.Args) > 1 && call.Args[0].Lit() == "read" {
		w.bind(call.Args[len(call.Args)-1].Lit(), []word{*w.feed})
	}
}
