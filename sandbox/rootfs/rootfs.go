// Package rootfs turns a mount namespace that shows the host's disk into a sandbox's file system.
// The daemon writes a Plan, and the tool worker carries it out before it gives up its capabilities.
package rootfs

import "strings"

// Plan is a whole file system: the host's, read-only, or a container's, with Steps laid over it.
type Plan struct {
	// Stage is an empty folder that the steps hide. Overlays are put together on it.
	Stage string
	// Steps run in order. Their sources are all opened first, so no step hides another's source.
	Steps []Step
	// Open leaves the host's disk writable and its sockets within reach.
	Open bool
	// SharedNetwork says that the host's abstract sockets, which no mount hides, are in sight.
	SharedNetwork bool
	// Lent, if set, says that the steps go over a container's own files, which stay writable. It lists
	// the mounts that hold the sources, which are taken away once those are open.
	Lent []string
}

// Step puts one thing at Target, making Target first if need be.
type Step struct {
	Kind   Kind
	Target string
	// Sources are paths on the host, the topmost first.
	Sources     []string
	Upper, Work string
	Content     []byte
	ReadOnly    bool
	// Optional lets a Bind's source be missing, and an Overlay that cannot be had be its Upper alone.
	Optional bool
}

// Kind is what a Step does.
type Kind int

const (
	// Bind shows a file, folder or link of the host.
	Bind Kind = iota
	// Overlay stacks folders.
	Overlay
	// Memory is an empty, writable folder.
	Memory
	// Devices is a /dev with only the harmless devices, and terminals of its own.
	Devices
	// Mask makes a folder empty, and a file hold only Content. It skips a missing Target.
	Mask
	// Deny is like Mask, but reading a file fails.
	Deny
	// Folder makes a folder that the sandbox's user owns. It and the later kinds are for containers.
	Folder
	// File makes a file that holds Content, if it can.
	File
	// Link makes a symbolic link to Content, unless something is there.
	Link
)

// MaxLayers is the most folders that the kernel stacks in one overlay.
const MaxLayers = 500

// Within reports whether path is folder or lies under it. Both must be clean.
func Within(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && folder != "" && (rest == "" || rest[0] == '/')
}
