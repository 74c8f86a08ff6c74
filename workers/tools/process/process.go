// Package process starts programs so that they can be ended together with all that they started.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/covey-dev/covey/internal/config"
)

var (
	// starting is held while a child is started, and guards children.
	starting sync.Mutex
	// children holds the processes that a Family waits for, which no one else may reap.
	children = map[int]bool{}
)

// Family is a program and everything that descends from it.
type Family struct {
	cmd  *exec.Cmd
	tag  tag
	done chan struct{}
}

// Start starts cmd in a session of its own, with no terminal, and waits for it.
func Start(cmd *exec.Cmd) (*Family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	starting.Lock()
	defer starting.Unlock()
	tag, err := startTagged(cmd)
	if err != nil {
		return nil, err
	}
	children[cmd.Process.Pid] = true
	f := &Family{cmd, tag, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // State has the outcome.
		starting.Lock()
		delete(children, cmd.Process.Pid)
		starting.Unlock()
		close(f.done)
	}()
	return f, nil
}

// Done is closed when the program itself has ended. Its descendants may live on.
func (f *Family) Done() <-chan struct{} { return f.done }

// State waits for the program, and says how it ended.
func (f *Family) State() *os.ProcessState {
	<-f.done
	return f.cmd.ProcessState
}

// Stop ends the whole family. It asks first, so that lock files are removed, and then kills.
func (f *Family) Stop() { stop(f.members) }

// members lists what to signal: the processes with the tag, and the program's process group.
func (f *Family) members() []int {
	members := f.tag.processes()
	select {
	case <-f.done:
		// The group's number may now be another's.
	default:
		members = append(members, -f.cmd.Process.Pid)
	}
	return members
}

// StopAll ends everything that this process has started, and what descends from it.
func StopAll() {
	stop(func() []int {
		members := everyTag.processes()
		starting.Lock()
		defer starting.Unlock()
		for pid := range children {
			members = append(members, -pid)
		}
		return members
	})
}

const (
	grace = time.Second
	// patience bounds the wait for a process that cannot be killed, such as one under sudo.
	patience = 5 * time.Second
)

func stop(members func() []int) {
	began := time.Now()
	signalAll(members(), syscall.SIGTERM)
	for pause := time.Millisecond; time.Since(began) < patience; pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
		left := members()
		if len(left) == 0 {
			return
		}
		if time.Since(began) > grace {
			signalAll(left, syscall.SIGKILL)
		}
	}
}

func signalAll(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // It may have ended since it was listed.
	}
}

// Find looks for a program on the PATH of env. It skips relative folders, where a checkout could
// put a program of its own.
func Find(env config.Env, name string) (string, error) {
	if filepath.IsAbs(name) {
		return exec.LookPath(name)
	}
	for _, folder := range filepath.SplitList(env.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the PATH", name)
}
