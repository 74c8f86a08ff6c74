package plugin

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/covey-dev/covey/workers/child"
	"github.com/covey-dev/covey/workers/tools/process"
)

const (
	maxMessageBytes = 64 << 20
	loadTimeout     = time.Minute
	// repliesAside moves the pipe that Covey reads to descriptor 3, and joins stdout to stderr.
	repliesAside = `exec "$@" 3>&1 1>&2`
)

// runtime is one life of the process that holds the modules.
type runtime struct {
	// alive ends with the process. Its cause says why.
	alive context.Context
	end   context.CancelCauseFunc
	// ready is closed once loaded is complete, or alive has ended.
	ready  chan struct{}
	loaded loaded

	program *child.Process
	writing sync.Mutex
	lastID  atomic.Int64
	waiting sync.Map // of waiter, by request id
}

// loaded is the host's account of the modules, each by its configured name.
type loaded struct {
	Failures map[string]string
	Hooks    map[string][]string
	Tools    []struct {
		Name, Description string
		Schema            json.RawMessage
	}
}

type reply struct {
	ID     int64
	Result json.RawMessage
	Error  string
	Ask    *Ask
}

type waiter struct {
	replies chan reply
	gone    <-chan struct{}
}

type object = map[string]any

func (h *Host) start() *runtime {
	r := &runtime{ready: make(chan struct{}), loaded: loaded{Failures: map[string]string{}}}
	r.alive, r.end = context.WithCancelCause(context.Background())
	go func() {
		defer close(r.ready)
		defer time.AfterFunc(loadTimeout, func() { r.end(fmt.Errorf("the plugins did not load within %v", loadTimeout)) }).Stop()
		if err := h.load(r); err != nil {
			r.end(err)
		}
	}()
	return r
}

func (h *Host) load(r *runtime) error {
	if err := h.mayStart(); err != nil {
		return err
	}
	engine, err := process.Find(h.Env, "bun")
	if err != nil {
		if engine, err = process.Find(h.Env, "node"); err != nil {
			return errors.New("neither bun nor node is on the PATH")
		}
	}
	// No sandbox can see the run folder, so no agent can change a bundle before it is loaded.
	folder, err := os.MkdirTemp(h.Env.RunDir(), "plugins-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	var modules []object
	for i, module := range h.Config.Plugins {
		file := filepath.Join(folder, fmt.Sprintf("%d.mjs", i))
		if err := bundle(file, module); err != nil {
			r.loaded.Failures[module.Module] = err.Error()
			continue
		}
		described := object{"name": module.Module, "bundle": file}
		if module.Tools {
			described["stem"] = strings.TrimSuffix(filepath.Base(module.Module), filepath.Ext(module.Module))
		} else if module.Options != nil {
			described["options"] = module.Options
		}
		modules = append(modules, described)
	}
	// The second check is for a file that changed while it was being bundled.
	main := filepath.Join(folder, "main.mjs")
	if err := cmp.Or(bundleHost(main), h.mayStart()); err != nil {
		return err
	}
	// It starts outside the checkout, whose bunfig.toml could name a script to run first.
	if r.program, err = child.Start([]string{"/bin/sh", "-c", repliesAside, "sh", engine, main}, folder, h.Env); err != nil {
		return err
	}
	context.AfterFunc(r.alive, r.program.Stop)
	go r.read()
	answer, err := r.request(r.alive, "load", object{"modules": append([]object{}, modules...), "directory": h.Directory, "worktree": h.Config.Project}, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, &r.loaded)
}

func (r *runtime) read() {
	lines := bufio.NewScanner(r.program.Stdout)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		var message reply
		if json.Unmarshal(lines.Bytes(), &message) != nil {
			continue
		}
		if w, ok := r.waiting.Load(message.ID); ok {
			select {
			case w.(waiter).replies <- message:
			case <-w.(waiter).gone:
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		r.end(fmt.Errorf("a plugin returned more than the limit of %d MiB", maxMessageBytes>>20))
	}
	r.end(fmt.Errorf("the plugins' process ended: %w", cmp.Or(r.program.Failure(), errors.New("it exited"))))
}

// send does not wait, since a process that hangs reads nothing. read notices one that has gone.
func (r *runtime) send(id int64, kind string, body any) <-chan struct{} {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		r.writing.Lock()
		defer r.writing.Unlock()
		_ = json.NewEncoder(r.program.Stdin).Encode(object{"id": id, kind: body})
	}()
	return sent
}

// request sends a request once and waits for its result. judge answers what a tool asks meanwhile.
func (r *runtime) request(ctx context.Context, kind string, body any, judge func(Ask) (refusal string)) (json.RawMessage, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	id, replies := r.lastID.Add(1), make(chan reply)
	r.waiting.Store(id, waiter{replies, ctx.Done()})
	defer r.waiting.Delete(id)
	for sent := r.send(id, kind, body); ; {
		select {
		case <-r.alive.Done():
			return nil, context.Cause(r.alive)
		case <-ctx.Done():
			go func() { <-sent; r.send(id, "abort", true) }()
			return nil, context.Cause(ctx)
		case message := <-replies:
			if message.Error != "" {
				return nil, errors.New(message.Error)
			} else if message.Ask == nil || judge == nil {
				return message.Result, nil
			}
			<-r.send(id, "refusal", judge(*message.Ask))
		}
	}
}

func (r *runtime) busy() (busy bool) {
	r.waiting.Range(func(_, _ any) bool { busy = true; return false })
	return busy
}
