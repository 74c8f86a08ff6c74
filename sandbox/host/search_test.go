package host

import (
	"slices"
	"strings"
	"testing"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestABasesIndexNarrowsSearchesAndMissesNoLayer(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		first := f.start(`mkdir d; for i in $(seq 200); do echo hay >d/hay$i; done; for name in base gone; do echo needle >d/$name; done; echo deps >.gitignore`)
		_, err := f.a.Prepare(f.place(f.a, first), &hostv1.PrepareRequest{Sandbox: first})
		f.must(err)
		f.equal(len(f.a.holding(first.Id).from.bases.open), 1)
		f.user(`echo needle >d/hay1; git commit -qam later`)
		root := f.job(&coveyv1.FetchRequest{Setup: &coveyv1.Setup{Command: "mkdir deps; echo needle >deps/ignored"}})
		f.stepOn(f.a, root, `echo needle >d/hay2; rm d/gone; mkdir new; echo needle >new/parent`)
		child, _ := f.forkOn(f.a, root, "child")
		f.stepOn(f.a, child, `echo needle >d/hay3`)

		for folder, want := range map[string]string{
			"": "base hay1 hay2 hay3 parent", "d": "base hay1 hay2 hay3", root.Project + "/d": "base hay1 hay2 hay3", "new": "parent", "deps": "ignored",
		} {
			search := request(child, "grep", "pattern", "needle", "path", folder)
			output := f.call(f.a, search).Output
			found := slices.DeleteFunc(strings.Fields("base gone hay1 hay2 hay3 ignored parent"), func(name string) bool { return !strings.Contains(output, name+":") })
			f.equal(strings.Join(found, " "), want)
			at, err := f.a.place(child)
			f.must(err)
			candidates, err := at.candidates(f.Context(), search.Call)
			// In a copy, whatever was copied in the last moment is a candidate too.
			if f.must(err); strings.HasPrefix(want, "base") && (candidates == nil || f.kind == "overlay" && len(candidates.Paths) > 10) {
				f.Errorf("a search of %q has the candidates %v", folder, candidates)
			}
		}
	})
}
