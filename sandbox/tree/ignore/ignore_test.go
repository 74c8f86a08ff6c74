package ignore

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func joined(parts []string, most int, separator string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, most), func(s []string) string { return strings.Join(s, separator) })
}

func TestVerdictsEqualGits(t *testing.T) {
	dir := t.TempDir()
	if err := exec.Command("git", "init", "-q", dir).Run(); err != nil {
		t.Fatal(err)
	}
	pattern := joined([]string{
		"a", "b", "*", "/", "/**/", "?", "!", "[a-b]", "[!a]", "[]a]", "[[:upper:]]", `\*`, `\ `, " ", "#", "é", "\r\n",
	}, 4, "")
	path := joined([]string{"a", "b", "ab", "B", "*", "a ", "]", "é"}, 4, "/")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pattern, 1, 4).Draw(t, "patterns"), "\n")
		if strings.Contains(text, "a**") || strings.Contains(text, "b**") {
			t.Skip("versions of git disagree on two stars after a plain prefix")
		}
		paths := rapid.SliceOfN(path, 40, 40).Draw(t, "paths")
		if err := os.WriteFile(dir+"/.gitignore", []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		git := exec.Command("git", "-C", dir, "-c", "core.excludesFile=", "-c", "core.ignoreCase=false", "check-ignore", "-z", "--stdin")
		git.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
		out, _ := git.Output() // It fails when nothing is ignored.
		rules := Parse(text, false)
		for _, path := range paths {
			got := rules.Match(path, false) == Excluded
			for i := range path {
				got = got || path[i] == '/' && rules.Match(path[:i], true) == Excluded
			}
			if want := slices.Contains(strings.Split(string(out), "\x00"), path); got != want {
				t.Fatalf("%q on %q: got %v", text, path, got)
			}
		}
	})
}

func TestManyStarsEndQuickly(t *testing.T) {
	rules := Parse(strings.Repeat("*a", 50)+"b*\n"+strings.Repeat("**/a*/", 50)+"b*", false)
	if rules.Match(strings.Repeat("a/", 200)+strings.Repeat("a", 200), false) != Unmatched {
		t.Error("matched")
	}
}
