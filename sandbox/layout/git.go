package layout

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

// inCheckout reports whether the project is the user's own folder, and not a view of it.
func (l *Layout) inCheckout() bool {
	return slices.ContainsFunc(l.spec.Mounts, func(mount sandbox.Mount) bool {
		return mount.Target == l.rules.Project && mount.Upper == "" && slices.Equal(mount.Layers, []string{mount.Target})
	})
}

// guardGit makes hooks and configuration read-only, and the folders above them impossible to rename.
// A view needs none of this: its git folder is private, and merges judge its files.
func (l *Layout) guardGit(ctx context.Context) error {
	if !l.inCheckout() {
		return nil
	}
	git := l.rules.Git(ctx)
	if l.disk == Sealed {
		git.Outside = ""
	}
	readOnly := l.spec.Agent.GetReadOnly() || l.spec.Mounts[0].ReadOnly
	if git.Outside != "" {
		l.bind(git.Outside, readOnly)
	}
	if readOnly {
		return nil
	}
	// A top itself cannot be made read-only, and what lies outside the tops is so already.
	exposed := func(path string) bool {
		return path != l.project && path != git.Outside && (rootfs.Within(l.project, path) || rootfs.Within(git.Outside, path))
	}
	pinned := map[string]bool{}
	guarded := slices.Concat(git.Hooks, git.Files)
	for _, path := range guarded {
		lifted := slices.ContainsFunc(l.spec.Grant.GetWritable(), func(grant string) bool { return rootfs.Within(path, grant) })
		under := slices.ContainsFunc(git.Hooks, func(hooks string) bool { return hooks != path && exposed(hooks) && rootfs.Within(hooks, path) })
		if !exposed(path) || lifted || under {
			continue
		}
		// Only what exists can be mounted over. Git takes no notice of these when they are empty.
		// If the user cannot make them, neither can the agent.
		if slices.Contains(git.Hooks, path) {
			_ = os.MkdirAll(path, 0o777)
		} else if filepath.Base(path) == "config.worktree" {
			if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o666); err == nil {
				file.Close()
			}
		}
		for parent := filepath.Dir(path); exposed(parent) && !pinned[parent]; parent = filepath.Dir(parent) {
			pinned[parent] = true
			l.bind(parent, false)
		}
		l.bind(path, true)
	}
	for _, folder := range git.Folders {
		if (exposed(folder) || folder == git.Outside) && !exists(filepath.Join(folder, "commondir")) {
			l.gitFolders = append(l.gitFolders, folder)
		}
	}
	return ctx.Err()
}

// WatchGit ends the sandbox if a commondir file appears, which would send git to another folder for
// its hooks and configuration. Git never makes one there. No mount can forbid a name that does not
// exist, and the folder must stay writable for git's lock files.
func (l *Layout) WatchGit(ctx context.Context, kill func()) error {
	if len(l.gitFolders) == 0 {
		return nil
	}
	await, err := watch(ctx, l.gitFolders)
	if err != nil {
		return err
	}
	go func() {
		for !removeRedirects(l.gitFolders) {
			if await() != nil {
				return
			}
		}
		kill()
	}()
	return nil
}

func removeRedirects(folders []string) (found bool) {
	for _, folder := range folders {
		if file := filepath.Join(folder, "commondir"); exists(file) {
			found = true
			_ = os.Chmod(folder, 0o755) // The agent may have made the folder read-only after it.
			_ = os.RemoveAll(file)
		}
	}
	return found
}
