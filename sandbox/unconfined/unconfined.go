// Package unconfined runs tool workers with no sandbox. It still drops credentials from their
// environment, and ends every process that they start.
package unconfined

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/launch"
)

// New returns the back end. Worker is the path of covey-worker.
func New(worker string) sandbox.Backend { return backend{worker} }

type backend struct{ worker string }

func (backend) Probe(context.Context) (sandbox.Abilities, error) { return sandbox.Abilities{}, nil }

// Start mounts nothing: the worker is told where each Mount's one layer is.
func (b backend) Start(_ context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	orders := launch.Orders(spec)
	orders.Spill = filepath.Join(spec.Scratch, "output")
	for _, mount := range spec.Mounts {
		if len(mount.Layers) != 1 || mount.Upper != "" {
			return nil, errors.New("a view made of layers needs a sandbox")
		}
		orders.Moved = append(orders.Moved, enter.Move{From: mount.Target, To: mount.Layers[0]})
	}
	collar, leash, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	worker, err := launch.Start(launch.Command{
		Args: []string{b.worker}, Role: enter.RoleKeeper, Orders: orders, Files: []*os.File{collar},
		After: func() { leash.Close() },
	})
	if err != nil {
		return nil, errors.Join(err, leash.Close())
	}
	return process{worker, leash}, nil
}

type process struct {
	*launch.Worker
	// Closing leash, as the daemon's death does too, makes the keeper end everything.
	leash *os.File
}

func (process) Stale() bool { return false }

func (p process) Stop() error {
	p.leash.Close()
	<-p.Done()
	return nil
}
