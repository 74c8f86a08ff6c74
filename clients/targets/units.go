package targets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/covey-dev/covey/clients/sdk"
)

// units lists the folders of the repository's packages, workspaces or crates.
func (s Source) units(ctx context.Context) (folders []string, err error) {
	switch s.Units {
	case "go":
		folders, err = s.goPackages(ctx)
	case "cargo":
		folders, err = s.crates(ctx)
	default:
		return s.workspaces(ctx)
	}
	for i, folder := range folders {
		if err == nil {
			folders[i], err = filepath.Rel(s.Dir, folder)
		}
	}
	slices.Sort(folders)
	return folders, err
}

func (s Source) goPackages(ctx context.Context) ([]string, error) {
	pattern := "./..."
	if _, err := os.Stat(filepath.Join(s.Dir, "go.work")); err == nil {
		pattern = "work"
	}
	output, err := s.output(ctx, nil, "go", "list", "-e", "-find", "-f", "{{.Dir}}", pattern)
	return split(string(output)), err
}

func (s Source) crates(ctx context.Context) (folders []string, err error) {
	output, err := s.output(ctx, nil, "cargo", "metadata", "--no-deps", "--offline", "--format-version=1")
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Packages []struct {
			Manifest string `json:"manifest_path"`
		}
	}
	err = json.Unmarshal(output, &metadata)
	for _, crate := range metadata.Packages {
		folders = append(folders, filepath.Dir(crate.Manifest))
	}
	return folders, err
}

func (s Source) workspaces(ctx context.Context) (folders []string, err error) {
	patterns, err := s.workspacePatterns()
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		if excluded, negated := strings.CutPrefix(pattern, "!"); negated {
			folders = slices.DeleteFunc(folders, func(folder string) bool { return doublestar.MatchUnvalidated(path.Clean(excluded), folder) })
			continue
		}
		manifests, err := s.glob(ctx, path.Join(pattern, "package.json"))
		if err != nil {
			return nil, err
		}
		for _, manifest := range manifests {
			if !strings.Contains(manifest, "node_modules/") {
				folders = append(folders, path.Dir(manifest))
			}
		}
	}
	return folders, nil
}

func (s Source) workspacePatterns() ([]string, error) {
	var pnpm, yarn struct{ Packages []string }
	if data, err := sdk.ReadFile(filepath.Join(s.Dir, "pnpm-workspace.yaml"), maxListBytes); !errors.Is(err, fs.ErrNotExist) {
		if err = errors.Join(err, yaml.Unmarshal(data, &pnpm)); err != nil {
			return nil, fmt.Errorf("pnpm-workspace.yaml: %w", err)
		}
		return pnpm.Packages, nil
	}
	data, err := sdk.ReadFile(filepath.Join(s.Dir, "package.json"), maxListBytes)
	if err != nil {
		return nil, err
	}
	var manifest struct{ Workspaces json.RawMessage }
	text, _ := sdk.DecodeText(data)
	if err := json.Unmarshal([]byte(text), &manifest); err != nil {
		return nil, fmt.Errorf("package.json: %w", err)
	}
	if json.Unmarshal(manifest.Workspaces, &yarn.Packages) != nil && json.Unmarshal(manifest.Workspaces, &yarn) != nil {
		return nil, errors.New("package.json names no workspaces")
	}
	return yarn.Packages, nil
}
