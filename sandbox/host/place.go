package host

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/checkout"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/view"
)

// A place is where one agent works: the checkout, or a view of it.
type place struct {
	*project
	sandbox  *hostv1.Sandbox
	settings config.Sandbox
	root     string     // The checkout, with links resolved.
	view     *view.View // nil for the checkout.
	held     *hold      // nil on a laptop.
}

func (h *Host) place(s *hostv1.Sandbox) (*place, error) {
	if h.shared != nil {
		return h.shared.holding(s.GetViewId()).place(s)
	}
	p, root, err := h.project(s.GetProject())
	if err != nil {
		return nil, err
	}
	at := &place{project: p, sandbox: s, root: root}
	if at.settings, err = settingsOf(s); err != nil {
		return nil, err
	}
	h.mu.Lock()
	if a := h.agents[fileName(s.GetId())]; a != nil {
		a.project = p
	}
	h.mu.Unlock()
	if p.opened() == nil {
		h.closeUnused(time.Now())
	}
	if err := p.open(root, config.EnvOf(s.GetEnvironment())); err != nil {
		return nil, err
	}
	if s.GetViewId() != "" {
		at.view, err = p.views.Get(fileName(s.GetViewId()))
	}
	return at, err
}

func settingsOf(s *hostv1.Sandbox) (settings config.Sandbox, err error) {
	if len(s.GetSettings()) > 0 {
		if err := json.Unmarshal(s.GetSettings(), &settings); err != nil {
			return settings, status.Errorf(codes.InvalidArgument, "the sandbox's settings: %v", err)
		}
	}
	return settings, nil
}

// Prepare begins to list and index the project, and says what kind of sandbox there is.
func (h *Host) Prepare(_ context.Context, request *hostv1.PrepareRequest) (*hostv1.PrepareResponse, error) {
	s := request.GetSandbox()
	at, err := h.place(&hostv1.Sandbox{Project: s.GetProject(), Environment: s.GetEnvironment(), Settings: s.GetSettings()})
	if err != nil {
		return nil, refusal(err)
	}
	b, err := h.backend(at.settings)
	return &hostv1.PrepareResponse{Unconfined: b.unconfined}, refusal(err)
}

func (at *place) files() layer.Stack {
	if at.view == nil {
		return layer.Stack{at.root}
	}
	return at.view.Files()
}

func (at *place) rules() view.Rules { return at.checkout.Tree.IgnoresIn }

// ownsView reports whether the agent is the one that mounts its view writable.
func (at *place) ownsView() bool {
	return at.view != nil && at.sandbox.ViewId == at.sandbox.Id && !at.sandbox.ReadOnly
}

func (at *place) mounts(ctx context.Context, confined bool) ([]sandbox.Mount, error) {
	target := at.sandbox.Project
	switch {
	case at.view == nil:
		return []sandbox.Mount{{Target: target, Layers: []string{target}, ReadOnly: at.sandbox.ReadOnly}}, nil
	case at.ownsView():
		return at.view.Mounts(ctx, target, confined)
	}
	at.layers.RLock()
	defer at.layers.RUnlock()
	return at.view.ReaderMounts(ctx, target, confined, at.rules())
}

// hidden lists the files that the agent has in sight and its rules deny.
func (at *place) hidden(ctx context.Context) (hidden []string, err error) {
	if !checkout.Denies(at.sandbox.ReadRules) {
		return nil, nil
	}
	var denied []string
	if at.held != nil {
		denied, err = at.held.denied(at.sandbox)
	} else {
		denied, err = at.checkout.Denied(ctx, at.sandbox.ReadRules)
	}
	for _, name := range denied {
		files := at.files()
		if at.live(name) {
			files = layer.Stack{at.root}
		}
		if node, _ := files.Find(name); node.IsFile() {
			hidden = append(hidden, filepath.Join(at.sandbox.Project, name))
		}
	}
	return hidden, err
}

// live reports whether the view shows a path straight from the checkout.
func (at *place) live(name string) bool {
	return at.view != nil && slices.ContainsFunc(at.view.State().Live, func(g view.Graft) bool { return layer.Within(name, g.Path) })
}
