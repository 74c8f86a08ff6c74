package index

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func joined(parts []string, least, most int, separator string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), least, most), func(s []string) string { return strings.Join(s, separator) })
}

func needRipgrep(t *testing.T) {
	if _, err := exec.LookPath("rg"); err != nil {
		t.Skip("needs ripgrep")
	}
}

// compare fails unless the candidates cover every file that ripgrep reports on the view. It returns
// whether that showed anything.
func (c *checkout) compare(call call, view string, differing []string) (telling bool) {
	args := []string{"--no-config", "--hidden", "--crlf", "--null", "-j1"}
	if call.Tool == "glob" {
		args = append(args, "--files", "-g", call.Pattern)
	} else if args = append(args, "-l", "-e", call.Pattern); call.Include != "" {
		args = append(args, "-g", call.Include)
	}
	candidates, err := c.index.Candidates(c.index.ctx, call.Tool, call.arguments(), c.root, differing)
	c.must(err)
	if candidates == nil {
		return false
	}
	rg := exec.Command("rg", append(args, "-g", "!.git", ".")...)
	rg.Dir, rg.Env = filepath.Join(view, call.Path), c.env()
	out, _ := rg.Output() // It fails when nothing matches.
	for found := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		found = filepath.Join(call.Path, found)
		if !slices.ContainsFunc(candidates.Paths, func(path []byte) bool { return strings.HasPrefix(found+"/", string(path)+"/") }) {
			c.t.Fatalf("%+v: ripgrep found %q, which is not among %q", call, found, candidates.Paths)
		}
	}
	return len(out) > 0
}

func TestCandidatesCoverRipgrepsMatchesOfAnyPattern(t *testing.T) {
	needRipgrep(t)
	c := newCheckout(t)
	words := []string{"", "task", "TASK", "taſK", "été", "ÉTÉ", "tas", "k", " ", "\t", "]", "41", "{2}", "<", "\xff", "\r\n", "\x00"}
	for i, first := range words {
		for j, second := range words {
			text, path := "mask"+first+second+"mask\n", string(rune('a'+i))+string(rune('a'+j))
			switch (i + j) % 12 {
			case 7:
				c.write(path+"8", "\ufeff"+text)
			case 11:
				var little, big []byte
				for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
					little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
				}
				c.write(path+"le", string(little))
				c.write(path+"be", string(big))
			}
			c.write(path, text)
		}
	}
	c.write("binary-at-last", "masktask\n"+strings.Repeat("filler\n", 20_000)+"\x00")
	c.open(0)
	c.build()

	atoms := []string{
		"task", "TASK", "mask", "MASK", "été", "tas", "k", ".", " ", "]", `\t`, `\b`, `\w`, `\x41`, `\x{6b}`, `\u006b`, `\pL`, `\p{Ll}`, `\{2\}`, `\<`,
		"[]task]", "[^]task]", `[\]task]`, "[[:alpha:]task]", "[a-z&&[^b]task]", "[+-[]", "[task|]", `(?-u:\xff)`, "(?i)", "(?-i)", "(?x)", "$", "|",
	}
	var pattern *rapid.Generator[string]
	piece := rapid.Custom(func(t *rapid.T) string {
		atom := rapid.SampledFrom(atoms).Draw(t, "atom")
		if rapid.IntRange(0, 5).Draw(t, "group") == 5 {
			atom = rapid.SampledFrom([]string{"(", "(?:", "(?i:", "(?-i:", "(?P<name>"}).Draw(t, "open") + pattern.Draw(t, "inner") + ")"
		}
		return atom + rapid.SampledFrom([]string{"", "", "", "", "", "?", "*", "+", "{0}", "{0,2}", "{1,}", "{2}", "+?", "{1}*", "{ 0}"}).Draw(t, "repeat")
	})
	pattern = rapid.Map(rapid.SliceOfN(piece, 1, 3), func(s []string) string { return strings.Join(s, "") })
	telling := 0
	rapid.Check(t, func(t *rapid.T) {
		c.t = t
		for range 10 {
			text := joined([]string{"mask", "(?i)", ""}, 0, 2, "").Draw(t, "start") + pattern.Draw(t, "pattern") + joined([]string{"mask"}, 0, 1, "").Draw(t, "end")
			if c.compare(call{Tool: "grep", Pattern: text}, c.root, nil) {
				telling++
			}
		}
	})
	if c.t = t; telling < 50 {
		t.Errorf("only %d patterns were narrowed and matched", telling)
	}
}

var (
	anyPath  = joined([]string{"a", "b", "c.o", "d.go", "A", "é f", "g."}, 1, 3, "/")
	anyRules = joined([]string{
		"a", "*.o", "b/", "/a", "!a", "!*.o", "!b/", "a/*", "!a/b", "a/b/*.o", "!/a/*.o", "**/b/a", "b/**", "*", "!*/", "{a,b}", "!{a,b}", "!*.{o,go}",
		"[a-b]", "[[:lower:]]", "?? f", "g.", "a\t", "!a\t", "a\r", "\ufeffa", "\xff", ".*",
	}, 1, 3, "\n")
	anyGlob = rapid.SampledFrom([]string{
		"*.o", "*.{o,go}", "*", "a", "a/*", "/a/**", "**/b/*.go", "{a,b}/*", "{a/b,c.o}", "!*.o", "b/", "[a-c]*", "[!a]*", "é*", "?.go", "./a/*", "**", "#a", "a ",
	})
)

// change does something under top, and returns where. A change that the disk refuses is as good as any.
func (c *checkout) change(t *rapid.T, top string) (changed []string) {
	path := anyPath.Draw(t, "path")
	for at := path; at != "."; at = filepath.Dir(at) {
		if _, err := os.Lstat(top + "/" + at); err != nil {
			changed = []string{at} // Stands for the folders that are made on the way.
		}
	}
	switch rapid.IntRange(0, 14).Draw(t, "change") {
	default:
		_ = writeFile(top+"/"+path, rapid.SampledFrom([]string{"needle", "thread"}).Draw(t, "content"))
	case 6, 7, 8:
		path = filepath.Join(path, "..", rapid.SampledFrom([]string{".gitignore", ".gitignore", ".ignore", ".rgignore"}).Draw(t, "name"))
		_ = writeFile(top+"/"+path, anyRules.Draw(t, "rules"))
	case 9:
		_ = os.RemoveAll(top + "/" + path)
	case 10:
		changed = append(changed, anyPath.Draw(t, "to"))
		_ = os.Rename(top+"/"+path, top+"/"+changed[len(changed)-1])
	case 11:
		_ = os.Symlink("no/where", top+"/"+path)
	case 12:
		path = filepath.Join(path, "..", ".git")
		_ = os.Mkdir(top+"/"+path, 0o755)
	case 13:
		c.sh(`git add -f "$1" || :`, path)
	case 14:
		outside := rapid.SampledFrom([]string{c.root + "/.git/info/exclude", c.home + "/.config/git/ignore", c.root + "/../.ignore"})
		c.must(writeFile(outside.Draw(t, "file"), anyRules.Draw(t, "rules")))
	}
	return append(changed, path)
}

func TestCandidatesCoverRipgrepsFilesInAnyViewAfterAnyChanges(t *testing.T) {
	needRipgrep(t)
	telling := 0
	rapid.Check(t, func(t *rapid.T) {
		c := newCheckout(t)
		for _, path := range []string{"a/b/c.o", "a/b/a", "a/c.o", "a/d.go", "b/a/d.go", "b/g.", "c.o", "A", "é f"} {
			c.write(path, "needle")
		}
		c.write(".gitignore", anyRules.Draw(t, "rules"))
		c.open(0)
		for range 4 {
			for range rapid.IntRange(1, 5).Draw(t, "changes") {
				c.change(t, c.root)
			}
			switch rapid.IntRange(0, 3).Draw(t, "then") {
			case 1, 2:
				c.build()
			case 3:
				c.open(0)
			}
			view, differing := c.root, []string(nil)
			if rapid.Bool().Draw(t, "in a view") {
				view = filepath.Join(c.root, "../view")
				c.sh(`rm -rf "$1"; cp -a . "$1"`, view)
				for range rapid.IntRange(1, 3).Draw(t, "changes in the view") {
					differing = append(differing, c.change(t, view)...)
				}
			}
			for range 3 {
				call := call{Tool: "grep", Pattern: "needle", Path: rapid.SampledFrom([]string{"", "", "a", "b", "a/b"}).Draw(t, "folder")}
				switch rapid.IntRange(0, 3).Draw(t, "kind") {
				case 2:
					call.Include = anyGlob.Draw(t, "include")
				case 3:
					call.Tool, call.Pattern = "glob", anyGlob.Draw(t, "glob")
				}
				if c.compare(call, view, differing) {
					telling++
				}
			}
		}
	})
	if telling < 50 {
		t.Errorf("only %d searches were narrowed and matched", telling)
	}
}
