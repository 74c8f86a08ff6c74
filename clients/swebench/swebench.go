// Package swebench reads tasks in SWE-bench's format, and gives each a checkout.
package swebench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/covey-dev/covey/clients/commits"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
)

// Task is the part of an instance that an agent may see.
type Task struct {
	ID      string `json:"instance_id"`
	Repo    string `json:"repo"`
	Commit  string `json:"base_commit"`
	Problem string `json:"problem_statement"`
}

// Prediction has the three fields that the harness reads, and then ours.
type Prediction struct {
	ID    string `json:"instance_id"`
	Model string `json:"model_name_or_path"`
	Patch string `json:"model_patch"`

	// Cost is in US dollars, and null if a price is unknown.
	Cost    *float64 `json:"cost"`
	Tokens  int64    `json:"tokens"`
	Seconds float64  `json:"seconds"`
	Session string   `json:"session"`
	Error   string   `json:"error,omitempty"`
}

const maxFileBytes = 256 << 20

// Read decodes a file of JSON lines.
func Read[T any](path string) (items []T, err error) {
	data, err := sdk.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	text, _ := sdk.DecodeText(data)
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		return nil, fmt.Errorf("%s is a JSON array, and must have one object a line: `jq -c '.[]'` converts it", path)
	}
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var item T
		if err := decoder.Decode(&item); errors.Is(err, io.EOF) {
			return items, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: record %d: %w", path, len(items)+1, err)
		}
		items = append(items, item)
	}
}

// ReadTasks reads a file of tasks, all of which must be valid and distinct.
func ReadTasks(path string) ([]Task, error) {
	tasks, err := Read[Task](path)
	if err != nil || len(tasks) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s holds no tasks", path))
	}
	seen := map[string]bool{}
	for _, task := range tasks {
		if err := task.validate(); err != nil {
			return nil, err
		} else if seen[task.ID] {
			return nil, fmt.Errorf("%s has the task %q twice", path, task.ID)
		}
		seen[task.ID] = true
	}
	return tasks, nil
}

// OpenPredictions opens a file to add lines to, ending its last one if an editor has not.
func OpenPredictions(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	last := []byte{'\n'}
	stat, err := file.Stat()
	if err == nil && stat.Size() > 0 {
		_, err = file.ReadAt(last, stat.Size()-1)
	}
	if err == nil && last[0] != '\n' {
		_, err = file.WriteString("\n")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// validate refuses a task whose fields are missing, or could be taken for paths or options.
func (t Task) validate() error {
	const name = `\w[\w.-]*`
	for _, field := range []struct{ name, value, shape string }{
		{"instance_id", t.ID, name}, {"repo", t.Repo, name + "/" + name}, {"base_commit", t.Commit, "[0-9a-f]{40,64}"}, {"problem_statement", t.Problem, `(?s).*\S.*`},
	} {
		if !regexp.MustCompile("^" + field.shape + "$").MatchString(field.value) {
			return fmt.Errorf("task %q: its %s is missing or not valid", t.ID, field.name)
		}
	}
	return nil
}

// Prompt is what the agent is told.
func (t Task) Prompt() string {
	return "Resolve this issue in the project, by changing its code. Nobody can answer questions.\n\n<issue>\n" + t.Problem + "\n</issue>"
}

// Checkout makes dir hold the task's commit and no other, since later ones hold the answer. In
// source, {} stands for the task's owner/name.
func (t Task) Checkout(ctx context.Context, source, dir string, env config.Env) error {
	repository := commits.Repository{Dir: dir, Env: env}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "-q"}, {"fetch", "-q", "--depth=1", "--", strings.ReplaceAll(source, "{}", t.Repo), t.Commit}, {"checkout", "-q", "--detach", t.Commit},
	} {
		if _, err := repository.Git(ctx, nil, args...); err != nil {
			return err
		}
	}
	return nil
}
