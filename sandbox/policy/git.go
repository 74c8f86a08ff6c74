package policy

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/sandbox/rootfs"
)

// Git is what decides which programs git runs in a checkout and in its submodules. Paths are
// absolute, need not exist, and may lie outside the checkout. A link is listed with its target.
type Git struct {
	// Hooks are folders of hooks.
	Hooks []string
	// Files are configuration, and the files that say where a git folder is.
	Files []string
	// Folders are the git folders.
	Folders []string
	// Outside is the git folder of a linked worktree or submodule, when the checkout is one. It is
	// set only if that folder names the checkout too, since anyone can write a .git file.
	Outside string
}

// Git reads the checkout's git folders. It runs `git config`, which runs nothing itself.
func (p Policy) Git(ctx context.Context) Git {
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // A file that it reads may be a pipe.
	defer cancel()
	survey := gitSurvey{policy: p, seen: map[string]bool{}}
	survey.checkout(ctx, Real(p.Project))
	for _, paths := range []*[]string{&survey.Hooks, &survey.Files, &survey.Folders} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	return survey.Git
}

// Guards returns a test for the paths, relative to the checkout's real top, that no merge may change.
func (g Git) Guards(top string) func(name string) bool {
	var guarded []string
	for _, absolute := range slices.Concat(g.Hooks, g.Files, g.Folders) {
		if name, err := filepath.Rel(top, absolute); err == nil && filepath.IsLocal(name) {
			guarded = append(guarded, strings.ToLower(name)+"/")
		}
	}
	return func(name string) bool {
		name = strings.ToLower(name) + "/" // Some file systems ignore case.
		return slices.ContainsFunc(guarded, func(g string) bool { return strings.HasPrefix(name, g) || strings.HasPrefix(g, name) })
	}
}

type gitSurvey struct {
	Git
	policy Policy
	seen   map[string]bool
}

func (s *gitSurvey) checkout(ctx context.Context, top string) {
	entry := filepath.Join(top, ".git")
	info, err := os.Lstat(entry)
	if err != nil || s.seen[top] {
		return
	}
	s.seen[top] = true
	own := Real(entry)
	if !info.IsDir() {
		s.Files = append(s.Files, entry)
		own = pointer(entry, own)
	}
	common := pointer(filepath.Join(own, "commondir"), own)
	s.gitFolder(common)

	named := pointer(filepath.Join(own, "gitdir"), "") == entry && filepath.Dir(own) == filepath.Join(common, "worktrees")
	for _, setting := range s.config(ctx, top, "--git-dir="+own, "config", "--includes") {
		s.Files = append(s.Files, withTargets(setting.origin)...)
		switch key := setting.key; {
		case key == "core.hookspath":
			s.Hooks = append(s.Hooks, withTargets(s.policy.userPath(top, setting.value))...)
		case key == "include.path", strings.HasPrefix(key, "includeif."):
			s.Files = append(s.Files, withTargets(s.policy.userPath(filepath.Dir(setting.origin), setting.value))...)
		case key == "core.fsmonitor" && strings.Contains(setting.value, "/"):
			s.Files = append(s.Files, withTargets(s.policy.userPath(top, setting.value))...)
		case key == "extensions.worktreeconfig":
			s.Files = append(s.Files, filepath.Join(own, "config.worktree"))
		case key == "core.worktree" && own == common:
			named = Real(s.policy.userPath(own, setting.value)) == top
		}
	}
	if named && len(s.seen) == 1 && !rootfs.Within(top, common) {
		s.Outside = common
	}
	for _, folder := range s.Hooks {
		hooks, _ := os.ReadDir(folder)
		for _, hook := range hooks {
			if hook.Type() == fs.ModeSymlink {
				s.Files = append(s.Files, withTargets(filepath.Join(folder, hook.Name()))...)
			}
		}
	}
	if modules := filepath.Join(top, ".gitmodules"); isRegular(modules) {
		for _, setting := range s.config(ctx, top, "config", "--file", modules) {
			if strings.HasSuffix(setting.key, ".path") && filepath.IsLocal(setting.value) {
				s.checkout(ctx, Real(filepath.Join(top, setting.value)))
			}
		}
	}
}

// gitFolder adds a git folder with those of its worktrees and submodules, checked out or not.
func (s *gitSurvey) gitFolder(folder string) {
	if slices.Contains(s.Folders, folder) {
		return
	}
	s.Folders = append(s.Folders, folder)
	names := []string{"config", "config.worktree", "commondir", "gitdir"}
	if !exists(filepath.Join(folder, "commondir")) {
		s.Hooks = append(s.Hooks, withTargets(filepath.Join(folder, "hooks"))...)
	}
	for _, name := range names {
		if file := filepath.Join(folder, name); exists(file) {
			s.Files = append(s.Files, withTargets(file)...)
		}
	}
	for _, nest := range []string{"worktrees", "modules"} {
		_ = filepath.WalkDir(filepath.Join(folder, nest), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && isRegular(filepath.Join(path, "HEAD")) {
				s.gitFolder(path)
				return fs.SkipDir
			}
			return nil
		})
	}
}

type gitSetting struct{ origin, key, value string }

// config lists settings. Where git is missing or refuses the files, it runs no hook from them either.
func (s *gitSurvey) config(ctx context.Context, folder string, args ...string) []gitSetting {
	git := exec.CommandContext(ctx, "git", append(args, "--list", "--show-origin", "-z")...)
	git.Dir, git.Env = folder, append([]string{}, s.policy.Env...)
	out, _ := git.Output()
	var settings []gitSetting
	for fields := strings.Split(string(out), "\x00"); len(fields) > 1; fields = fields[2:] {
		if origin, ok := strings.CutPrefix(fields[0], "file:"); ok {
			key, value, _ := strings.Cut(fields[1], "\n")
			settings = append(settings, gitSetting{s.policy.userPath(folder, origin), key, value})
		}
	}
	return settings
}

// pointer follows a file that holds a path, such as a .git file, or gives fallback.
func pointer(file, fallback string) string {
	if !isRegular(file) {
		return fallback
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return fallback
	}
	path := string(bytes.TrimPrefix(bytes.TrimRight(text, "\r\n"), []byte("gitdir: ")))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return Real(path)
}

// withTargets lists each link on the way to path, and then the real path.
func withTargets(path string) []string {
	var links []string
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Readlink(at); err == nil {
			links = append(links, filepath.Join(Real(filepath.Dir(at)), filepath.Base(at)))
		}
	}
	return append(links, Real(path))
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
