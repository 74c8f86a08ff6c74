package shell

import (
	"slices"
	"strings"
)

const shells = "sh bash dash zsh ksh ash mksh rbash"

// wrapper describes a program that runs its arguments: its options that take a value, and how many
// operands come before the command.
func wrapper(name string) (valued string, own int, ok bool) {
	switch name {
	case "builtin", "command", "nohup", "setsid", "busybox", "unbuffer", "chronic":
		return "", 0, true
	case "exec":
		return "a", 0, true
	case "env":
		return "u unset C chdir S split-string a argv0", 0, true
	case "sudo", "doas":
		return "u user g group C close-from D chdir h host p prompt R chroot r role t type T command-timeout U other-user", 0, true
	case "nice":
		return "n adjustment", 0, true
	case "ionice":
		return "c class n classdata", 0, true
	case "stdbuf":
		return "i input o output e error", 0, true
	case "time":
		return "f format o output", 0, true
	case "strace", "ltrace":
		return "a b e E I o O p P s S u", 0, true
	case "xargs":
		return "a arg-file d delimiter E I L n max-args P max-procs s max-chars process-slot-var", 0, true
	case "watch":
		return "n interval q equexit", 0, true
	case "timeout":
		return "k kill-after s signal", 1, true
	case "flock":
		return "w wait timeout E conflict-exit-code", 1, true
	case "taskset", "chrt", "chroot":
		return "userspec groups", 1, true
	}
	return "", 0, false
}

// runInner follows a command that runs other commands, and reports whether it is one.
func (w *walker) runInner(name string, c invocation) (outcome, bool) {
	args := c.words[1:]
	if valued, own, ok := wrapper(name); ok {
		return w.unwrap(name, parseOptions(args, valued, true), own, c), true
	}
	switch {
	case oneOf(name, shells):
		w.startShell(args, c)
	case name == "eval":
		return w.evaluate(c, parseOptions(args, "", true).operands...), true
	case name == "source" || name == ".":
		w.scriptFile(parseOptions(args, "", true).operands, c)
	case name == "trap":
		if operands := parseOptions(args, "", true).operands; len(operands) > 1 && operands[0].text != "-" {
			c.in = c.in.or(folders{unknown})
			w.evaluate(c, operands[0])
		}
	case name == "alias":
		for _, arg := range args {
			if _, value, ok := strings.Cut(arg.text, "="); ok {
				w.evaluate(c, literal(value), literal(`"$@"`))
			} else if !known(arg.text) {
				w.anything(c.source)
			}
		}
	case oneOf(name, "su runuser script"):
		for _, script := range parseOptions(args, "c command", false).values("c command") {
			w.evaluate(c, script)
		}
	case name == "find":
		w.find(args, c)
	case name == "parallel", name == "hash" && len(args) > 1, oneOf(name, "mapfile readarray compgen") && parseOptions(args, "", false).has("C"):
		w.anything(c.source)
	default:
		return outcome{}, false
	}
	return stay(c.in), true
}

func (w *walker) unwrap(name string, o options, own int, c invocation) outcome {
	inner := invocation{words: o.from(own), input: c.input, in: c.in}
	if slices.ContainsFunc(c.words[:len(c.words)-len(inner.words)], splits) {
		w.anyCommand(c.source) // the command may begin elsewhere than it seems to
	}
	switch name {
	case "command":
		if o.has("v V") {
			return stay(c.in)
		}
	case "env", "sudo":
		for _, dir := range o.values(map[string]string{"env": "C chdir", "sudo": "D chdir"}[name]) {
			inner.in = enter(c.in, dir)
		}
		if split := o.values("S split-string"); len(split) > 0 {
			w.evaluate(c, slices.Concat([]word{literal("env")}, split, inner.words)...)
			return stay(c.in)
		}
		for len(inner.words) > 0 && (inner.words[0].text == "-" || isAssignment(inner.words[0].text)) {
			inner.assigns, inner.words = append(inner.assigns, inner.words[0].text), inner.words[1:]
		}
		if name == "sudo" && len(inner.words) == 0 && o.has("s i shell login") {
			w.startShell(nil, c)
		}
	case "xargs":
		inner.words, inner.input = w.fed(o, inner.words), nil
	case "flock":
		if len(inner.words) > 0 && oneOf(inner.words[0].text, "-c --command") {
			w.evaluate(c, inner.words[1:]...)
			return stay(c.in)
		}
	case "watch":
		if !o.has("x exec") {
			w.evaluate(c, inner.words...)
			return stay(c.in)
		}
	}
	if out := w.runWords(inner); name == "builtin" || name == "command" {
		return out
	}
	return stay(c.in)
}

func isAssignment(text string) bool {
	name, _, ok := strings.Cut(text, "=")
	return ok && known(name)
}

func (w *walker) runWords(c invocation) outcome {
	c.source = strings.ReplaceAll(strings.Join(slices.Concat(c.assigns, texts(c.words)), " "), unknown, "…")
	return w.descend(c.in, func() outcome { return w.run(c) })
}

// fed gives xargs' command the arguments that it will read.
func (w *walker) fed(o options, words []word) []word {
	if len(words) == 0 {
		return nil
	}
	item := literal(unknown)
	if w.feed != nil && !o.has("a arg-file") {
		item = *w.feed
	}
	marks := o.values("I replace")
	switch {
	case len(marks) > 0 && known(marks[0].text) && marks[0].text != "":
		return replaceMark(words, marks[0].text, item)
	case len(marks) > 0 || o.has("i") && len(o.given) > 3: // the mark is unknown, or was taken for options
		return []word{literal(unknown)}
	case o.has("i replace"):
		return replaceMark(words, "{}", item)
	}
	return append(slices.Clone(words), item)
}

func replaceMark(words []word, mark string, item word) []word {
	replaced := slices.Clone(words)
	for i, a := range words {
		if a.text == mark {
			replaced[i] = item
		} else if strings.Contains(a.text, mark) {
			replaced[i] = literal(strings.ReplaceAll(a.text, mark, unknown))
		}
	}
	return replaced
}

func (w *walker) startShell(args []word, c invocation) {
	args = slices.Clone(args)
	for i, arg := range args { // +o is read like -o
		if strings.HasPrefix(arg.text, "+") {
			args[i] = literal("-" + arg.text[1:])
		}
	}
	switch o := parseOptions(args, "o O rcfile init-file", true); {
	case o.has("version help n"):
	case o.has("c"):
		w.evaluate(c, o.operands[:min(1, len(o.operands))]...)
	case len(o.operands) > 1 && o.operands[0].text == unknown: // it may be -c
		w.anyCommand(c.source)
		w.scriptFile(o.operands, c)
	case o.has("s") || len(o.operands) == 0:
		w.scriptFile([]word{literal("-")}, c)
	default:
		w.scriptFile(o.operands, c)
	}
}

// scriptFile handles a script given by name. A real file is a program like any other.
func (w *walker) scriptFile(operands []word, c invocation) {
	if len(operands) == 0 {
		return
	}
	for _, p := range operands[0].paths {
		switch {
		case oneOf(p.text, "- /dev/stdin /dev/fd/0") && c.input != nil:
			w.evaluate(c, *c.input)
		case p.text == "-" || p.text == unknown || strings.HasPrefix(p.text, "/dev/") || strings.HasPrefix(p.text, "/proc/"):
			w.anything(c.source)
		default:
			w.use(File{Use: Read}, c.in, word{paths: []pathValue{p}})
		}
	}
	w.guess(operands[1:], c.in)
}

// evaluate walks words as a script. An unknown part could hold any commands; the rest is still
// walked, so that what it plainly does is not merely asked about.
func (w *walker) evaluate(c invocation, words ...word) outcome {
	text := strings.Join(texts(words), " ")
	if known(text) {
		return w.script(text, c.in)
	}
	w.anything(c.source)
	before := w.err
	out := w.script(strings.ReplaceAll(text, unknown, "${_}"), c.in)
	if !isLimit(w.err) {
		w.err = before // the syntax may well be right once the parts are known
	}
	return out
}
