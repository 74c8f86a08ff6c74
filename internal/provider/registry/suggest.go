package registry

import (
	"cmp"
	"slices"
	"strings"
)

// suggest returns ": did you mean …?" with up to three names that resemble the wanted one, or "".
func suggest(wanted string, names []string) string {
	want := letterPairs(wanted)
	likeness := map[string]float64{}
	for _, name := range names {
		have, shared := letterPairs(name), 0
		for pair := range have {
			if want[pair] {
				shared++
			}
		}
		likeness[name] = 2 * float64(shared) / float64(len(want)+len(have))
	}
	near := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return likeness[name] < 0.4 && !strings.Contains(name, wanted)
	})
	if len(near) == 0 {
		return ""
	}
	slices.SortFunc(near, func(a, b string) int { return cmp.Or(cmp.Compare(likeness[b], likeness[a]), cmp.Compare(a, b)) })
	near = slices.Compact(near)
	return ": did you mean " + strings.Join(near[:min(3, len(near))], " or ") + "?"
}

func letterPairs(name string) map[string]bool {
	name = " " + strings.ToLower(name) + " "
	pairs := map[string]bool{}
	for i := range len(name) - 1 {
		pairs[name[i:i+2]] = true
	}
	return pairs
}
