package index

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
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

// compare fails unless the candidates include every file in which ripgrep finds the pattern. It
// returns whether that showed anything.
func (c *checkout) compare(pattern string) (telling bool) {
	candidates := strings.Fields(c.candidates(call{Tool: "grep", Pattern: pattern}))
	if slices.Contains(candidates, "first") || parsePattern(pattern) == nil {
		return false
	}
	rg := exec.Command("rg", "--no-config", "--crlf", "-j1", "-l", "-e", pattern, ".")
	rg.Dir, rg.Env = c.root, c.env()
	out, _ := rg.Output() // It fails when nothing matches.
	for found := range strings.FieldsSeq(string(out)) {
		if !slices.Contains(candidates, filepath.Clean(found)) {
			c.t.Fatalf("%s: ripgrep found %q, which is not among %q", pattern, found, candidates)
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
			if c.compare(text) {
				telling++
			}
		}
	})
	if c.t = t; telling < 50 {
		t.Errorf("only %d patterns were narrowed and matched", telling)
	}
}

func TestCandidatesCoverRipgrepsMatchesOfPatternsWithNoText(t *testing.T) {
	needRipgrep(t)
	c := newCheckout(t)
	characters := []string{"a", "k", "K", "K", "1", "٣", "\u2003", "é", "_", "-", "]", " ", "\v", "\r", "\n", "\r\n", "\x80", "\xe2\x82", "😀"}
	for i := range firstFew - 10 {
		mark := map[bool]string{true: "\ufeff"}[i%9 == 0]
		c.write(strconv.Itoa(i), mark+joined(characters, 1, 3+i%12, "").Example(i))
	}
	edges := map[string]string{"^q": "\ufeffq", `x\d+y`: "x123y", `x\d{1,2}z`: "x12z", `\bw\b`: "v\x80w", "u$": "u\r\n", "j.j": "j😀j", `\d{33}t`: strings.Repeat("٣", 34) + "t"}
	for i, content := range slices.Sorted(maps.Values(edges)) {
		c.write(fmt.Sprint("edge", i), content)
	}
	c.open(0)
	for pattern := range edges {
		if !c.compare(pattern) {
			t.Errorf("%s showed nothing", pattern)
		}
	}
	atom := rapid.SampledFrom([]string{
		"a", "k", "K", "K", "1", "é", "-", " ", "😀", ".", `\w`, `\W`, `\d`, `\D`, `\s`, `\S`, `\b`, `\b`, `\B`, "^", "$", `\A`, `\z`, `\v`, `\x4b`, `\x{212a}`, `\pL`, `\P{Lu}`,
		"[a-k]", "[^a-k]", `[^\S]`, `[^\W\d]`, "[]-a]", "[_-]", `[\d\-]`, `[\s\\]`, "[[:upper:]]", "[[:^lower:]]", "[[:space:]]", "[é-ü1]", `[\w--k]`, "[a-k~~k-z]", `[^\x00-\x7f]`,
		"(?i)", "(?-u)", "(?s)", "(?-m)", "(a|1)", "|",
	})
	count := rapid.SampledFrom([]string{"", "", "", "", "", "", "", "?", "*", "+", "{2}", "{2,}", "{1,2}", "{2}?", "{1}{2}", "+{2}", "{1}"})
	piece := rapid.Custom(func(t *rapid.T) string { return atom.Draw(t, "atom") + count.Draw(t, "count") })
	telling := 0
	rapid.Check(t, func(t *rapid.T) {
		c.t = t
		for range 10 {
			if c.compare(joined([]string{"(?i)"}, 0, 1, "").Draw(t, "flag") + strings.Join(rapid.SliceOfN(piece, 1, 4).Draw(t, "pieces"), "")) {
				telling++
			}
		}
	})
	if c.t = t; telling < 100 {
		t.Errorf("only %d patterns were narrowed and matched", telling)
	}
}
