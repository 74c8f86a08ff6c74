package host

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox"
)

// A backend is the one that the settings lead to on this machine.
type backend struct {
	sandbox.Backend
	sandbox.Abilities
	name string
	// unconfined says why there is no sandbox, if there is none.
	unconfined string
}

// backend probes under the host's own context, so that a caller who leaves cannot make a sandbox
// look broken.
func (h *Host) backend(settings config.Sandbox) (b backend, err error) {
	name := cmp.Or(settings.Backend, "auto")
	switch {
	case h.forced != nil:
		name, b = "", backend{Backend: h.forced, name: "the server's own"}
	case name == "none":
		return backend{Backend: h.unconfined, unconfined: `sandbox.backend is "none"`}, nil
	case name == "docker":
		b = backend{Backend: h.containers, name: name}
	case name == "auto" && runtime.GOOS != "linux":
		b, err = backend{Backend: h.containers, name: "docker"}, h.containers.Ready(h.life, settings)
	case name == "auto", name == "bubblewrap", name == "bwrap":
		b = backend{Backend: h.confined, name: "bubblewrap"}
	default:
		return b, fmt.Errorf(`sandbox.backend is %q, but must be "auto", "bubblewrap", "docker" or "none"`, name)
	}
	if err == nil {
		b.Abilities, err = b.Probe(h.life)
	}
	switch {
	case err == nil:
		return b, nil
	case h.life.Err() != nil:
		return backend{}, errClosed
	case name == "auto":
		return backend{Backend: h.unconfined, unconfined: valid(err.Error())}, nil
	}
	return backend{}, fmt.Errorf("the sandbox (%s) does not work here: %w", b.name, err)
}
