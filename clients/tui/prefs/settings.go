// Package prefs holds what the terminal interface reads from tui.json, and what it remembers between runs.
package prefs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tailscale/hujson"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
)

const maxSettingsBytes = 1 << 20

// Settings are tui.json's keys, which are OpenCode's but for Appearance.
type Settings struct {
	Theme string `json:"theme"`
	// Appearance is "dark" or "light" for a terminal that does not tell its background.
	Appearance string `json:"appearance"`
	// Keybinds gives an action a list of keys, with commas between them, or "none".
	Keybinds map[string]string `json:"keybinds"`
	// LeaderTimeout is in milliseconds.
	LeaderTimeout int     `json:"leader_timeout"`
	ScrollSpeed   float64 `json:"scroll_speed"`
	// DiffStyle is "auto" or "stacked".
	DiffStyle string `json:"diff_style"`
	Mouse     bool   `json:"mouse"`
	Attention struct {
		Enabled bool `json:"enabled"`
	} `json:"attention"`
}

// Load lays the user's files, then the project's, over the defaults. A file that cannot be read is
// named in the error, and the rest still count.
func Load(env config.Env, project string) (Settings, error) {
	s := Settings{LeaderTimeout: 2000, ScrollSpeed: 3, Mouse: true}
	s.Attention.Enabled = true
	var paths []string
	add := func(folders ...string) {
		for _, folder := range folders {
			paths = append(paths, filepath.Join(folder, "tui.json"), filepath.Join(folder, "tui.jsonc"))
		}
	}
	add(filepath.Join(filepath.Dir(env.ConfigDir()), "opencode"))
	paths = append(paths, env.Get("OPENCODE_TUI_CONFIG"))
	add(env.ConfigDir(), project, filepath.Join(project, ".opencode"), filepath.Join(project, ".covey"))
	var first error
	for _, path := range paths {
		if err := s.read(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			first = cmp.Or(first, fmt.Errorf("%s: %w", path, err))
		}
	}
	return s, first
}

func (s *Settings) read(path string) error {
	stat, err := os.Stat(path)
	if err != nil {
		return err
	} else if !stat.Mode().IsRegular() || stat.Size() > maxSettingsBytes {
		return fmt.Errorf("not a regular file of at most %d MB", maxSettingsBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, _ := sdk.DecodeText(data)
	if data = []byte(text + "\n"); hujson.Extra(data).IsValid() {
		return nil
	}
	if data, err = hujson.Standardize(data); err != nil {
		return err
	}
	return json.Unmarshal(data, s)
}
