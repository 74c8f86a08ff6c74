//go:build !linux

package process

import (
	"os/exec"
	"syscall"
)

// tag is a process group here, so a process that leaves its group is lost.
type tag int

const everyTag tag = 0

func startTagged(cmd *exec.Cmd) (tag, error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return tag(cmd.Process.Pid), nil
}

func (t tag) processes() []int {
	if t == everyTag || syscall.Kill(-int(t), 0) != nil {
		return nil
	}
	return []int{-int(t)}
}

// ReapOrphans does nothing here, where the worker is never the first process.
func ReapOrphans() {}
