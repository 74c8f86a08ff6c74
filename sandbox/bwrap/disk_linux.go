package bwrap

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/covey-dev/covey/sandbox/policy"
)

// disk returns the arguments that show the host's disk with a folder at the project's path. A
// cluster's host has none there, and must not be given one: the nearest folder that it has is
// rebuilt in memory, around a new one.
func disk(project string) []string {
	whole := []string{"--dev-bind", "/", "/"}
	if project == "" || exists(project) {
		return whole
	}
	project = policy.Real(project)
	nearest := project
	for !exists(nearest) {
		nearest = filepath.Dir(nearest)
	}
	var args []string
	switch {
	case nearest == "/tmp" || strings.HasPrefix(nearest, "/tmp/"): // A sandbox has its own.
		return whole
	case nearest != "/":
		args = append(whole, "--tmpfs", nearest)
	}
	entries, _ := os.ReadDir(nearest)
	for _, entry := range entries {
		path := filepath.Join(nearest, entry.Name())
		if target, err := os.Readlink(path); err == nil {
			args = append(args, "--symlink", target, path)
		} else {
			args = append(args, "--dev-bind-try", path, path)
		}
	}
	return append(args, "--dir", project)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
