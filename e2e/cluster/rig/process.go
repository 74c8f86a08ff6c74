package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/covey-dev/covey/e2e/world"
)

// Process is one server, which can be ended and started again.
type Process struct {
	Name string
	// Address is where it serves, Dir where it keeps its state and Log the file that takes its output.
	Address, Dir, Log string
	// A role also has an address for probes, and a file of settings.
	Ops, Config string

	args, env []string
	user      *syscall.Credential
	probe     func(context.Context) error
	cmd       *exec.Cmd
	exited    chan struct{}
}

// Start returns once the server answers.
func (p *Process) Start(ctx context.Context) error {
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", p.env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: p.user}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop reports the status
		close(exited)
	}()
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := p.probe(attempt)
		if cancel(); err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("%s ended with %v:\n%s", p.Name, cmd.ProcessState, p.Tail(2000))
		case <-ctx.Done():
			return fmt.Errorf("%s did not become ready: %w\n%s", p.Name, err, p.Tail(2000))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Pid is that of its latest life.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running reports whether it has been started and has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Kill ends it and all that it started, as a power cut would.
func (p *Process) Kill() {
	if !p.Running() {
		return
	}
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // so that it starts nothing more
	family := append(world.Descendants(p.Pid()), p.Pid())
	for _, pid := range slices.Backward(family) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
	}
	for <-p.exited; slices.ContainsFunc(family, world.Alive); {
		time.Sleep(5 * time.Millisecond)
	}
}

// Stop sends SIGTERM, and fails unless the server then exits with status 0.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
	case <-ctx.Done():
		return fmt.Errorf("%s did not stop: %w", p.Name, ctx.Err())
	}
	if !p.cmd.ProcessState.Success() {
		return fmt.Errorf("%s ended with %v", p.Name, p.cmd.ProcessState)
	}
	return nil
}

// Tail returns the end of its output.
func (p *Process) Tail(bytes int) string {
	text, _ := os.ReadFile(p.Log)
	return string(text[max(0, len(text)-bytes):])
}
