package edit

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestReplaceChangesOnlyWhatWasAsked(t *testing.T) {
	for name, c := range map[string]struct{ file, old, new, want string }{
		"CRLF":                   {"one\r\ntwo\r\nthree\r\n", "one\ntwo", "one\nmid\ntwo", "one\r\nmid\r\ntwo\r\nthree\r\n"},
		"CRLF in the request":    {"a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		"mixed endings":          {"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\nd\n"},
		"BOM":                    {"\ufeffa\n", "a", "b", "\ufeffb\n"},
		"BOM in the request":     {"\ufeffa\n", "\ufeffa", "\ufeffb", "\ufeffb\n"},
		"Latin-1":                {"// caf\xe9\nx=1\n", "x=1", "x=2", "// caf\xe9\nx=2\n"},
		"Latin-1 as context":     {"// caf\xe9\nx=1\n", "// caf\ufffd\nx=1", "// caf\ufffd\nx=2", "// caf\xe9\nx=2\n"},
		"no last newline":        {"a\n  b", "b \n", "c\n", "a\n  c"},
		"trailing space":         {"a  \nb\n", "a\nb", "a\nc", "a  \nc\n"},
		"indentation lost":       {"    if a:\n        b\n", "if a:\n    b", "if a:\n    if c:\n        b", "    if a:\n        if c:\n            b\n"},
		"spaces for tabs":        {"\tif a {\n\t\tb\n\t}\n", "    if a {\n        b\n    }", "    if a {\n        for {\n            b\n        }\n    }", "\tif a {\n\t\tfor {\n\t\t\tb\n\t\t}\n\t}\n"},
		"tabs for spaces":        {"f:\n  a\n  b\n", "\ta\n\tb", "\ta:\n\t\tb", "f:\n  a:\n    b\n"},
		"two spaces for four":    {"f:\n    a\n", "f:\n  a", "f:\n  g:\n    a", "f:\n    g:\n        a\n"},
		"first line bare":        {"\ta\n\tb\n", "a\n    b", "A\n    b\n    c", "\tA\n\tb\n\tc\n"},
		"inner spaces, quotes":   {"x  = “a”\ny\n", "x = \"a\"\ny", "x = \"a\"\nz", "x  = “a”\nz\n"},
		"stray blank lines":      {"a\nb\nc\n", "\n\nb\n\n", "\n\nB\n\n", "a\nB\nc\n"},
		"a tolerant deletion":    {"a\n\tb\nc\n", "  b\n", "", "a\nc\n"},
		"exact outranks similar": {"\ta = 1\na  = 1\n", "a = 1", "b", "\tb\na  = 1\n"},
	} {
		if got, err := Replace(c.file, Request{Old: c.old, New: c.new}); got.Content != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got.Content, err, c.want)
		}
	}
}

func TestReplaceRefusesToGuess(t *testing.T) {
	for name, c := range map[string]struct{ file, old, new, want string }{
		"twice":           {"same\nx\nsame\n", "same", "y", "lines include 1, 3"},
		"overlapping":     {"a\na\na\n", "a\na", "b", "more than one place"},
		"twice if loose":  {"\ta\n\t\ta\n", "  a", "b", "more than one place"},
		"only endings":    {"one\r\nmid\r\n", "one\r\nmid", "one\nmid", "no change"},
		"another middle":  {"f {\nkeep()\n}\n", "f {\nkept()\n}", "", "not in the file"},
		"another nesting": {"if a:\n    b\nc\n", "if a:\n    b\n    c", "if a:\n    b\n    d", "nesting differs"},
		"only whitespace": {"a\n\nb\n", " \t", "x", "not in the file"},
		"Latin-1 lost":    {"caf\xe9 = 1\n", "caf\ufffd = 1", "caf\ufffd = 2", "not UTF-8"},
	} {
		if got, err := Replace(c.file, Request{Old: c.old, New: c.new}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v", name, got.Content, err)
		}
	}
}

func TestAMismatchShowsTheNearestLines(t *testing.T) {
	const file = "package a\n\nfunc total(items []int) int {\n\treturn sum(items)\n}\n"
	for old, want := range map[string]string{
		"func total(items []int) int {\n\treturn add(items)": "3: func total(items []int) int {\n4: \treturn sum(items)\n",
		"func totals(item []int)":                            "3: func total(items []int) int {\n",
		"quite unlike":                                       "",
	} {
		_, err := Replace(file, Request{Old: old, New: "x"})
		if mismatch, ok := errors.AsType[*MismatchError](err); !ok || mismatch.Nearest != want {
			t.Errorf("%q: got %#v", old, err)
		}
	}
}

func TestOverwriteKeepsWhatTheModelCannotSee(t *testing.T) {
	for _, c := range [][3]string{
		{"\ufeffnaïve\n", "naïve too\n", "\ufeffnaïve too\n"},
		{"\ufeffa\n", "\ufeffb\n", "\ufeffb\n"},
		{"a\r\nb\r\n", "x\na\ny\n", "x\r\na\r\ny\r\n"},
		{"a\r\nb\nc\r\n", "a\nb\nc\n", "a\r\nb\nc\r\n"},
		{"a\n", "a\r\nb\n", "a\r\nb\n"},
		{"caf\xe9\nx\n", "caf\ufffd\ny", "caf\xe9\ny"},
	} {
		if got, err := Overwrite(c[0], c[1]); got != c[2] || err != nil {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}

func TestAnExactReplacementIsThePlainOneUpToLineEndings(t *testing.T) {
	text := func(least int) *rapid.Generator[string] {
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", " ", "\n", "\r\n", "\xe9"}), least, 12)
		return rapid.Map(pieces, func(p []string) string { return strings.Join(p, "") })
	}
	rapid.Check(t, func(t *rapid.T) {
		head, old, tail, replacement := text(0).Draw(t, "head"), text(1).Draw(t, "old"), text(0).Draw(t, "tail"), text(0).Draw(t, "new")
		file := head + old + tail
		if got, err := Replace(file, Request{Old: old, New: replacement}); err == nil && (!strings.HasPrefix(got.Content, head) || !strings.HasSuffix(got.Content, tail)) {
			t.Fatalf("the rest of the file changed: %q", got.Content)
		}
		got, err := Replace(file, Request{Old: old, New: replacement, All: true})
		if errors.Is(err, ErrNoChange) {
			got.Content = file
		}
		if want := strings.ReplaceAll(withLF(file), withLF(old), withLF(replacement)); withLF(got.Content) != want {
			t.Fatalf("got %q, %v; want %q", got.Content, err, want)
		}
	})
}

func TestAnEditInAnotherIndentationLandsInTheFilesOwn(t *testing.T) {
	type line struct {
		depth int
		text  string
	}
	render := func(lines []line, unit, ending string, less int) (text string) {
		for _, l := range lines {
			text += strings.Repeat(unit, l.depth-less) + l.text + ending
		}
		return text
	}
	units := rapid.SampledFrom([]string{"\t", "  ", "    "})
	rapid.Check(t, func(t *rapid.T) {
		lines := []line{{0, "<top>"}, {1, "<first>"}}
		for i := range rapid.IntRange(2, 10).Draw(t, "lines") {
			depth := max(lines[len(lines)-1].depth+rapid.IntRange(-1, 1).Draw(t, "step"), 1)
			lines = append(lines, line{depth, fmt.Sprintf("<%d>", i)})
		}
		from := rapid.IntRange(1, len(lines)-2).Draw(t, "from")
		to := rapid.IntRange(from+2, len(lines)).Draw(t, "to")
		at := rapid.IntRange(from+1, to).Draw(t, "at")
		edited := slices.Insert(slices.Clone(lines), at, line{lines[at-1].depth + rapid.IntRange(0, 1).Draw(t, "deeper"), "<new>"})
		own, models, ending := units.Draw(t, "own"), units.Draw(t, "model's"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		less := rapid.IntRange(0, 1).Draw(t, "less")
		file, old := render(lines, own, ending, 0), render(lines[from:to], models, "\n", less)
		if own != models && strings.Contains(withLF(file), old) {
			t.Skip("the model's indentation happens to be the file's")
		}
		got, err := Replace(file, Request{Old: old, New: render(edited[from:to+1], models, "\n", less)})
		if want := render(edited, own, ending, 0); got.Content != want {
			t.Fatalf("got %q, %v; want %q", got.Content, err, want)
		}
	})
}
