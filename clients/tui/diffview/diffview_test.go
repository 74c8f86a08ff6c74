package diffview

import (
	"flag"
	"image/color"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/covey-dev/covey/clients/tui/paint"
)

var theme = paint.NewTheme("", color.Black, true)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func TestEveryRowIsTheLineThatItsNumberNames(t *testing.T) {
	file := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "", "-- x", "++ y", "@@ -1 +1 @@", "diff z", "日本語"}))
	rapid.Check(t, func(t *rapid.T) {
		before, after := append(file.Draw(t, "before"), "end"), append(file.Draw(t, "after"), "end")
		diff := Parse(udiff.Unified("a/f", "b/f", strings.Join(before, "\n")+"\n", strings.Join(after, "\n")+"\n"))
		for _, r := range diff.rows {
			if r.kind == kindNote || r.kind == '-' && before[r.before-1] != r.text || r.kind == '+' && after[r.after-1] != r.text {
				t.Fatalf("row %+v is wrong", r)
			}
		}
		if diff.Added-diff.Removed != len(after)-len(before) || diff.Files > 1 {
			t.Fatalf("counted %+v", diff)
		}
		width := rapid.IntRange(12, 200).Draw(t, "width")
		lines, _ := diff.Render(Options{Width: width, Limit: rapid.IntRange(0, 9).Draw(t, "limit")}, theme)
		for _, line := range lines {
			if paint.Width(line) > width {
				t.Fatalf("%q is too wide", line)
			}
		}
	})
}

func TestGitsHeadersNameFilesWithNoHunks(t *testing.T) {
	lines, _ := Parse("diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n"+
		"diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nindex 1..0\n--- \"a/\\303\\251\"\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\r\n").Render(Options{Width: 20}, theme)
	if got := ansi.Strip(strings.Join(lines, "|")); got != "run.sh|old mode 100644|new mode 100755||é|  1 - gone          " {
		t.Errorf("got %q", got)
	}
}
