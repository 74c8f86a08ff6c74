package acp

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestADiffGivesBackBothTextsWhateverTheyLookLike(t *testing.T) {
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a\n", "\n", "-- x\n", "++ y\n", "@@ -1 +1 @@\n", "\\ z\n", "b\r\n", "end"})), func(lines []string) string {
		return strings.Join(lines, "")
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		unified, err := udiff.ToUnified("a/x y", "b/x y", before, udiff.Lines(before, after), 1000)
		if err != nil || before == after {
			t.Skip()
		}
		got := diffs(unified+unified, func(name string) string { return "/p/" + name })
		if len(got) != 2 || got[1].Diff.Path != "/p/x y" || *got[1].Diff.OldText != before || got[1].Diff.NewText != after {
			t.Fatalf("%q gave %+v", unified, got)
		}
		cut := unified[:strings.LastIndex(unified[:len(unified)-1], "\n")+1]
		if !strings.HasSuffix(unified, "file\n") && len(diffs(cut+"[... cut ...]\n", strings.Clone)) > 0 {
			t.Fatalf("%q was taken as whole", cut)
		}
	})
}
