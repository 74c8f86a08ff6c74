package host

import (
	"crypto/rand"
	"strings"
	"testing"

	"pgregory.net/rapid"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestAnyStepsComeBackFromTheirCheckpoints(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		f.commit(`mkdir -p a/a a/b b/c; echo 1 >a/a/a; echo 2 >a/b/c; echo 3 >b/c/b; echo 4 >b/a; echo 5 >c; echo c >.gitignore`)
		path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3), func(names []string) string { return strings.Join(names, "/") })
		command := rapid.Custom(func(t *rapid.T) string {
			form := rapid.SampledFrom([]string{
				"rm -r P", "mkdir -p P", "rm -r P; mkdir P", "rm -r P; echo $RANDOM >P", "echo more >>P", "rm -r P; ln -s nowhere P", "test -f P && chmod 700 P", "mv -T P Q",
			}).Draw(t, "form")
			return strings.NewReplacer("P", path.Draw(t, "P"), "Q", path.Draw(t, "Q")).Replace(form)
		})
		for seed := range 4 {
			root, hosts := f.job(&coveyv1.FetchRequest{}), []*Shared{f.a, f.b}
			for i, commands := range rapid.SliceOfN(rapid.SliceOfN(command, 3, 6), 6, 6).Example(seed) {
				here, there := hosts[i/3%2], hosts[(i/3+1)%2]
				want := f.on(here, root, "{ "+strings.Join(commands, "; ")+"; } 2>/dev/null || true; "+everyFile)
				if i%3 == 2 {
					child, _ := f.forkOn(here, root, rand.Text())
					f.equal(f.on(there, child, everyFile), want)
					f.equal(f.on(there, root, everyFile), want)
				}
			}
		}
	})
}
