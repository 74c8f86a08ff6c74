package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word is one argument, as far as it can be told.
type word struct {
	// text is unquoted. Expansions and globs are unknown in it, even those of a variable that the
	// line sets: no rule on commands rests on a guess.
	text string
	// paths are what it may be as a path. Here the line's own variables count.
	paths []pathValue
	// splits says that it may turn into any number of arguments.
	splits bool
}

func splits(a word) bool { return a.splits }

type pathValue struct {
	text string
	glob bool
}

func literal(text string) word { return word{text: text, paths: []pathValue{{text: text}}} }

// after returns the word without its first n bytes, which are known.
func (a word) after(n int) word {
	rest := word{text: a.text[n:]}
	for _, p := range a.paths {
		rest.paths = append(rest.paths, pathValue{strings.TrimPrefix(p.text, a.text[:n]), p.glob})
	}
	return rest
}

func texts(words []word) []string {
	list := make([]string, len(words))
	for i, a := range words {
		list[i] = a.text
	}
	return list
}

// builder puts a word together, piece by piece.
type builder struct {
	text         strings.Builder
	heads        []pathValue     // the paths, up to the last piece that had several values
	tail         strings.Builder // what all paths have since
	glob, splits bool
}

func (b *builder) add(text, path string) {
	b.text.WriteString(text)
	b.tail.WriteString(path)
}

// fork adds a piece that is one of several paths.
func (b *builder) fork(options []pathValue) {
	const most, longest = 64, 4096
	n := max(len(b.heads), 1) * len(options)
	if n == 0 || n > most || b.tail.Len() > longest || len(b.heads) > 0 && len(b.heads[0].text) > longest {
		b.add(unknown, unknown)
		return
	}
	heads := b.word().paths
	b.heads = nil
	for _, head := range heads {
		for _, option := range options {
			b.heads = append(b.heads, pathValue{head.text + option.text, head.glob || option.glob})
		}
	}
	b.tail.Reset()
	b.text.WriteString(unknown)
}

func (b *builder) word() word {
	a := word{text: b.text.String(), paths: slices.Clone(b.heads), splits: b.splits}
	if a.paths == nil {
		a.paths = []pathValue{{}}
	}
	for i, head := range a.paths {
		a.paths[i] = pathValue{head.text + b.tail.String(), head.glob || b.glob}
	}
	return a
}

// words walks the substitutions in arguments, and expands their braces.
func (w *walker) words(args []*syntax.Word, in folders) (words []word) {
	for _, arg := range args {
		w.inside(arg, in)
		split := *arg
		if countBraces(arg) > 64 {
			words = append(words, literal(unknown))
			continue
		}
		syntax.SplitBraces(&split)
		start := len(words)
		for each, err := range expand.BracesSeq(nil, &split) {
			if err != nil || len(words)-start > 1000 {
				words = append(words[:start+min(1, len(words)-start)], literal(unknown))
				break
			}
			a := w.word(each)
			if words = append(words, a); !w.spend(1 + len(a.text)/64) {
				return words
			}
		}
	}
	return words
}

func countBraces(arg *syntax.Word) (n int) {
	for _, part := range arg.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			n += strings.Count(lit.Value, "{")
		}
	}
	return n
}

func (w *walker) word(arg *syntax.Word) word {
	var b builder
	lastBracket := -1 // a [ opens a set only if a ] follows
	for i, part := range arg.Parts {
		if lit, ok := part.(*syntax.Lit); ok && strings.Contains(lit.Value, "]") {
			lastBracket = i
		}
	}
	for i, part := range arg.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			w.unquoted(&b, part.Value, i < lastBracket)
			continue
		case *syntax.CmdSubst:
			b.splits = true
		case *syntax.ParamExp:
			if b.splits = true; slices.ContainsFunc(w.variable(part), expandsFurther) {
				b.add(unknown, unknown)
				continue
			}
		}
		w.quoted(&b, part, "$`\"\\")
	}
	return b.word()
}

// expandsFurther reports whether a variable's value, unquoted, would be split or used as a glob.
func expandsFurther(p pathValue) bool {
	return strings.ContainsAny(p.text, " \t\n") || !p.glob && strings.ContainsAny(p.text, "*?[")
}

// unquoted adds text in which ~, globs and backslashes count.
func (w *walker) unquoted(b *builder, text string, closesLater bool) {
	if first, _, _ := strings.Cut(text, "/"); b.text.Len() == 0 && strings.HasPrefix(first, "~") {
		if text = text[len(first):]; first == "~" && w.bindings["HOME"] == 0 {
			b.add(first, w.place.Home)
		} else {
			b.add(first, unknown)
		}
	}
	closing := strings.LastIndexByte(text, ']')
	for i := 0; i < len(text); i++ {
		switch c := text[i : i+1]; {
		case c == `\` && i+1 < len(text):
			i++
			b.add(text[i:i+1], text[i:i+1])
		case c == "[" && closesLater:
			b.add(unknown, unknown)
			return
		case c == "[" && closing > i:
			i, c = closing, "*"
			fallthrough
		case c == "*" || c == "?":
			if b.glob = true; w.bindings["GLOBIGNORE"] > 0 {
				c = unknown
			}
			b.add(unknown, c)
		default:
			b.add(c, c)
		}
	}
}

// quoted adds a part in which a backslash escapes only the given characters.
func (w *walker) quoted(b *builder, part syntax.WordPart, escapes string) {
	switch part := part.(type) {
	case *syntax.Lit:
		for i := 0; i < len(part.Value); i++ {
			if part.Value[i] == '\\' && i+1 < len(part.Value) && strings.IndexByte(escapes, part.Value[i+1]) >= 0 {
				i++
			}
			b.add(part.Value[i:i+1], part.Value[i:i+1])
		}
	case *syntax.SglQuoted:
		text := part.Value
		if part.Dollar {
			text, _, _ = expand.Format(&expand.Config{}, text, nil) // with no arguments it cannot fail
			if text, _, _ = strings.Cut(text, "\x00"); strings.Contains(part.Value, `\c`) || strings.Contains(part.Value, `\x{`) {
				text = unknown
			}
		}
		b.add(text, text)
	case *syntax.DblQuoted:
		for _, inner := range part.Parts {
			w.quoted(b, inner, escapes)
		}
	case *syntax.ParamExp:
		b.splits = b.splits || part.Index != nil || part.Param != nil && part.Param.Value == "@"
		b.fork(w.variable(part))
	case *syntax.CmdSubst:
		var paths []pathValue
		if len(part.Stmts) == 1 {
			if listed := w.listedBy(part.Stmts[0]); listed != nil {
				paths = listed.paths
			}
		}
		b.fork(paths)
	case *syntax.ProcSubst:
		b.add(unknown, "/dev/fd/63")
	case *syntax.ArithmExp:
		b.add(unknown, "0")
	default:
		b.add(unknown, unknown)
	}
}

// variable returns the paths that a plain $name may hold, or none if that is unknown.
func (w *walker) variable(p *syntax.ParamExp) (paths []pathValue) {
	if p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Exp != nil {
		return nil
	}
	switch name := p.Param.Value; {
	case name == "HOME" && w.bindings[name] == 0:
		return literal(w.place.Home).paths
	case name == "PWD" && w.bindings[name] == 0:
		return literal(".").paths
	case name == "$":
		return literal("0").paths
	case w.bindings[name] <= 1:
		for _, value := range w.values[name] {
			if !w.spend(len(value.paths)) {
				return nil
			}
			paths = append(paths, value.paths...)
		}
	}
	return paths
}

func (w *walker) bind(name string, values []word) {
	if len(values) > 64 {
		values = nil
	}
	w.values[name] = values
}

// assigns walks NAME=value words, notes the values, and returns the words' texts.
func (w *walker) assigns(assigns []*syntax.Assign, in folders) (list []string) {
	for _, a := range assigns {
		w.inside(a, in)
		value := literal("")
		if a.Array != nil || a.Index != nil || a.Append {
			value = literal(unknown)
		} else if a.Value != nil {
			value = w.word(a.Value)
		}
		switch w.spend(1 + len(value.paths)*len(value.paths[0].text)/64); {
		case a.Name == nil:
			list = append(list, value.text)
		case a.Naked:
			list = append(list, a.Name.Value)
		default:
			w.bind(a.Name.Value, []word{value})
			list = append(list, a.Name.Value+"="+value.text)
		}
	}
	return list
}

// hereText returns the text of a here-document or a here-string.
func (w *walker) hereText(r *syntax.Redirect, in folders) word {
	body, escapes := r.Hdoc, "$`\\"
	switch {
	case r.Op == syntax.WordHdoc:
		w.inside(r.Word, in)
		return w.word(r.Word)
	case body == nil:
		return literal("")
	case strings.ContainsAny(w.written(r.Word), `'"\`):
		escapes = ""
	}
	w.inside(body, in)
	var b builder
	for _, part := range body.Parts {
		w.quoted(&b, part, escapes)
	}
	return b.word()
}
