//go:build !linux

package bwrap

import (
	"context"
	"errors"

	"github.com/covey-dev/covey/sandbox"
)

// New returns a back end that reports that it needs Linux.
func New(string) sandbox.Backend { return unavailable{} }

type unavailable struct{}

var errNotLinux = errors.New("the sandbox needs Linux")

func (unavailable) Probe(context.Context) (sandbox.Abilities, error) {
	return sandbox.Abilities{}, errNotLinux
}

func (unavailable) Start(context.Context, sandbox.Spec) (sandbox.Process, error) {
	return nil, errNotLinux
}

// EndOrphans does nothing, since no sandbox starts here.
func EndOrphans(string) {}
