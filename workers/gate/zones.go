package gate

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox/policy"
)

// zone is the part of the disk that a path lies in.
type zone int

const (
	outside zone = iota
	project
	open
	hidden
	settings // the user's configuration, which needs no trust
	state    // Covey's own, where approvals and trust are kept
)

// zones maps folders to their zones. The deepest folder above a path decides.
type zones map[string]zone

func (z zones) of(name string) zone {
	for ; ; name = path.Dir(name) {
		if zone, ok := z[name]; ok || name == "/" || name == "." {
			return zone
		}
	}
}

func (j *judge) boundary() policy.Policy {
	return policy.Policy{Env: slices.Concat(config.Env{"HOME=" + j.Home}, j.Env), Settings: j.Sandbox, Project: j.Project}
}

// inCache reports whether the sandbox lets builds write a path.
func (j *judge) inCache(name string) bool {
	if j.caches == nil {
		j.caches = j.boundary().Caches()
	}
	return slices.ContainsFunc(j.caches, func(cache policy.Cache) bool { return inside(cache.Path, name) })
}

func (j *judge) mapZones() {
	env := j.boundary().Env
	j.zones = zones{}
	for _, name := range j.boundary().Hidden() {
		j.zones[name] = hidden
	}
	for _, name := range config.UserFolders(env) {
		j.zones[name] = settings
	}
	if path.IsAbs(env.DataDir()) {
		j.zones[env.DataDir()] = state
	}
	for _, name := range j.Open {
		j.zones[path.Clean(name)] = open
	}
	j.zones[j.Project] = project
}

// followZones adds the places that the zones' folders outside the project link to. One inside it,
// or inside another open folder, is not followed, since an agent could point it anywhere.
func (j *judge) followZones(ctx context.Context) error {
	var folders []string
	for name, zone := range j.zones {
		if !inside(j.Project, name) && (zone != open || j.zones.of(path.Dir(name)) != open) {
			folders = append(folders, name)
		}
	}
	resolved, err := j.resolve(ctx, folders)
	for i, name := range resolved {
		if _, taken := j.zones[name]; !taken {
			j.zones[name] = j.zones[folders[i]]
		}
	}
	return err
}

func (j *judge) resolve(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	for i, name := range paths {
		paths[i] = strings.ToValidUTF8(name, "\uFFFD")
	}
	resolved, err := j.Resolve(ctx, paths)
	if err == nil && len(resolved) != len(paths) {
		return nil, fmt.Errorf("%d paths were resolved to %d", len(paths), len(resolved))
	}
	return resolved, err
}

// inside reports whether a clean path is dir or lies beneath it.
func inside(dir, name string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// steersGit reports whether a path is one that tells git what to run.
func steersGit(name string) bool {
	parts := strings.Split(name, "/")
	i := slices.IndexFunc(parts, func(part string) bool { return strings.EqualFold(part, ".git") })
	if i < 0 {
		return false
	}
	parts = parts[i+1:]
	if len(parts) > 0 && (parts[0] == "refs" || parts[0] == "logs") { // a branch may have any name
		return false
	}
	return len(parts) == 0 || slices.Contains(parts, "hooks") ||
		slices.Contains([]string{"config", "config.worktree", "commondir"}, parts[len(parts)-1])
}
