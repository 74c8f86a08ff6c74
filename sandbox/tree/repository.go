package tree

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox/tree/ignore"
)

// A repository is what git knows of the folders below top.
type repository struct {
	top  *folder
	path string
	env  config.Env

	gitDir     string
	configured map[string]*source // The files from which the next three were read.
	idSize     int
	ignoreCase bool
	excluders  [2]excluder // info/exclude, then the user's global file.

	index   source
	tracked trackedFiles
}

type excluder struct {
	path   string
	source source
	rules  ignore.Rules
}

func newRepository(top *folder, path string, env []string) *repository {
	return &repository{top: top, path: path, env: env}
}

func (r *repository) outer() *repository {
	if r.top.parent == nil {
		return nil
	}
	return r.top.parent.repository
}

func (r *repository) excludes(path string, isFolder bool) bool {
	return cmp.Or(r.excluders[0].rules.Match(path, isFolder), r.excluders[1].rules.Match(path, isFolder)) == ignore.Excluded
}

// refresh reads whichever of git's files have changed. It reports whether the ignore rules did, and
// the folders in which other names are now tracked.
func (r *repository) refresh() (rulesChanged bool, folders []string, err error) {
	stale := r.configured == nil
	for path, file := range r.configured {
		_, changed, err := file.poll(path, maxRulesSize)
		stale = stale || changed || err != nil
	}
	if stale {
		if rulesChanged, err = r.configure(); err != nil {
			r.configured = nil
			return false, nil, err
		}
	}
	for i := range r.excluders {
		e := &r.excluders[i]
		text, changed, err := e.source.poll(e.path, maxRulesSize)
		if err != nil {
			return false, nil, err
		} else if changed {
			e.rules, rulesChanged = ignore.Parse(string(text), r.ignoreCase), true
		}
	}
	path := filepath.Join(r.gitDir, "index")
	content, changed, err := r.index.poll(path, math.MaxInt32)
	if !changed {
		return rulesChanged, nil, err
	}
	tracked, err := readIndex(content, r.gitDir, r.idSize, r.index.status.Mtime)
	if errors.Is(err, errBadIndex) || absent(err) {
		return rulesChanged, nil, nil // The last good index stands, so that an agent can repair this one.
	} else if err != nil {
		r.index = source{sum: 1} // Unlike that of any file, so it is read again.
		return false, nil, fmt.Errorf("reading %s: %w", path, err)
	}
	folders, r.tracked = tracked.differences(r.tracked), tracked
	return rulesChanged, folders, nil
}

// configure finds the repository's folders and settings, and reports whether the rules have changed.
func (r *repository) configure() (rulesChanged bool, err error) {
	r.configured = map[string]*source{}
	read := func(path string) string {
		r.configured[path] = &source{}
		text, _, readErr := r.configured[path].poll(path, maxRulesSize)
		err = errors.Join(err, readErr)
		return strings.TrimRight(string(text), "\r\n")
	}
	r.gitDir = filepath.Join(r.path, ".git")
	if target, ok := strings.CutPrefix(read(r.gitDir), "gitdir: "); ok {
		r.gitDir = resolve(r.path, target)
	}
	common := resolve(r.gitDir, read(filepath.Join(r.gitDir, "commondir")))
	userDir := filepath.Join(cmp.Or(r.env.Get("XDG_CONFIG_HOME"), r.env.Home()+"/.config"), "git")
	read(filepath.Join(common, "config"))
	read(filepath.Join(userDir, "config"))
	read(cmp.Or(r.env.Get("GIT_CONFIG_GLOBAL"), r.env.Home()+"/.gitconfig"))

	settings := map[string]string{"core.excludesfile": filepath.Join(userDir, "ignore")}
	fields := strings.Split(r.listConfig(), "\x00")
	for ; len(fields) >= 2; fields = fields[2:] {
		if origin, ok := strings.CutPrefix(fields[0], "file:"); ok && r.configured[origin] == nil {
			read(origin)
		}
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if settings[key] = value; !hasValue {
			settings[key] = "true"
		}
	}
	idSize := sha1.Size
	if settings["extensions.objectformat"] == "sha256" {
		idSize = sha256.Size
	}
	if idSize != r.idSize {
		r.idSize, r.index = idSize, source{sum: r.index.sum + 1}
	}
	global := settings["core.excludesfile"]
	if rest, ok := strings.CutPrefix(global, "~/"); ok {
		global = filepath.Join(r.env.Home(), rest)
	}
	ignoreCase := slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(settings["core.ignorecase"]))
	for i, path := range []string{filepath.Join(common, "info", "exclude"), resolve(r.path, global)} {
		if path != r.excluders[i].path || ignoreCase != r.ignoreCase {
			r.excluders[i], rulesChanged = excluder{path: path}, true
		}
	}
	r.ignoreCase = ignoreCase
	return rulesChanged, err
}

// listConfig runs the only git command of this package, one that runs no hook and writes nothing.
// Where git is missing or rejects the configuration, its defaults hold.
func (r *repository) listConfig() string {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "--git-dir", r.gitDir, "config", "--list", "--show-origin", "-z")
	git.Dir, git.Env = r.path, []string{}
	for _, pair := range r.env {
		if strings.HasPrefix(pair, "HOME=") || strings.HasPrefix(pair, "XDG_CONFIG_HOME=") || strings.HasPrefix(pair, "GIT_CONFIG_") {
			git.Env = append(git.Env, pair)
		}
	}
	out, _ := git.Output()
	return string(out)
}

func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}
