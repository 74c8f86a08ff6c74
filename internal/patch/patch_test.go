package patch

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func wrap(body string) string { return "*** Begin Patch\n" + body + "*** End Patch" }

func update(file, chunks string) (Result, error) {
	operations, err := Parse(wrap("*** Update File: f\n" + chunks))
	if err != nil {
		return Result{}, err
	}
	return Apply(file, operations[0].Chunks, false)
}

func format(operations []Operation) string {
	var body string
	for _, op := range operations {
		body += map[Kind]string{Add: addMark, Delete: deleteMark, Update: updateMark}[op.Kind] + " " + op.Path + "\n"
		if op.MoveTo != "" {
			body += moveMark + " " + op.MoveTo + "\n"
		}
		for line := range strings.Lines(op.Content) {
			body += "+" + line
		}
		for _, chunk := range op.Chunks {
			body += "@@ " + strings.Join(chunk.Anchors, "\n@@ ") + "\n"
			for _, line := range chunk.Lines {
				body += string(line.Mark) + line.Text + "\n"
			}
			if chunk.AtEnd {
				body += eofMark + "\n"
			}
		}
	}
	return wrap(body)
}

func TestChunksChangeOnlyTheirLines(t *testing.T) {
	for name, c := range map[string]struct{ file, chunks, want string }{
		"no last newline":    {"p\nq", "@@\n-p\n+r\n", "r\nq"},
		"blank last line":    {"p\nq\n\n", "@@\n-p\n+r\n", "r\nq\n\n"},
		"append, no newline": {"p\r\nq", "@@\n+r\n", "p\r\nq\r\nr"},
		"empty file":         {"", "@@\n+r\n", "r\n"},
		"BOM, mixed endings": {"\ufeffa\r\nb\nc\r\n", "-a\n+A\n b\n c\n+d\n", "\ufeffA\r\nb\nc\r\nd\r\n"},
		"Latin-1 context":    {"caf\xe9\nx\n", " caf\ufffd\n-x\n+y\n", "caf\xe9\ny\n"},
		"anchor":             {"f():\n x\ng():\n x\n", "@@ g():\n- x\n+ y\n", "f():\n x\ng():\n y\n"},
		"anchor as context":  {"f():\n x\n", "@@ f():\n f():\n- x\n+ y\n", "f():\n y\n"},
		"anchor's start":     {"f():\n x\ngo(a):\n x\n", "@@ -3,2 +3,2 @@ go(\n- x\n+ y\n", "f():\n x\ngo(a):\n y\n"},
		"anchor twice":       {"f\na\nb\n", "@@ f\n-a\n+A\n@@ f\n-b\n+B\n", "f\nA\nB\n"},
		"add after anchor":   {"a\nb\n", "@@ a\n+x\n", "a\nx\nb\n"},
		"end of file":        {"x\ny\nx\n", "-x\n+z\n*** End of File\n", "x\ny\nz\n"},
		"shared context":     {"a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C\n", "A\nb\nC\n"},
		"bare blank context": {"a\n\nb\n", " a\n\n-b\n+c\n\n", "a\n\nc\n"},
		"blank past the end": {"a\n", "-a\n+b\n \n", "b\n"},
		"spaces for tabs":    {"f {\n\ta\n}\n", " f {\n-    a\n+    b\n }\n", "f {\n\tb\n}\n"},
	} {
		if got, err := update(c.file, c.chunks); got.Content != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got.Content, err, c.want)
		}
	}
}

func TestDoubtIsReported(t *testing.T) {
	if got, _ := update("x\ny\nx\n", "-x\n+z\n"); got.Content != "z\ny\nx\n" || len(got.Notes) != 1 {
		t.Errorf("got %q", got)
	}
	for chunks, want := range map[string]string{
		"-x\n+z\n":             "both line 1 and line 3",
		"-q\n":                 "chunk 1: its lines are not in the file",
		"@@ nowhere\n-y\n":     "after @@",
		"-y\n@@\n-\tx\n-y\n":   "chunk 2",
		"-y\nlost its mark\n":  "line 4 of the patch",
		"-y\n-\tx\n@@ y\n+z\n": "file's order",
		"@@ y\n":               "empty chunk",
		"":                     "no change for f",
		"-y\n*** Add File: \n": "path is missing",
	} {
		if _, err := update("\tx\ny\n\tx\n", chunks); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", chunks, err)
		}
	}
	if _, err := Parse("*** Begin Patch\n*** Add File: a\n+cut off"); err == nil {
		t.Error("a patch with no end was taken")
	}
}

func TestParseReadsWhatWasWrittenHoweverItIsWrapped(t *testing.T) {
	text := rapid.SampledFrom([]string{"", "a", " b ", "+", "@@", endMark, addMark + " x"})
	name := rapid.StringMatching(`[a-c]( /é)?`)
	rapid.Check(t, func(t *rapid.T) {
		operations := make([]Operation, rapid.IntRange(1, 3).Draw(t, "files"))
		for i := range operations {
			op := Operation{Kind: Kind(rapid.IntRange(1, 3).Draw(t, "kind")), Path: name.Draw(t, "path")}
			for range rapid.IntRange(1, 3).Draw(t, "parts") {
				switch op.Kind {
				case Add:
					op.Content += text.Draw(t, "line") + "\n"
				case Update:
					chunk := Chunk{AtEnd: rapid.Bool().Draw(t, "end"), Anchors: append([]string(nil), rapid.SliceOfN(name, 0, 2).Draw(t, "anchors")...)}
					for _, line := range rapid.SliceOfN(text, 1, 4).Draw(t, "lines") {
						chunk.Lines = append(chunk.Lines, Line{rapid.SampledFrom([]byte(" -+")).Draw(t, "mark"), line})
					}
					op.MoveTo, op.Chunks = rapid.SampledFrom([]string{"", "z"}).Draw(t, "move"), append(op.Chunks, chunk)
				}
			}
			operations[i] = op
		}
		plain := format(operations)
		for _, text := range []string{plain, "\ufeff" + plain, "apply_patch <<'EOF'\n" + plain + "\nEOF\n", strings.ReplaceAll(plain, "\n", "\r\n")} {
			if got, err := Parse(text); !reflect.DeepEqual(got, operations) {
				t.Fatalf("%q gave %+v, %v", text, got, err)
			}
		}
	})
}

func TestAPatchOfAFileGivesTheFileThatItDescribes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		file, want, chunks := "top"+ending, "top"+ending, " top\n"
		for i, mark := range rapid.SliceOfN(rapid.SampledFrom([]string{" ", "-", "+", "skip"}), 1, 20).Draw(t, "marks") {
			line := fmt.Sprint(i)
			switch mark {
			case "skip":
				file, want = file+"far"+ending+line+ending, want+"far"+ending+line+ending
				chunks += "@@\n " + line + "\n"
				continue
			case " ":
				file, want = file+line+ending, want+line+ending
			case "-":
				file += line + ending
			case "+":
				want += line + ending
			}
			chunks += mark + line + "\n"
		}
		if got, err := update(file, chunks); got.Content != want {
			t.Fatalf("got %q, %v; want %q", got.Content, err, want)
		}
	})
}

func FuzzPatch(f *testing.F) {
	f.Add("a\r\n\tb\nc", "@@ a\n-  b\n+x\n c\n*** End of File\n")
	f.Add("\ufeffa\n\n", "*** Move to: g\n@@\n@@ -1 +1 @@ a\n+x\n@@\n a\n \n*** Add File: h\n+y\n")
	f.Add("a\nb\n", "@@\n+x\n@@ a\n@@ b\n+y\n@@\n-b\n \n")
	f.Fuzz(func(t *testing.T, file, chunks string) {
		operations, err := Parse(wrap("*** Update File: f\n" + chunks))
		if err != nil {
			return
		}
		got, err := Apply(file, operations[0].Chunks, false)
		if err != nil {
			return
		}
		removes := false
		for _, chunk := range operations[0].Chunks {
			removes = removes || len(chunk.side('-')) < len(chunk.Lines)
		}
		// With no line to remove, every byte of the file is still there, in order.
		for rest := got.Content; !removes && file != ""; file = file[1:] {
			var found bool
			if _, rest, found = strings.Cut(rest, file[:1]); !found {
				t.Fatalf("%q lacks %q", got.Content, file)
			}
		}
	})
}
