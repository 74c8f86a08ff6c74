package enter

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// keep stands in for a PID namespace: it starts the server, adopts orphans, and ends them all when
// the server ends or the host lets go. It returns only if it cannot begin.
func keep() error {
	syscall.CloseOnExec(roleFD)
	if err := errors.Join(adoptOrphans(), os.Setenv(RoleVariable, roleServer)); err != nil {
		return err
	}
	ending := make(chan os.Signal, 3)
	signal.Notify(ending, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	server, err := syscall.ForkExec(self(), os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, linkFD, ordersFD}})
	if err != nil {
		return err
	}
	_ = syscall.Close(linkFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(roleFD, "leash"))
		ending <- syscall.SIGHUP
	}()
	go func() {
		<-ending
		// A process that cannot be killed, such as one under sudo, must not hold up the host.
		for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			for _, pid := range descendants(os.Getpid()) {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		os.Exit(1)
	}()
	for {
		pid, err := syscall.Wait4(-1, nil, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			os.Exit(0)
		}
		if pid == server {
			ending <- syscall.SIGHUP
		}
	}
}

type process struct {
	pid, parent, threads int
	resident             int64
}

func descendants(root int) []int {
	children := map[int][]int{}
	for _, p := range processes() {
		children[p.parent] = append(children[p.parent], p.pid)
	}
	found := []int{root}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}
