package unconfined

import (
	"testing"

	"github.com/covey-dev/covey/sandbox/sandboxtest"
)

var subject = sandboxtest.Subject{
	New:   New,
	Lacks: []sandboxtest.Ability{sandboxtest.Confinement, sandboxtest.OwnNetwork, sandboxtest.Limits, sandboxtest.Image},
}

func TestMain(m *testing.M) { sandboxtest.Main(m, subject) }

func TestConformance(t *testing.T) { sandboxtest.Run(t, subject) }
