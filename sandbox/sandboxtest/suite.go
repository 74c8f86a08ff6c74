// Package sandboxtest is the suite that every sandbox back end runs.
package sandboxtest

import (
	"slices"
	"testing"

	"github.com/covey-dev/covey/sandbox"
)

// Ability names something that a back end may lack.
type Ability string

const (
	// Confinement is the boundary itself: a read-only disk, hidden files, its own processes.
	Confinement Ability = "confinement"
	// Overlays is what Probe reports by that name.
	Overlays Ability = "overlays"
	// OwnNetwork is a subagent's own loopback, with the proxy as its way out.
	OwnNetwork Ability = "own network"
	// Limits are those on processes and memory.
	Limits Ability = "limits"
)

// Subject is the back end under test.
type Subject struct {
	New   func(worker string) sandbox.Backend
	Lacks []Ability
}

type conformance struct {
	name  string
	run   func(*world)
	needs []Ability
}

// Run runs the suite. The package's TestMain must be Main.
func Run(t *testing.T, subject Subject) {
	backend := subject.New(self())
	abilities, err := backend.Probe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	lacks := subject.Lacks
	if !abilities.Overlays {
		lacks = append(slices.Clip(lacks), Overlays)
	}
	for _, c := range slices.Concat(processCases(), fileCases(), gitCases(), networkCases(), toolchainCases()) {
		t.Run(c.name, func(t *testing.T) {
			for _, need := range c.needs {
				if slices.Contains(lacks, need) {
					t.Skipf("the back end lacks %s", need)
				}
			}
			t.Parallel()
			// Not under /tmp, which a sandbox replaces: that would hide all that should be read-only.
			c.run(newWorld(t, backend, "/var/tmp"))
		})
	}
}

func needing(abilities ...Ability) []Ability { return abilities }
