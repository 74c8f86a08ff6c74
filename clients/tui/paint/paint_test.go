package paint

import (
	"flag"
	"image/color"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func text(t *rapid.T) string {
	return strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "word", " ", "  ", "\n", "日本", "e\u0301", "👩‍👩‍👧", "\t", "\x1b[1m"})).Draw(t, "pieces"), "")
}

func TestWrappingFitsAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spans, width := []Span{{Clean(text(t)), Bold}, {Clean(text(t)), Ink{}}, {Clean(text(t)), Italic}}, rapid.IntRange(2, 20).Draw(t, "width")
		whole := spans[0].Text + spans[1].Text + spans[2].Text
		wrapped, folded := Wrap(spans, width), Fold(spans, width)
		for _, line := range slices.Concat(wrapped, folded) {
			if Width(line) > width {
				t.Fatalf("%q is too wide", line)
			}
		}
		if got := ansi.Strip(strings.Join(folded, "")); got != strings.ReplaceAll(whole, "\n", "") {
			t.Fatalf("folded to %q", got)
		}
		if got := ansi.Strip(strings.Join(wrapped, "")); strings.Join(strings.Fields(got), "") != strings.Join(strings.Fields(whole), "") {
			t.Fatalf("wrapped to %q", got)
		}
	})
}

func TestProseBreaksBetweenWords(t *testing.T) {
	if got := Prose("one two three\n\n  four", Ink{}, 8); !slices.Equal(got, []string{"one two", "three", "", "  four"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnOverlayKeepsItsPlaceAmongWideCharacters(t *testing.T) {
	for x := range 6 {
		screen := []string{Bold.Paint("日本語日本語")}
		Overlay(screen, []string{"abc"}, x, 0)
		if before, _, _ := strings.Cut(screen[0], "abc"); Width(before) != x || Width(screen[0]) != 12 {
			t.Errorf("at %d: %q", x, screen[0])
		}
	}
}

func TestEachThemeHasItsOwnColoursForDarkAndLight(t *testing.T) {
	seen := map[[2]Ink]string{}
	for _, name := range slices.DeleteFunc(Themes(), func(name string) bool { return name == System }) {
		for _, theme := range []*Theme{NewTheme(name, color.Black, true), NewTheme(name, color.White, false)} {
			inks := [2]Ink{theme.Accent, theme.Muted}
			if seen[inks] != "" {
				t.Errorf("%s looks like %s", name, seen[inks])
			}
			seen[inks] = name
		}
	}
}
