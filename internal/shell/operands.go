package shell

import (
	"path"
	"slices"
	"strings"
)

// What well-known programs do with their operands. Any other program may read each of its
// arguments that names a file.
const (
	// These show a file's name or size at most.
	blind = `ls stat test [ wc du df tree basename dirname realpath readlink echo printf true false : which type
		read unset set shift sleep seq kill wait return md5sum sha1sum sha256sum sha512sum cksum mktemp`
	readers = `cat tac less more nl od xxd hexdump strings base64 base32 paste comm cmp rev fold fmt pr column
		expand unexpand bat zcat iconv shuf`
)

// use records files, from a model that lacks only the path.
func (w *walker) use(model File, in folders, words ...word) {
	for _, a := range words {
		for _, p := range a.paths {
			for i, dir := range in {
				file := model
				file.Path, file.Glob = join(dir, p.text), p.glob
				if p.text == "" || p.text == "-" && !file.Use.Has(Redirect) || i > 0 && file.Path == p.text || isDevice(file.Path) {
					continue
				}
				if !w.spend(1 + len(file.Path)/64) {
					return
				}
				w.line.Files = append(w.line.Files, file)
			}
		}
	}
}

func isDevice(name string) bool {
	dir, base := path.Split(name)
	return dir == "/dev/" && oneOf(base, "null zero full random urandom tty stdin stdout stderr") ||
		oneOf(dir, "/dev/fd/ /proc/self/fd/") && strings.Trim(base, "0123456789") == "" ||
		(strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/")) && name == path.Clean(name)
}

// guess records the arguments that may name files, also as in --file=x, @x and HEAD:x.
func (w *walker) guess(args []word, in folders) {
	for _, arg := range args {
		arg.paths = slices.DeleteFunc(slices.Clone(arg.paths), func(p pathValue) bool { return !known(p.text) || len(p.text) > 4096 })
		for _, p := range arg.paths {
			if i := strings.LastIndexAny(p.text, "=@:<"); i >= 0 {
				arg.paths = append(arg.paths, pathValue{p.text[i+1:], p.glob})
			}
		}
		w.use(File{Use: Read | Guess}, in, arg)
	}
}

func (w *walker) operands(name string, args []word, in folders) {
	parse := func(valued string) options { return parseOptions(args, valued, false) }
	use := func(use Use, words ...word) { w.use(File{Use: use}, in, words...) }
	switch {
	case oneOf(name, blind):
	case oneOf(name, readers):
		use(Read, parse("").operands...)
	case oneOf(name, "head tail"):
		use(Read, parse("n lines c bytes").operands...)
	case oneOf(name, "cut join"):
		use(Read, parse("b c d f t delimiter fields").operands...)
	case oneOf(name, "sort uniq"):
		o := parse("k t o output")
		use(Read, o.operands...)
		use(Write, o.values("o output")...)
	case name == "diff":
		use(Read|Tree, parse("U C x I").operands...)
	case oneOf(name, "grep egrep fgrep rg ag"):
		w.search(name, args, in)
	case oneOf(name, "sed awk gawk"):
		w.scripted(name, args, in)
	case oneOf(name, "cp mv ln install rsync"):
		w.copy(name, args, in)
	case name == "tar":
		o := parse("f file C directory exclude")
		if w.guess(args, in); o.has("c r u create") || len(o.operands) > 0 && !o.has("x t extract list") && strings.Contains(o.operands[0].text, "c") {
			for _, dir := range o.values("C directory") {
				in = enter(in, dir)
			}
			w.use(File{Use: Read | Tree, Except: texts(o.values("exclude"))}, in, o.operands...)
		}
	case name == "zip":
		use(Read|Tree, parse("x").from(1)...)
	case name == "dd":
		for _, arg := range args {
			if u, ok := map[string]Use{"if=": Read, "of=": Write}[arg.text[:min(3, len(arg.text))]]; ok {
				use(u, arg.after(3))
			}
		}
	case oneOf(name, "tee shred"):
		use(Write, parse("n s").operands...)
	case oneOf(name, "touch truncate"):
		use(Write, parse("d date t r reference s size").operands...)
	case oneOf(name, "rm rmdir unlink"):
		use(Write|Entry|Tree, parse("").operands...)
	case name == "mkdir":
		for _, dir := range parse("m mode").operands {
			made := enter(in, dir)
			if slices.ContainsFunc(made, func(dir string) bool { return !w.isDir(dir) }) {
				use(Write, dir)
			}
			for _, dir := range made {
				w.made[dir] = true
			}
		}
	case oneOf(name, "chmod chown chgrp"):
		o := parse("reference")
		if o.has("reference r w x") { // -x is a mode
			use(Write|Tree, o.operands...)
		} else {
			use(Write|Tree, o.from(1)...)
		}
	default:
		w.guess(args, in)
	}
}

func (w *walker) search(name string, args []word, in folders) {
	valued := "e regexp f file A B C m max-count include exclude exclude-dir d directories"
	if name == "rg" {
		valued = "e regexp f file A B C m max-count g glob iglob t type T type-not j M r replace max-depth"
	}
	o := parseOptions(args, valued, false)
	files := o.from(1)
	if o.has("e regexp f file") {
		files = o.operands
	}
	w.use(File{Use: Read}, in, o.values("f file")...)
	if o.has("files") {
		return
	}
	model := File{Use: Read, Only: texts(o.values("include")), Except: texts(o.values("exclude"))}
	if len(model.Only) > 0 { // whichever comes later wins
		model.Except = nil
	}
	for _, dir := range o.values("exclude-dir") {
		model.Except = append(model.Except, dir.text+"/")
	}
	if name == "rg" || name == "ag" {
		for _, glob := range texts(o.values("g glob")) {
			if except, ok := strings.CutPrefix(glob, "!"); ok {
				model.Except = append(model.Except, except)
			} else {
				model.Only = append(model.Only, glob)
			}
		}
		takesDotFiles := slices.ContainsFunc(o.values("t type"), func(kind word) bool { return oneOf(kind.text, "sh all") })
		if !takesDotFiles && !o.has("hidden u unrestricted . iglob") && len(model.Only) == 0 {
			model.Except = append(model.Except, ".*")
		}
	}
	if slices.ContainsFunc(model.Only, func(glob string) bool { return strings.ContainsAny(glob, `[{/\`+unknown) }) {
		model.Only = nil // more than a plain name pattern, so it narrows nothing here
	}
	if name == "rg" || name == "ag" || o.has("r R recursive dereference-recursive d directories") {
		if model.Use |= Tree; len(files) == 0 {
			files = []word{literal(".")}
		}
	}
	w.use(model, in, files...)
}

// scripted handles programs whose first operand is a script.
func (w *walker) scripted(name string, args []word, in folders) {
	valued := "e source f file F v"
	if name == "sed" {
		valued = "e expression f file"
	}
	o := parseOptions(args, valued, false)
	files, use := o.from(1), Read
	if o.has("e expression source f file") {
		files = o.operands
	}
	if name == "sed" && o.has("i in-place") {
		use |= Write
	}
	w.use(File{Use: Read}, in, o.values("f file")...)
	w.use(File{Use: use}, in, slices.DeleteFunc(files, func(a word) bool { return name != "sed" && isAssignment(a.text) })...)
}

func (w *walker) copy(name string, args []word, in folders) {
	valued := "t target-directory S suffix"
	switch name {
	case "install":
		valued += " m mode o owner g group"
	case "rsync":
		valued = "e exclude include"
	}
	o := parseOptions(args, valued, false)
	sources, targets := o.operands, o.values("t target-directory")
	into := len(targets) > 0 || len(sources) > 2
	if len(targets) == 0 && len(sources) > 1 {
		sources, targets = sources[:len(sources)-1], sources[len(sources)-1:]
	}
	from, to := File{Use: Read | Tree, Except: texts(o.values("exclude"))}, File{Use: Write}
	switch name {
	case "mv":
		from.Use, to.Use = from.Use|Write|Entry, Write|Entry
	case "ln":
		from.Use, to.Use = Read, Write|Entry
	}
	w.use(from, in, sources...)
	for _, target := range targets[:min(1, len(targets))] {
		if !into && (o.has("T no-target-directory n") && name != "cp" || !slices.ContainsFunc(enter(in, target), w.isDir)) {
			w.use(to, in, target)
			continue
		}
		for _, source := range sources {
			for _, p := range source.paths {
				if p.glob {
					p.text = strings.NewReplacer("*", unknown, "?", unknown).Replace(p.text)
				}
				w.use(to, enter(in, target), literal("./"+path.Base(p.text)))
			}
		}
	}
}
