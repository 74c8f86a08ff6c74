package output

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestOutputIsWholeOrKeepsBothEndsAndIsSaved(t *testing.T) {
	spill := Spill{Folder: t.TempDir()}
	cut := regexp.MustCompile(`\n\[\.\.\. cut: .* in (.+) \.\.\.\]\n`)
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{Lines: rapid.IntRange(2, 8).Draw(t, "lines"), Bytes: rapid.IntRange(8, 40).Draw(t, "bytes")}
		whole := rapid.StringOfN(rapid.SampledFrom([]rune("ab\né€")), 0, 60, -1).Draw(t, "output")
		buffer := NewBuffer(limits, spill)
		for rest := whole; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "chunk")
			_, _ = buffer.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		got := buffer.Finish()
		if len(whole) <= limits.Bytes && strings.Count(strings.TrimSuffix(whole, "\n"), "\n") < limits.Lines {
			if got != whole {
				t.Fatalf("got %q", got)
			}
			return
		}
		ends := cut.Split(got, -1)
		if len(ends) != 2 || !utf8.ValidString(got) || !strings.HasPrefix(whole, ends[0]) || !strings.HasSuffix(whole, ends[1]) ||
			ends[1] == "" || len(ends[0]+ends[1]) > limits.Bytes {
			t.Fatalf("got %q", got)
		}
		if saved, _ := os.ReadFile(cut.FindStringSubmatch(got)[1]); string(saved) != whole {
			t.Fatalf("saved %q", saved)
		}
	})
}

func TestOutputThatCannotBeSavedSaysSo(t *testing.T) {
	buffer := NewBuffer(Limits{Lines: 10, Bytes: 8}, Spill{Folder: t.TempDir() + "/missing"})
	_, _ = buffer.Write([]byte("one\ntwo\nsix\n"))
	if got := buffer.Finish(); !strings.HasPrefix(got, "one\n") || !strings.Contains(got, "could not be saved") || !strings.HasSuffix(got, "\nsix\n") {
		t.Errorf("got %q", got)
	}
}
