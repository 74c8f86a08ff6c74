package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/process"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	// lastWords is how long output is awaited once the shell has ended, if a child holds the pipe.
	lastWords = 100 * time.Millisecond
	// pipeBytes is the most that a pipe holds by default.
	pipeBytes = 64 << 10
	// Live output is sent at most this often, and what is beyond so many bytes each time is dropped.
	liveEvery = 100 * time.Millisecond
	liveBytes = 8 << 10
)

// run is one command, in the foreground or the background.
type run struct {
	family *process.Family
	began  time.Time
	// done is closed when the shell has ended and its output is in.
	done chan struct{}
	// stopped holds the reason, if the command was ended from here.
	stopped atomic.Pointer[string]

	mu     sync.Mutex // guards the fields below
	buffer *output.Buffer
	live   []byte
}

func start(call *workspace.Call, args tools.BashArgs, timeout time.Duration) (*run, error) {
	cmd, err := shellCommand(call, args)
	if err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	cmd.Stdout, cmd.Stderr = writer, writer
	r := &run{began: time.Now(), done: make(chan struct{}), buffer: output.NewBuffer(call.Limits(), call.Spill)}
	if r.family, err = process.Start(cmd); err != nil {
		reader.Close()
		if errors.Is(err, syscall.E2BIG) {
			return nil, errors.New("the command is too long: write it to a file and run that")
		}
		return nil, fmt.Errorf("cannot start the shell: %w", workspace.Cause(err))
	}
	go r.collect(reader)
	go func() {
		var expired <-chan time.Time
		if timeout > 0 {
			expired = time.After(timeout)
		}
		select {
		case <-expired:
			r.stop(fmt.Sprintf("timed out after %d ms; give it a longer timeout, or run it in the background", timeout.Milliseconds()))
		case <-r.family.Done():
		}
		_ = reader.SetReadDeadline(time.Now().Add(lastWords))
	}()
	return r, nil
}

func shellCommand(call *workspace.Call, args tools.BashArgs) (*exec.Cmd, error) {
	shell, err := process.Find(call.Env, cmp.Or(call.Shell, "bash"))
	if err != nil && call.Shell != "" {
		return nil, fmt.Errorf("cannot find the configured shell: %w", err)
	}
	cmd := exec.Command(cmp.Or(shell, "/bin/sh"), "-c", args.Command)
	cmd.Dir = call.Resolve(args.Workdir)
	if _, err := os.Stat(cmd.Dir + "/."); err != nil {
		return nil, fmt.Errorf("cannot run in %s: %w", cmd.Dir, workspace.Cause(err))
	}
	// An editor or a password prompt would wait for a person who is not there.
	cmd.Env = slices.Concat(call.Env, []string{"PWD=" + cmd.Dir, "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"}, call.Request.GetCall().GetEnvironment())
	return cmd, nil
}

func (r *run) collect(pipe *os.File) {
	defer pipe.Close()
	chunk := make([]byte, 4<<10)
	var err error
	for n := 0; err == nil; {
		n, err = pipe.Read(chunk)
		if r.write(chunk[:n]); n == len(chunk) && n < pipeBytes {
			chunk = make([]byte, pipeBytes)
		}
	}
	held := errors.Is(err, os.ErrDeadlineExceeded)
	if held {
		// On a busy machine the deadline may pass with the shell's own output still in the pipe.
		chunk = make([]byte, pipeBytes)
		if raw, err := pipe.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				n, _ := syscall.Read(int(fd), chunk)
				r.write(chunk[:max(n, 0)])
			})
		}
	}
	<-r.family.Done()
	close(r.done)
	// A child that was left running would die of a closed pipe. The pause slows one that floods it.
	for held {
		_ = pipe.SetReadDeadline(time.Time{})
		_, err := pipe.Read(chunk)
		held = err == nil
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *run) write(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.buffer.Write(p)
	r.live = output.KeepLast(r.live, p, liveBytes)
}

// stop returns when every process of the command is gone.
func (r *run) stop(reason string) {
	if !r.ended() {
		r.stopped.CompareAndSwap(nil, &reason)
	}
	r.family.Stop()
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// follow passes on live output until the command or ctx ends.
func (r *run) follow(ctx context.Context, live func(string)) {
	tick := time.NewTicker(liveEvery)
	defer tick.Stop()
	for {
		select {
		case <-r.done:
			return
		case <-ctx.Done():
			return
		case <-tick.C:
			if text := r.takeLive(); text != "" && live != nil {
				live(text)
			}
		}
	}
}

// takeLive leaves a character that has arrived in part for the next time.
func (r *run) takeLive() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := len(r.live)
	for i := end - 1; i >= max(len(r.live)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(r.live[i]) {
			if !utf8.FullRune(r.live[i:]) {
				end = i
			}
			break
		}
	}
	text := string(r.live[:end])
	r.live = append(r.live[:0], r.live[end:]...)
	return edit.Shown(text)
}

// takeOutput returns what was printed since it was last called.
func (r *run) takeOutput(call *workspace.Call) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := r.buffer.Finish()
	r.buffer, r.live = output.NewBuffer(call.Limits(), call.Spill), nil
	return text
}
