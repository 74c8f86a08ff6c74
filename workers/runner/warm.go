package runner

import (
	"context"
	"sync"

	"github.com/covey-dev/covey/internal/agent"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

// warmUp has a far host fetch, set up and index a job's files while the model thinks of its first
// step. The request gives the job its host, so it must have ended before the turn does: end sees to that.
func (s *step) warmUp(ctx context.Context, a *agent.Agent) (end func()) {
	if !s.FarHost || !s.isRoot() || s.state().Turn.Steps > 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	request := &hostv1.PrepareRequest{Sandbox: s.sandbox(a)}
	var asking sync.WaitGroup
	asking.Go(func() { _, _ = s.Host.Prepare(ctx, request) }) // The first tool call hears of any failure.
	return func() { cancel(); asking.Wait() }
}
