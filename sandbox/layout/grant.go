package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

// maxNeighbours bounds the mounts that one writable grant makes.
const maxNeighbours = 5000

// addGrants shows granted paths outside the project. Inside it, a grant only lifts what hides or
// guards the path: the agent keeps its own view, and a reader stays a reader.
func (l *Layout) addGrants() error {
	outside := func(path string) bool {
		return l.disk != Sealed && !rootfs.Within(l.project, path) && path != "/" && path != "/tmp" && path != "/run"
	}
	for _, path := range l.spec.Grant.GetReadable() {
		if path = policy.Real(path); outside(path) && !kernelFile(path) && !l.writable(path) {
			l.bind(path, true)
		}
	}
	var parents []string
	for _, path := range l.spec.Grant.GetWritable() {
		if path = policy.Real(path); !outside(path) || kernelFile(path) {
			continue
		}
		parent := filepath.Dir(path)
		for !exists(parent) {
			parent = filepath.Dir(parent)
		}
		if info, err := os.Stat(path); !outside(parent) || err == nil && info.IsDir() {
			l.bind(path, false)
		} else if !slices.Contains(parents, parent) {
			parents = append(parents, parent)
		}
	}
	for _, parent := range parents {
		if err := l.openFolder(parent); err != nil {
			return err
		}
	}
	return nil
}

// kernelFile reports a path for which a sandbox has its own stand-in, or which it must not change.
func kernelFile(path string) bool {
	return rootfs.Within("/proc", path) || rootfs.Within("/sys", path) || rootfs.Within("/dev", path) && !rootfs.Within("/dev/shm", path)
}

// openFolder lets a call make, replace or remove a granted file, which takes a writable folder.
// Every other entry that exists is mounted over, and stays as it was: read-only, or hidden.
func (l *Layout) openFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	if len(entries) > maxNeighbours {
		return fmt.Errorf("%s has over %d entries, too many to open one of them: approve the folder itself", folder, maxNeighbours)
	}
	hidden := slices.ContainsFunc(l.rules.Hidden(), func(path string) bool { return rootfs.Within(policy.Real(path), folder) })
	l.bind(folder, false)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if l.writable(path) {
			continue
		}
		l.bind(path, true)
		if hidden && !slices.Contains(l.granted, path) {
			l.add(rootfs.Step{Kind: rootfs.Deny, Target: path})
		}
	}
	l.granted = append(l.granted, folder)
	return nil
}

// writable reports whether the grant lets the call change path.
func (l *Layout) writable(path string) bool {
	return slices.ContainsFunc(l.spec.Grant.GetWritable(), func(grant string) bool { return rootfs.Within(policy.Real(grant), path) })
}
