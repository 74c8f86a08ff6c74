package command

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func expand(t *testing.T, template string, arguments Arguments) filled {
	t.Helper()
	f, err := fill(t.Context(), template, arguments, shell{"sh", t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTemplatesAreFilled(t *testing.T) {
	for _, c := range [][3]string{
		{"$1 then $2", `a "b c" d`, "a then b c d"},
		{"[$1|$2|$3]", `'a b'`, "[a b||]"},
		{"all: $ARGUMENTS", ` a  "b" `, `all: a  "b"`},
		{"no placeholder", "x y", "no placeholder\n\nx y"},
		{"$1 $2", "$2 $ARGUMENTS", "$2 $ARGUMENTS"},
		{"<!`echo one`|!`echo \"$1\"`>", "two", "<one|two>"},
		{"!`echo a b | awk '{print $2}'`", "x y", "b"},
		{"$ARGUMENTS", "!`echo fired`", "!`echo fired`"},
		{"!$1", "`echo fired`", "!`echo fired`"},
		{"!`echo $ARGUMENTS`", "$(echo fired); echo fired", "$(echo fired); echo fired"},
	} {
		if got := expand(t, c[0], Split(c[1])); got.text != c[2] || len(got.notes) > 0 {
			t.Errorf("%q with %q gives %+v, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestACommandsOutputIsBoundedAndNamesNoFile(t *testing.T) {
	got := expand(t, "@a !`echo @b; yes | head -c 1000000` !`exit 3`", Arguments{})
	if len(got.text) > maxOutputBytes+100 || strings.Contains(got.written, "@b") || len(got.notes) != 1 || !strings.Contains(got.notes[0], "status 3") {
		t.Errorf("%d bytes, written %q, notes %q", len(got.text), got.written, got.notes)
	}
}

func TestArgumentsStayData(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"!", "`", "$1", "$ARGUMENTS", "$(", ")", "echo x", ";", `"`, "'", `\`, " "})
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(r, "pieces"), "")
		if got := expand(t, "<$1|!`printf %s \"$1\"`>", Arguments{text, []string{text}}).text; got != "<"+text+"|"+text+">" {
			r.Fatalf("%q became %q", text, got)
		}
	})
}
