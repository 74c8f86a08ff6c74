package checkout

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40")
	m.Run()
}

func describe(changes []*coveyv1.FileChange) (lines []string) {
	for _, change := range changes {
		lines = append(lines, fmt.Sprintf("%q %.6s>%.6s", change.Path, change.Before.GetHash(), change.After.GetHash()))
	}
	slices.Sort(lines)
	return lines
}

func TestALaterProcessEndsAStepAsItsOwnWouldHave(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		root, state := t.TempDir(), t.TempDir()
		store := snapshot.NewStore(state+"/snapshots", state+"/temp")
		open := func() *Checkout { return must(Open(root, nil, store, layer.Pool{}, state+"/chain")) }
		write := func(name, content string) {
			path := filepath.Join(root, name)
			_, _ = os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o777)
			_ = os.WriteFile(path, []byte(content), 0o666) // A file may be in the way.
		}
		scribble := func() {
			for _, name := range rapid.SliceOfN(rapid.StringMatching(`[ab\n](/[ab]){0,2}`), 0, 4).Draw(r, "names") {
				if write(name, rapid.StringMatching(`[xy]?`).Draw(r, "content")); rapid.IntRange(0, 3).Draw(r, "delete") == 0 {
					_ = os.Remove(filepath.Join(root, name))
				}
			}
		}
		first := open()
		defer first.Close()
		for range rapid.IntRange(0, 2).Draw(r, "earlier steps") {
			scribble()
			earlier := must(first.Begin(t.Context()))
			scribble()
			_, _, _ = earlier.End()
		}
		step := must(first.Begin(t.Context()))
		first.Expect([]*coveyv1.FileChange{{Path: []byte("theirs"), After: &coveyv1.FileVersion{Hash: must(store.Put([]byte("x"))), Mode: 0o100644}}})
		write("theirs", "x")
		if err := os.Chmod(root+"/theirs", 0o644); err != nil {
			r.Fatal(err)
		}
		scribble()

		later := open()
		defer later.Close()
		got, unsaved, err := later.Finish(t.Context(), step.Mark, time.Now().Add(time.Hour))
		want, _, _ := step.End()
		if err != nil || len(unsaved) > 0 || !slices.Equal(describe(got), describe(want)) {
			r.Fatalf("got %q, %q, %v; want %q", describe(got), unsaved, err, describe(want))
		}
		if got, unsaved, _ = later.Finish(t.Context(), step.Mark, time.Now().Add(-time.Hour)); len(got) > 0 || len(unsaved) != len(want) {
			r.Fatalf("changes made after the crash gave %q and %q", describe(got), unsaved)
		}
		if size := step.Mark.Offset; size > 0 {
			_ = os.Truncate(store.Aside(step.Mark.Baseline), rapid.Int64Range(0, size-1).Draw(r, "torn at"))
			if _, _, err := later.Finish(t.Context(), step.Mark, time.Now()); err == nil {
				r.Fatal("a torn baseline was believed")
			}
		}
	})
}
