package wildcard

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"*", "", true}, {"*", "a/b\nc", true}, {"ls *", "ls", true}, {"ls *", "lsof", false}, {"ls", "ls -l", false},
		{"*.env", "a/.env", true}, {"*.env", ".ENV", false}, {"?", "é", true}, {"?", "", false},
		{`src\*`, "src/a", true}, {"[ab]", "a", false}, {"[ab]", "[ab]", true}, {"a*a", "a", false},
		{"rm *", "rm " + Unknown, true}, {"rm ?", "rm " + Unknown, false},
	} {
		if got := Match(c.pattern, c.text); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.text, got)
		}
	}
}

func over(alphabet string) *rapid.Generator[string] {
	return rapid.StringOfN(rapid.SampledFrom([]rune(alphabet)), 0, 7, -1)
}

func TestMatchAgreesWithARegularExpression(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			pattern, text := over("aé *?*").Draw(t, "pattern"), over("aé \n").Draw(t, "text")
			body, optional := strings.CutSuffix(pattern, " *")
			expression := strings.NewReplacer("*", ".*", "?", ".").Replace(body)
			if optional {
				expression += "( .*)?"
			}
			if want := regexp.MustCompile("(?s)^" + expression + "$").MatchString(text); Match(pattern, text) != want {
				t.Fatalf("Match(%q, %q) is not %v", pattern, text, want)
			}
		}
	})
}

func TestManyStarsDoNotBacktrack(t *testing.T) {
	if Match(strings.Repeat("*a", 200)+"*b?", strings.Repeat("a", 1<<20)) {
		t.Error("matched a text with no b")
	}
}

func TestMayMatchMissesNoValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			pattern := over("ab *?").Draw(t, "pattern")
			text := over("ab ").Draw(t, "head") + Unknown + over("ab ").Draw(t, "tail")
			if filled := strings.Replace(text, Unknown, over("ab ").Draw(t, "value"), 1); Match(pattern, filled) && !MayMatch(pattern, text) {
				t.Fatalf("%q matches %q, but may not match %q", pattern, filled, text)
			}
		}
	})
}

func TestMayMatchKnowsWordsThatVanishAndEndsThatDiffer(t *testing.T) {
	for text, want := range map[string]bool{"git _ push": true, "git push _": true, "git _": true, "git log _": false, "gitk _": false} {
		if MayMatch("git push", strings.ReplaceAll(text, "_", Unknown)) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
