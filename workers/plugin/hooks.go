package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/child"
)

// The hooks that surround a tool call.
const (
	BeforeCall = "tool.execute.before"
	AfterCall  = "tool.execute.after"
)

const defaultHookTimeout = 30 * time.Second

// Has reports whether running a hook could do anything. It may be called on a nil Host.
func (h *Host) Has(ctx context.Context, name string) bool {
	if h == nil {
		return false
	}
	manifest, err := h.Load(ctx)
	// After an error Run fails too, so no hook is silently passed over.
	return err != nil || manifest.hooks[name] || name == BeforeCall && manifest.unguarded != nil ||
		len(h.Config.Hooks[name]) > 0 && h.Local
}

// Run passes output through the plugins' hooks of this name, and then through the commands. It
// returns nil if none of them changed it. It may be called on a nil Host.
func Run[T any](ctx context.Context, h *Host, name string, input any, output T) (*T, error) {
	if !h.Has(ctx, name) {
		return nil, nil
	}
	encoded, err := json.Marshal(output)
	if err != nil {
		return nil, err
	}
	changed, err := h.run(ctx, name, input, encoded)
	if err != nil || bytes.Equal(changed, encoded) {
		return nil, err
	}
	result := new(T)
	if err := json.Unmarshal(changed, result); err != nil {
		return nil, fmt.Errorf("a hook left its output in the wrong shape: %w", err)
	}
	return result, nil
}

func (h *Host) run(ctx context.Context, name string, input any, output json.RawMessage) (json.RawMessage, error) {
	manifest, err := h.Load(ctx)
	if err != nil {
		return nil, err
	} else if name == BeforeCall && manifest.unguarded != nil {
		return nil, manifest.unguarded
	}
	if manifest.hooks[name] {
		if output, err = h.runModules(ctx, name, input, output); err != nil {
			return nil, err
		}
	}
	for _, hook := range h.Config.Hooks[name] {
		if output, err = h.runCommand(ctx, hook, name, input, output); err != nil {
			return nil, fmt.Errorf("%w (from the hook %s)", err, hook.Command[0])
		}
	}
	return output, nil
}

func (h *Host) limit(ctx context.Context) (_ context.Context, _ context.CancelFunc, late error) {
	limit := cmp.Or(time.Duration(h.Config.HookTimeout)*time.Millisecond, defaultHookTimeout)
	late = fmt.Errorf("no answer within the hook_timeout of %v", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	return ctx, cancel, late
}

func (h *Host) runModules(ctx context.Context, name string, input any, output json.RawMessage) (json.RawMessage, error) {
	r, err := h.usable(ctx)
	if err == nil && name == BeforeCall {
		err = h.missingGuard(r) // it may have failed only in this life of the process
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel, late := h.limit(ctx)
	defer cancel()
	changed, err := r.request(ctx, "hook", object{"name": name, "input": input, "output": output}, nil)
	if errors.Is(err, late) {
		r.end(fmt.Errorf("the plugins were restarted, as a %s hook hung", name))
		return nil, fmt.Errorf("%w (from a plugin)", err)
	} else if len(changed) > 0 {
		output = changed
	}
	return output, err
}

func (h *Host) runCommand(ctx context.Context, hook config.Hook, name string, input any, output json.RawMessage) (json.RawMessage, error) {
	if err := h.mayStart(); err != nil {
		return nil, err
	}
	program, err := child.Start(hook.Command, h.Config.Project, h.Env)
	if err != nil {
		return nil, err
	}
	ctx, cancel, _ := h.limit(ctx)
	defer cancel()
	context.AfterFunc(ctx, program.Stop)
	go func() {
		_ = json.NewEncoder(program.Stdin).Encode(object{"hook": name, "input": input, "output": output}) // it need not read
		program.Stdin.Close()
	}()
	printed, _ := io.ReadAll(io.LimitReader(program.Stdout, maxMessageBytes)) // what is cut short is not JSON
	select {
	case <-program.Done():
	case <-ctx.Done():
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	} else if err := program.Failure(); err != nil {
		return nil, err
	} else if printed = bytes.TrimSpace(printed); len(printed) == 0 {
		return output, nil
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(output, &fields) != nil || fields == nil {
		return output, nil // an event has no output
	} else if printed[0] != '{' || json.Unmarshal(printed, &fields) != nil {
		return nil, errors.New("it printed something other than a JSON object")
	}
	return json.Marshal(fields)
}
