package layout

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

func (l *Layout) hide() {
	l.covered = coveredFiles{}
	for _, path := range append(l.rules.Hidden(), l.spec.Scratch) {
		if l.covered.note(path) {
			l.mask(path, nil)
		}
	}
	for _, path := range l.rules.Redacted() {
		if l.disk != Sealed && l.covered.note(path) {
			text, _ := os.ReadFile(path)
			// A project's own file, as in a repository of dotfiles, stays editable if it holds no secret.
			if redacted := policy.Redact(text); len(redacted) < len(text) || !rootfs.Within(l.project, policy.Real(path)) {
				l.mask(path, redacted)
			}
		}
	}
	for _, socket := range listeningSockets() {
		if l.reachesHost(socket) && !rootfs.Within(l.project, socket) {
			l.mask(socket, nil)
		}
	}
	for _, path := range l.spec.Hidden {
		if l.inCheckout() {
			l.covered.note(path)
		}
		l.mask(path, nil)
	}
	for _, step := range l.Plan.Steps {
		if step.Kind == rootfs.Bind && step.ReadOnly && step.Sources[0] == step.Target && !kernelFile(step.Target) {
			l.covered.note(step.Target)
		}
	}
}

func (l *Layout) mask(path string, content []byte) {
	step := rootfs.Step{Kind: rootfs.Mask, Target: policy.Real(path), Content: content}
	// In the project reading must fail, or a stand-in could be committed in place of the real file.
	if rootfs.Within(l.project, step.Target) {
		step.Kind = rootfs.Deny
	}
	if !l.reachesHost(step.Target) {
		// An image's tools need the user's settings too: a name for commits, a mirror's address.
		if l.disk == Image && len(content) > 0 {
			l.add(rootfs.Step{Kind: rootfs.File, Target: path, Content: content})
		}
	} else if !slices.Contains(l.granted, step.Target) {
		l.add(step)
	}
}

// reachesHost reports whether the host's file at path could be seen, were it not masked.
func (l *Layout) reachesHost(path string) bool {
	return l.disk == Host && !replaced(path) || slices.ContainsFunc(l.Plan.Steps, func(step rootfs.Step) bool {
		shows := len(step.Sources) > 0 && step.Sources[0] != l.Tmp
		return shows && (l.disk != Host || replaced(step.Target)) && rootfs.Within(step.Target, path)
	})
}

// listeningSockets lists the host's named sockets. A read-only mount does not stop a connection.
func listeningSockets() []string {
	table, _ := os.ReadFile("/proc/net/unix")
	var paths []string
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Mode().Type() != fs.ModeSocket
	})
}

// coveredFiles remembers which file each guarded path named. The kernel drops a mount when its
// file is replaced from outside the sandbox, and cannot mount over one that is not there yet.
type coveredFiles map[string]identity

type identity struct {
	inode uint64
	// born tells apart two files that had the same inode in turn.
	born int64
}

// note remembers path, and reports whether it exists.
func (c coveredFiles) note(path string) bool {
	c[path] = identify(path)
	return c[path] != identity{}
}

// Stale reports that a hidden or guarded file was made or replaced from outside.
func (l *Layout) Stale() bool {
	for path, was := range l.covered {
		if identify(path) != was {
			return true
		}
	}
	return false
}
