// Package policy says what every back end hides, lets builds write, and drops from the environment.
// It enforces nothing.
package policy

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/covey-dev/covey/internal/config"
)

// Policy is the boundary for one caller in one project.
type Policy struct {
	// Env is the caller's whole environment.
	Env      config.Env
	Settings config.Sandbox
	Project  string
}

// MaxTasks bounds a sandbox's processes and threads together.
func (p Policy) MaxTasks() int {
	return positiveOr(p.Settings.MaxProcesses, config.DefaultMaxProcesses)
}

// MaxMemoryBytes bounds the memory that a sandbox's commands use on a machine with total bytes,
// which are 0 if unknown. A setting can only lower it.
func (p Policy) MaxMemoryBytes(total int64) int64 {
	most := total / 10 * 9
	if set := int64(p.Settings.MaxMemoryMB) << 20; set > 0 && (set < most || total == 0) {
		return set
	}
	return most
}

// MaxOutputBytes bounds what is kept of one command's output.
func (p Policy) MaxOutputBytes() int64 {
	return positiveOr(int64(p.Settings.MaxOutputMB), config.DefaultMaxOutputMB) << 20
}

func positiveOr[N int | int64](setting, fallback N) N { return cmp.Or(max(setting, 0), fallback) }

// Real resolves the links in a path, as far as its nearest existing parent.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

var xdgDefaults = map[string]string{
	"XDG_CACHE_HOME": "~/.cache", "XDG_CONFIG_HOME": "~/.config", "XDG_DATA_HOME": "~/.local/share",
	"XDG_STATE_HOME": "~/.local/state",
}

// expand reads a path of this package's tables, which begins with "/", "~" or "$VARIABLE". It gives
// "" if that has no absolute value.
func (p Policy) expand(pattern string) string {
	head, rest, _ := strings.Cut(pattern, "/")
	switch head {
	case "":
		return pattern
	case "~":
		head = p.Env.Home()
	default:
		name := head[1:]
		if head = p.Env.Get(name); head == "" {
			head = p.expand(xdgDefaults[name])
		}
	}
	if !filepath.IsAbs(head) {
		return ""
	}
	return filepath.Join(head, rest)
}

// first expands the first pattern that has a value.
func (p Policy) first(patterns ...string) string {
	for _, pattern := range patterns {
		if path := p.expand(pattern); path != "" {
			return path
		}
	}
	return ""
}

// userPath reads a path as users write them, relative to folder.
func (p Policy) userPath(folder, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return p.expand(path)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}
