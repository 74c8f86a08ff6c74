package doomloop

import (
	"strings"
	"testing"
)

func TestContinues(t *testing.T) {
	// Each word is a call, and what follows a colon is its result.
	for _, c := range []struct {
		history, next string
		want          bool
	}{
		{"a a", "a", false},
		{"a a a", "a", true},
		{"a a a", "b", false},
		{"a:1 a:2 a:3", "a", false},
		{"x a b a b a b", "a", true},
		{"a b a b a", "b", false},
		{"x y z a b c d a b c d a b c d", "a", true},
		{"a b c d e a b c d e a b c d e", "a", false},
		{"a a a b", "a", false},
	} {
		var h History
		for word := range strings.FieldsSeq(c.history) {
			call, result, _ := strings.Cut(word, ":")
			h = h.With(call, "{}", result)
		}
		if got := h.Continues(c.next, "{}"); got != c.want {
			t.Errorf("%q then %q: %v", c.history, c.next, got)
		}
	}
}

func TestSpellingDoesNotHideARepeat(t *testing.T) {
	h := History{}.With("bash", `{"command":"ls","timeout":1}`, "").
		With("bash", `{ "timeout": 1, "command": "ls" }`, "").
		With("bash", `{"command":"ls","timeout":1,"description":"once more"}`, "")
	if !h.Continues("bash", `{"command":"ls","timeout":1}`) {
		t.Error("the loop went unnoticed")
	}
}
