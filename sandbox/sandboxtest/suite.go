// Package sandboxtest is the suite that every sandbox back end runs.
package sandboxtest

import (
	"cmp"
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
	// HostDisk is the host's files and programs as the rest of the disk. Image is a container's instead.
	HostDisk Ability = "the host's disk"
	Image    Ability = "an image"
	// UserFolders are the caller's build caches, settings and granted paths outside the project.
	UserFolders Ability = "the user's folders"
	// HostNetwork is the root agent's share in the host's network.
	HostNetwork Ability = "the host's network"
)

// Subject is the back end under test.
type Subject struct {
	New   func(worker string) sandbox.Backend
	Lacks []Ability
	// Folder, if set, is where the back end needs all files to be.
	Folder string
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
	for _, c := range slices.Concat(processCases(), fileCases(), imageCases(), gitCases(), networkCases(), toolchainCases()) {
		t.Run(c.name, func(t *testing.T) {
			for _, need := range c.needs {
				if slices.Contains(lacks, need) {
					t.Skipf("the back end lacks %s", need)
				}
			}
			t.Parallel()
			// Not under /tmp, which a sandbox replaces: that would hide all that should be read-only.
			c.run(newWorld(t, backend, cmp.Or(subject.Folder, "/var/tmp"), lacks))
		})
	}
}

func needing(abilities ...Ability) []Ability { return abilities }

// Spec describes a root agent in a new project under folder, for a back end's own tests.
func Spec(t *testing.T, folder string) sandbox.Spec {
	return newWorld(t, nil, cmp.Or(folder, "/var/tmp"), nil).rootSpec()
}

// Output runs a script, which must succeed, in a sandbox that it then stops.
func Output(t *testing.T, backend sandbox.Backend, spec sandbox.Spec, script string) string {
	t.Helper()
	a := (&world{T: t, backend: backend}).start(spec)
	defer a.stop()
	return a.can(script)
}
