package host

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAViewsSearchIsNarrowedAndShowsItsOwnMomentEvenAfterARestart(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit(`mkdir d; for i in $(seq 200); do echo hay >d/hay$i; done; echo needle | tee d/base d/gone d/edited; printf 'made\n*.log\n' >.gitignore; echo '!made' >.ignore`)
		w.user(`mkdir made; echo needle | tee made/output skipped.log; sleep 0.05`)
		w.fork(w.root, "first")
		w.user(`echo needle >d/layered; sleep 0.05`)
		child := w.fork(w.root, "child")
		w.sh(child, `echo needle >d/own`)
		w.user(`rm -r made skipped.log d/gone; echo hay >d/edited; echo needle >d/later`)
		check := func() {
			w.Helper()
			search := request(child, "grep", "pattern", "needle")
			output := w.run(search).Output
			found := slices.DeleteFunc(strings.Fields("base edited gone later layered output own skipped.log"), func(name string) bool { return !strings.Contains(output, name+":") })
			w.equal(strings.Join(found, " "), "base edited gone layered output own")
			at, err := w.host.place(child)
			w.must(err)
			candidates, err := at.candidates(w.Context(), search.Call)
			// In a copy, whatever was copied in the last moment is a candidate too.
			if w.must(err); candidates == nil || w.kind == "overlay" && len(candidates.Paths) > 12 {
				w.Errorf("the candidates are %v", candidates)
			}
		}
		check()
		w.restart()
		check()
		w.user(`rm d/base`)
		check()

		for i := range 14 { // The child's top layer leaves the chain.
			w.user(fmt.Sprintf("rm -f d/layered; echo %d >count", i))
			w.fork(w.root, fmt.Sprint("c", i))
		}
		w.restart()
		w.fork(w.root, "last")
		check()
	})
}

// anyChanges is a script. A change that the disk refuses is as good as any.
var anyChanges = rapid.Custom(func(t *rapid.T) string {
	path := func() string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c.o"}), 1, 3).Draw(t, "path"), "/")
	}
	script := "put() { mkdir -p $(dirname $1) && rm -rf $1 && echo \"$2\" >$1; }; {"
	for range rapid.IntRange(1, 5).Draw(t, "changes") {
		script += "\n" + rapid.SampledFrom([]func(string) string{
			func(at string) string { return "put " + at + " needle" },
			func(at string) string { return "put " + at + " thread" },
			func(at string) string { return "rm -rf " + at },
			func(at string) string { return "mv " + at + " " + path() },
			func(at string) string { return "mkdir -p " + at },
			func(at string) string { return "ln -s no/where " + at },
			func(at string) string {
				name, rule := rapid.SampledFrom([]string{".gitignore", ".ignore"}), rapid.SampledFrom([]string{"*.o", "!*.o", "b", "!b", "/a", ""})
				return fmt.Sprintf("put %s '%s'", filepath.Join(at, "..", name.Draw(t, "file")), rule.Draw(t, "rule"))
			},
		}).Draw(t, "change")(path())
	}
	return script + "\ntrue; } 2>/dev/null || true"
})

func TestAViewsSearchEqualsAWalkWhoeverChangedWhat(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit(`mkdir -p a/b b; echo needle | tee a/a a/b/a a/b/c.o b/a c.o; echo '*.o' >.gitignore`)
	forks, telling := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		w.user("git clean -fdxq; git reset -q --hard; echo needle >c.o; " + anyChanges.Draw(t, "before the fork"))
		forks++
		child := w.fork(w.root, fmt.Sprint("c", forks))
		defer w.host.release(child.Id)
		w.user(anyChanges.Draw(t, "after the fork"))
		if rapid.Bool().Draw(t, "the child works") {
			w.sh(child, anyChanges.Draw(t, "in the view"))
		}
		if rapid.IntRange(0, 4).Draw(t, "restart") == 4 {
			w.restart()
		}
		for _, search := range [][2]string{{"grep", "needle"}, {"glob", "*.o"}} {
			folder := rapid.SampledFrom([]string{"", "", "a", "a/b"}).Draw(t, "folder")
			narrowed := request(child, search[0], "pattern", search[1], "path", folder)
			// The index takes no path with .. in it.
			walked := request(child, search[0], "pattern", search[1], "path", filepath.Join("..", filepath.Base(w.repo), folder))
			got, want := w.run(narrowed), w.run(walked)
			if got.Failed != want.Failed || !got.Failed && got.Output != want.Output {
				t.Fatalf("%s in %q gives\n%s\nbut a walk gives\n%s", search, folder, got.Output, want.Output)
			}
			at, err := w.host.place(child)
			w.must(err)
			if candidates, _ := at.candidates(t.Context(), narrowed.Call); len(candidates.GetPaths()) > 0 {
				telling++
			}
		}
	})
	if telling < forks/2 {
		t.Errorf("only %d searches in %d views were narrowed", telling, forks)
	}
}
