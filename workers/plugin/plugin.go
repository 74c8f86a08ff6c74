// Package plugin runs a project's custom tools and hooks: JavaScript and TypeScript modules in one
// Bun or Node process, and plain commands.
package plugin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/foreign"
	"github.com/covey-dev/covey/workers/tools"
)

// Host holds one caller's plugins. Its process starts on first need, and again after it has ended.
type Host struct {
	Config    *config.Config
	Env       config.Env
	Directory string
	// Local says that this is the caller's own machine. Anywhere else, nothing starts.
	Local bool

	mu       sync.Mutex
	runtime  *runtime
	manifest *Manifest
}

// Manifest is what the plugins offer. It outlasts their process.
type Manifest struct {
	Tools []tools.Spec
	// Problems are for the user.
	Problems []string

	own    map[string]string // the modules' names of the tools
	hooks  map[string]bool
	failed bool
	// unguarded blocks every call: a plugin or a command that guards calls cannot run.
	unguarded error
}

func (h *Host) mayStart() error {
	if !h.Local {
		return errors.New("a shared server never starts a project's programs")
	}
	return h.Config.CheckPinned()
}

// running waits for a process with the modules loaded.
func (h *Host) running(ctx context.Context) (*runtime, error) {
	h.mu.Lock()
	if h.runtime == nil || h.runtime.alive.Err() != nil {
		h.runtime = h.start()
	}
	r := h.runtime
	h.mu.Unlock()
	select {
	case <-r.ready:
		return r, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Load returns the manifest, loading the modules the first time. Its error is ctx's.
func (h *Host) Load(ctx context.Context) (*Manifest, error) {
	h.mu.Lock()
	manifest := h.manifest
	h.mu.Unlock()
	if manifest != nil {
		return manifest, nil
	}
	manifest = &Manifest{own: map[string]string{}, hooks: map[string]bool{}}
	if len(h.Config.Plugins) > 0 {
		r, err := h.running(ctx)
		if err != nil {
			return nil, err
		}
		h.describe(manifest, r)
	}
	if len(h.Config.Hooks) > 0 && !h.Local {
		manifest.Problems = append(manifest.Problems, fmt.Sprintf("The hooks do not run: %v.", h.mayStart()))
		if len(h.Config.Hooks[BeforeCall]) > 0 {
			manifest.unguarded = fmt.Errorf("a hook guards tool calls, and cannot run: %w (`covey run --pure` goes without hooks)", h.mayStart())
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.manifest = manifest
	return manifest, nil
}

func (h *Host) describe(m *Manifest, r *runtime) {
	for _, module := range h.Config.Plugins {
		if why := r.failure(module); why != "" {
			m.failed, m.Problems = true, append(m.Problems, fmt.Sprintf("%s is not loaded: %s", module.Module, why))
		}
		for _, hook := range r.loaded.Hooks[module.Module] {
			if m.hooks[hook] = true; !slices.Contains(append(config.HookNames(), "tool", "dispose"), hook) {
				m.Problems = append(m.Problems, fmt.Sprintf("%s has the hook %s, which Covey never calls", module.Module, hook))
			}
		}
	}
	m.unguarded = h.missingGuard(r)
	specs := map[string]tools.Spec{}
	for _, tool := range r.loaded.Tools {
		spec := foreign.Spec(tool.Name, tool.Description, tool.Schema, tools.Command)
		specs[spec.Name], m.own[spec.Name] = spec, tool.Name
	}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		m.Tools = append(m.Tools, specs[name])
	}
}

// failure says why a module is not loaded, or is "".
func (r *runtime) failure(module config.Plugin) string {
	if why := r.loaded.Failures[module.Module]; why != "" || r.loaded.Hooks != nil {
		return why
	}
	return context.Cause(r.alive).Error()
}

func (h *Host) missingGuard(r *runtime) error {
	for _, module := range h.Config.Plugins {
		if why := r.failure(module); module.Guard && why != "" {
			return fmt.Errorf("the plugin %s guards tool calls, and is not loaded: %s (`covey run --pure` goes without plugins)", module.Module, why)
		}
	}
	return nil
}

// Retry lets the next Load try again the modules that failed, unless the others are in use.
func (h *Host) Retry() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.manifest != nil && h.manifest.failed && !h.runtime.busy() {
		h.runtime.end(errors.New("the plugins are being loaded again"))
		h.manifest = nil
	}
}

// Close ends the process.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runtime != nil {
		h.runtime.end(errors.New("the plugins were stopped"))
	}
}

// Ask is a permission that a running tool wants.
type Ask struct {
	Permission string
	Patterns   []string
}

// Call is one call of a custom tool.
type Call struct {
	ID, Tool, Arguments string
	Session, Agent      string
	// Judge returns why an ask is refused, or "".
	Judge func(Ask) string
}

// Call runs a custom tool, once. When ctx ends, the tool's abort signal fires.
func (h *Host) Call(ctx context.Context, call Call) (*foreign.Content, error) {
	manifest, err := h.Load(ctx)
	if err != nil {
		return nil, err
	}
	r, err := h.usable(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := r.request(ctx, "call", object{
		"tool": manifest.own[call.Tool], "args": json.RawMessage(call.Arguments), "sessionID": call.Session, "messageID": call.ID,
		"agent": call.Agent, "directory": h.Directory, "worktree": h.Config.Project,
	}, call.Judge)
	if err != nil {
		return nil, err
	}
	var result struct {
		Output      string
		Attachments []struct{ URL, Filename string }
	}
	if err := json.Unmarshal(answer, &result); err != nil {
		return nil, fmt.Errorf("the tool ran, but its result cannot be read: %w", err)
	}
	content := &foreign.Content{}
	content.Say(result.Output)
	for _, file := range result.Attachments {
		_, encoded, _ := strings.Cut(file.URL, ";base64,")
		if data, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(data) > 0 {
			content.Attach(file.Filename, data)
		} else {
			content.Say("[an attachment is left out: only data: URLs are read]")
		}
	}
	return content, nil
}

func (h *Host) usable(ctx context.Context) (*runtime, error) {
	r, err := h.running(ctx)
	if err != nil {
		return nil, err
	}
	return r, context.Cause(r.alive)
}
