// Command covey-worker runs one agent's tools inside that agent's sandbox. coveyd starts it.
package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/server"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

func main() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "covey-worker:", err)
		os.Exit(1)
	}
}

func serve() error {
	setup, err := enter.Worker()
	if err != nil {
		return err
	}
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	return server.New(workspace.Workspace{
		Project: setup.Project, Directory: setup.Directory, Shell: setup.Shell, Env: setup.Env,
		Umask: uint32(umask), Remap: setup.Remap,
		Spill: output.Spill{Folder: setup.Spill, MaxBytes: setup.MaxOutputBytes},
	}).Serve(setup.Listener)
}
