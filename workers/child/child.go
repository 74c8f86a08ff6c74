// Package child starts the programs that the daemon talks to over pipes, so that none outlives it.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/process"
)

// tether runs a program beside a watcher, which ends their process group when descriptor 3 closes.
// The kernel closes it however the daemon dies.
const tether = `(trap '' TERM; read -r _ <&3; kill -TERM 0; sleep 2; kill -KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-`

const keptStderr = 600

// Process is a running program. Stop must be called, even if it has ended.
type Process struct {
	Stdin, Stdout *os.File

	lifeline *os.File
	done     chan struct{}
	state    *os.ProcessState
	stderr   tail
}

// Start runs args in dir. A program that is not named by a path is looked for on env's PATH.
func Start(args []string, dir string, env config.Env) (*Process, error) {
	program := args[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	program, err := process.Find(env, program)
	if err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{})}
	stdin, toStdin, err1 := os.Pipe()
	fromStdout, stdout, err2 := os.Pipe()
	watched, lifeline, err3 := os.Pipe()
	p.Stdin, p.Stdout, p.lifeline = toStdin, fromStdout, lifeline
	defer closeAll(stdin, stdout, watched)

	cmd := exec.Command("/bin/sh", append([]string{"-c", tether, "sh", program}, args[1:]...)...)
	cmd.Dir, cmd.Env = dir, append([]string{}, env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = stdin, stdout, &p.stderr, []*os.File{watched}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	if err = errors.Join(err1, err2, err3); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		p.Stop()
		return nil, fmt.Errorf("start %s in %s: %w", args[0], dir, err)
	}
	go func() {
		_ = cmd.Wait() // state has the outcome
		p.state = cmd.ProcessState
		close(p.done)
		// What it left behind may hold its output open.
		_ = p.Stdout.SetReadDeadline(time.Now().Add(time.Second))
	}()
	return p, nil
}

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Failure says how the program ended and what it last wrote to stderr. It is nil if the program
// succeeded, or has not ended within a moment.
func (p *Process) Failure() error {
	select {
	case <-p.done:
	case <-time.After(2 * time.Second):
		return nil
	}
	if p.state.Success() {
		return nil
	} else if said := p.stderr.String(); said != "" {
		return fmt.Errorf("%s (%v)", said, p.state)
	}
	return errors.New(p.state.String())
}

// Stop ends the program and its process group. It does not wait.
func (p *Process) Stop() { closeAll(p.Stdin, p.Stdout, p.lifeline) }

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // it may be closed already
	}
}

type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = output.KeepLast(t.kept, p, keptStderr)
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(t.kept), "")), " ")
}
