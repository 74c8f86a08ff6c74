package prefs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/covey-dev/covey/internal/config"
)

const (
	maxHistory      = 200
	maxHistoryBytes = 32 << 10
	maxModels       = 10
)

// Memory is what the user chose and typed in earlier runs.
type Memory struct {
	// Theme was picked while the settings named ThemeOver. It lapses when they name another.
	Theme, ThemeOver string
	// Models and History have the latest first.
	Models, History []string
}

func memoryPath(env config.Env) string { return filepath.Join(env.DataDir(), "tui-memory.json") }

// Recall returns the memory. One that is missing or damaged is empty.
func Recall(env config.Env) (m Memory) {
	data, _ := os.ReadFile(memoryPath(env))
	if json.Unmarshal(data, &m) != nil {
		return Memory{}
	}
	return m
}

// Remember changes the stored memory as it is now, so that two terminals add to the same one.
func Remember(env config.Env, change func(*Memory)) error {
	m := Recall(env)
	change(&m)
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(env.DataDir(), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(env.DataDir(), "tui-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return os.Rename(file.Name(), memoryPath(env))
}

// Typed adds a prompt to the history, unless it is very long.
func (m *Memory) Typed(prompt string) {
	if len(prompt) <= maxHistoryBytes {
		m.History = promote(m.History, prompt, maxHistory)
	}
}

// Chose makes a model the most recent.
func (m *Memory) Chose(model string) { m.Models = promote(m.Models, model, maxModels) }

func promote(list []string, item string, limit int) []string {
	list = slices.Insert(slices.DeleteFunc(list, func(other string) bool { return other == item }), 0, item)
	return list[:min(limit, len(list))]
}
