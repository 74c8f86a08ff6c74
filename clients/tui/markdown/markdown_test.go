package markdown

import (
	"flag"
	"image/color"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/covey-dev/covey/clients/tui/paint"
)

var theme = paint.NewTheme("", color.Black, true)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func TestAnySourceFitsAndStaysText(t *testing.T) {
	colours := regexp.MustCompile("\x1b\\[[0-9;]*m")
	pieces := []string{
		"word ", "日本", "\n", "\n\n", "# ", "> ", "- ", "1. ", "    ", "```go\n", "```diff\n", "`", "**", "~~", "[a](b)", "![", "<i>", "<!--", "|a|b|\n|-|-:|\n",
		"|", "- [x] ", "---", "&#27;]0;", "&#7;", "\x1b]52;", "\r", "\t", "\xff", `"`, "'", "/*", "\\",
	}
	rapid.Check(t, func(t *rapid.T) {
		source, width := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "source"), ""), rapid.IntRange(10, 40).Draw(t, "width")
		for _, line := range Render(source, width, theme) {
			if paint.Width(line) > width || strings.ContainsFunc(colours.ReplaceAllString(line, ""), unicode.IsControl) {
				t.Fatalf("drew %q", line)
			}
		}
	})
}

func TestAStreamEndsUpAsTheWholeTextDoes(t *testing.T) {
	const source = "# Title\n\nOne\ntwo.\n\n````md\n```\n\ninside\n```\n````\n\n- a\n\n  more of a\n\n> quoted\n\nThe end, with <T> and a\\*b &amp; c.\n"
	var stream Stream
	for end := range len(source) {
		stream.Render(source[:end], 30, theme)
	}
	got, want := stream.Render(source, 30, theme), Render(source, 30, theme)
	if !slices.Equal(got, want) || stream.done == 0 {
		t.Errorf("streamed %q, want %q", got, want)
	}
	if last := ansi.Strip(got[len(got)-1]); last != "The end, with <T> and a*b & c." {
		t.Errorf("ends with %q", last)
	}
}

func TestATableMayFollowTextAndHidesNoCell(t *testing.T) {
	got := ansi.Strip(strings.Join(Render("Sizes:\n| # | `a\\|b` |\n|:-:|--:|\n| 1. | 2 | 3 |\n| x |\n", 30, theme), "\n"))
	if want := "Sizes:\n#     a|b\n─────────\n1.  2 | 3\nx"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
