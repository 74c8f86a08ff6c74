package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// invocation is a simple command on its way to being recorded.
type invocation struct {
	assigns []string
	words   []word
	source  string
	aliases []string
	input   *word // its standard input, if the line spells that out
	in      folders
}

func (w *walker) call(stmt *syntax.Stmt, call *syntax.CallExpr, input *word, in folders) outcome {
	c := invocation{words: w.words(call.Args, in), assigns: w.assigns(call.Assigns, in), source: w.written(call), input: input, in: in}
	if len(stmt.Redirs) > 0 && input == nil {
		c.aliases = []string{strings.TrimRight(w.written(stmt), ";& ")}
	}
	if len(c.words) == 0 && slices.ContainsFunc(c.assigns, steersCommands) {
		w.line.Commands = append(w.line.Commands, Command{Assigns: c.assigns, Source: c.source})
	}
	return w.run(c)
}

// steersCommands reports whether an assignment may change what later commands run. Variables that
// programs read are in capitals, and are often exported already.
func steersCommands(assign string) bool {
	name, _, _ := strings.Cut(assign, "=")
	return strings.HasSuffix(name, "PATH") || oneOf(name, "HOME ENV IFS PS4 PAGER EDITOR VISUAL SHELL NODE_OPTIONS") ||
		strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "BASH_") || strings.HasPrefix(name, "GIT_")
}

// run records a command, the commands that it starts, and its files.
func (w *walker) run(c invocation) outcome {
	if len(c.words) == 0 || !w.spend(len(c.words)) {
		return stay(c.in)
	}
	program := c.words[0].text
	if oneOf(program, "cd pushd popd") {
		return w.changeFolder(c)
	}
	w.record(c)
	if !known(program) {
		w.guess(c.words[1:], c.in)
		return stay(c.in)
	}
	if program == "exit" {
		return outcome{}
	}
	name := path.Base(program)
	if out, ok := w.runInner(name, c); ok {
		return out
	}
	w.operands(name, c.words[1:], c.in)
	return stay(c.in)
}

func (w *walker) record(c invocation) {
	words := texts(c.words)
	written := strings.Join(words, " ")
	if dir, name := path.Split(words[0]); dir == "/bin/" || dir == "/usr/bin/" {
		words[0] = name
	}
	command := Command{Words: words, Assigns: c.assigns, Source: c.source}
	bare := slices.Concat([]string{path.Base(words[0])}, words[1:])
	aliases := append(c.aliases, written, strings.Join(bare, " "))
	if bare[0] == "git" {
		own := parseOptions(c.words[1:], "C c git-dir work-tree namespace config-env", true)
		aliases = append(aliases, "git "+strings.Join(texts(own.operands), " "))
	}
	text := command.Text()
	command.Aliases = slices.Compact(slices.DeleteFunc(aliases, func(alias string) bool { return alias == text }))
	w.line.Commands = append(w.line.Commands, command)
}

func (w *walker) changeFolder(c invocation) outcome {
	operands := parseOptions(c.words[1:], "", true).operands
	target := literal(unknown)
	switch program := c.words[0].text; {
	case program == "popd" || w.bindings["CDPATH"] > 0:
	case len(operands) > 0 && operands[0].text != "-" && !strings.HasPrefix(operands[0].text, "+"):
		target = operands[0]
	case len(operands) == 0 && program == "cd" && w.bindings["HOME"] == 0:
		target = literal(w.place.Home)
	}
	out := outcome{ok: enter(c.in, target)}
	if slices.ContainsFunc(out.ok, func(dir string) bool { return !w.isDir(dir) }) {
		out.failed = c.in
	}
	return out
}

// enter returns the folders that lie at target.
func enter(in folders, target word) (out folders) {
	for _, dir := range in {
		for _, p := range target.paths {
			if dir := join(dir, p.text); p.glob || !known(dir) || len(dir) > 4096 {
				out = append(out, unknown)
			} else {
				out = append(out, path.Clean(dir))
			}
		}
	}
	return out.or(nil)
}

func (w *walker) isDir(dir string) bool {
	return known(dir) && (w.made[path.Clean(dir)] || w.place.IsDir != nil && w.place.IsDir(dir))
}

func join(dir, name string) string {
	if strings.HasPrefix(name, "/") || strings.HasPrefix(name, unknown) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}
