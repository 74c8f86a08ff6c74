package syntax

import (
	"image/color"
	"testing"

	"github.com/covey-dev/covey/clients/tui/paint"
)

func TestTokensGetTheirInksAndTheCodeStaysWhole(t *testing.T) {
	theme := paint.NewTheme("", color.Black, true)
	marks := map[paint.Ink]string{theme.Second: "K", theme.Good: "S", theme.Muted: "C", theme.Warn: "N", theme.Accent: "F", theme.Bad: "R"}
	for _, c := range [][3]string{
		{"src/main.go", `if f("a\"//") > 1 { // x`, `K(if) F(f)(S("a\"//")) > N(1) { C(// x)`},
		{"rust", "fn f<'a>(x: &'a str) { 'c' }", "K(fn) f<'a>(x: &'a str) { S('c') }"},
		{"Python", `"""a # b""" # c`, `S("""a # b""") C(# c)`},
		{"sh", "echo $# it's", "echo $# it's"},
		{"sql", "SELECT x /* open", "K(SELECT) x C(/* open)"},
		{"diff", "-a\n+b", "R(-a\n)S(+b)"},
		{"unknown", "if 1", "if 1"},
	} {
		got := ""
		for _, span := range Highlight(c[1], c[0], theme) {
			if mark := marks[span.Ink]; mark != "" {
				span.Text = mark + "(" + span.Text + ")"
			}
			got += span.Text
		}
		if got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}
