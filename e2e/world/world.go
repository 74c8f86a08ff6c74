// Package world gives the real binaries a place to run: a home, a git checkout and a scripted model.
package world

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/internal/config"
)

// Key is the provider key that commands are given. It must turn up nowhere else.
const Key = "sk-scripted-canary-7301"

// World is one user's machine. Its fields may be changed between commands.
type World struct {
	Bin, Root, Home, Repo string
	Model                 *scripted.Model
	// Config goes on top of the scripted provider's.
	Config map[string]any
	// Context is the model's window, in tokens.
	Context int
	Vars    map[string]string
	// Under is a command that runs covey's, such as one that makes a namespace. The daemon inherits from it.
	Under []string
}

// New makes a world around the binaries in bin. Its checkout has one commit.
func New(bin string) (*World, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	// Not under /tmp, which a sandbox replaces by its own: "outside the project" should be ordinary disk.
	root, err := os.MkdirTemp("/var/tmp", "covey-")
	if err != nil {
		return nil, err
	}
	w := &World{
		Bin: bin, Root: root, Home: filepath.Join(root, "home"), Repo: filepath.Join(root, "project"),
		Model: scripted.Start(), Config: map[string]any{}, Context: 1_000_000,
	}
	w.Vars = map[string]string{"HOME": w.Home, "PATH": os.Getenv("PATH"), "SCRIPTED_KEY": Key}
	err = errors.Join(os.Mkdir(w.Home, 0o700), w.Write("README.md", "A project.\n"))
	if err == nil {
		_, err = w.Git("init", "-q", "-b", "main")
	}
	if err == nil {
		err = w.Commit()
	}
	return w, err
}

// Env is the environment of the world's commands.
func (w *World) Env() config.Env {
	limit := map[string]any{"context": w.Context, "output": 4000}
	unpriced, priced := map[string]any{"limit": limit}, map[string]any{"limit": limit, "cost": map[string]int{"input": 10, "output": 10}}
	settings := map[string]any{"model": "scripted/model", "provider": map[string]any{"scripted": map[string]any{
		"env": []string{"SCRIPTED_KEY"}, "options": map[string]string{"baseURL": w.Model.URL + "/v1"},
		"models": map[string]any{"model": unpriced, "other": unpriced, "gpt-5": unpriced, "priced": priced},
	}}}
	maps.Copy(settings, w.Config)
	content, err := json.Marshal(settings)
	if err != nil {
		panic(err) // Config holds only plain values
	}
	env := config.Env{"COVEY_CONFIG_CONTENT=" + string(content)}
	for _, name := range slices.Sorted(maps.Keys(w.Vars)) {
		env = append(env, name+"="+w.Vars[name])
	}
	return env
}

// Command prepares a covey command in the checkout.
func (w *World) Command(ctx context.Context, args ...string) *exec.Cmd {
	words := slices.Concat(w.Under, []string{filepath.Join(w.Bin, "covey")}, args)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = w.Repo, w.Env()
	return cmd
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Covey runs a command to its end.
func (w *World) Covey(ctx context.Context, args ...string) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := w.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		err = nil
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}, err
}

// Write makes a file of the checkout.
func (w *World) Write(name, content string) error {
	path := filepath.Join(w.Repo, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o666)
}

// Git runs git in the checkout.
func (w *World) Git(args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"}, args...)...)
	cmd.Dir, cmd.Env = w.Repo, w.Env()
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// Commit commits everything.
func (w *World) Commit() error {
	_, err := w.Git("add", "-A")
	if err == nil {
		_, err = w.Git("commit", "-qm", "work")
	}
	return err
}

// Daemon returns the process id of the world's coveyd, or 0.
func (w *World) Daemon() int {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	client, err := sdk.Dial(ctx, w.Env())
	if err != nil {
		return 0
	}
	defer client.Close()
	return int(client.Info().GetPid())
}

// Crash kills the daemon and all that it started, and returns when they have gone.
func (w *World) Crash() {
	pid := w.Daemon()
	if pid == 0 {
		return
	}
	family := append(Descendants(pid), pid)
	for _, pid := range slices.Backward(family) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
	}
	for slices.ContainsFunc(family, Alive) {
		time.Sleep(2 * time.Millisecond)
	}
}

// Close ends everything and removes the world's files.
func (w *World) Close() error {
	w.Crash()
	w.Model.Close()
	// Overlays and Go's module cache leave folders that their owner may not enter or empty.
	_ = filepath.WalkDir(w.Root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what matters
		}
		return nil
	})
	return os.RemoveAll(w.Root)
}
