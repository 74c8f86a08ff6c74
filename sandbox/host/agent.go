package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

var errReleased = errors.New("the sandbox was released")

// An agent is one sandbox id, with its worker and its running calls.
type agent struct {
	name    string
	holders int      // Guarded by Host.mu. An agent with none, and no worker, is forgotten.
	project *project // Guarded by Host.mu. Its checkout stays open while the agent is remembered.
	editing sync.Mutex

	mu         sync.Mutex
	epoch      int64
	calls      map[*visit]bool
	journalled int

	starting sync.Mutex // Guards worker and its users.
	worker   *worker
}

// A visit is one request's use of an agent. Its context ends at Release and at Close.
type visit struct {
	*agent
	ctx    context.Context
	cancel context.CancelCauseFunc
	ended  chan struct{}
}

// hold keeps an agent in memory until letGo.
func (h *Host) hold(id string) *agent {
	name := fileName(id)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.agents[name] == nil {
		h.agents[name] = &agent{name: name, epoch: h.journal.Epoch(name), calls: map[*visit]bool{}}
	}
	h.agents[name].holders++
	return h.agents[name]
}

func (h *Host) letGo(a *agent) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Only a holder touches the worker, so with none left it can be read.
	if a.holders--; a.holders == 0 && a.worker == nil {
		delete(h.agents, a.name)
	}
}

// fence refuses a writer that has been superseded, and remembers the epoch of any other.
func (h *Host) fence(s *hostv1.Sandbox) error {
	if err := required("sandbox id", s.GetId()); err != nil {
		return err
	}
	a := h.hold(s.Id)
	defer h.letGo(a)
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.Epoch < a.epoch {
		return status.Errorf(codes.FailedPrecondition, "epoch %d of %s has been superseded by %d", s.Epoch, s.Id, a.epoch)
	} else if s.Epoch == a.epoch {
		return nil
	}
	a.epoch = s.Epoch
	return refusal(h.journal.SetEpoch(a.name, a.epoch))
}

// visit begins a use of an agent, which leave ends.
func (h *Host) visit(id string) (v *visit, leave func()) {
	v = &visit{agent: h.hold(id), ended: make(chan struct{})}
	v.ctx, v.cancel = context.WithCancelCause(h.life)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.calls[v] = true
	return v, func() {
		v.mu.Lock()
		delete(v.calls, v)
		v.mu.Unlock()
		v.cancel(nil)
		close(v.ended)
		h.letGo(v.agent)
	}
}

// Release ends a sandbox's calls and processes, and returns when they are gone.
func (h *Host) Release(_ context.Context, request *hostv1.ReleaseRequest) (*hostv1.ReleaseResponse, error) {
	h.release(request.GetSandboxId())
	return &hostv1.ReleaseResponse{}, required("sandbox id", request.GetSandboxId())
}

func (h *Host) release(id string) {
	a := h.hold(id)
	defer h.letGo(a)
	a.release()
}

func (a *agent) release() {
	a.mu.Lock()
	calls := slices.Collect(maps.Keys(a.calls))
	a.mu.Unlock()
	for _, v := range calls {
		v.cancel(errReleased)
	}
	for _, v := range calls {
		<-v.ended
	}
	a.starting.Lock()
	defer a.starting.Unlock()
	if a.worker != nil {
		a.worker.stop()
		a.worker = nil
	}
}
