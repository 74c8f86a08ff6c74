package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/merge"
	"github.com/covey-dev/covey/sandbox/view"
)

// Fork freezes the parent's files once, and gives each child a view of them.
func (h *Host) Fork(request *hostv1.ForkRequest, stream hostv1.HostService_ForkServer) error {
	return h.serveFork(request, stream, h.fork)
}

func (h *Host) serveFork(request *hostv1.ForkRequest, stream hostv1.HostService_ForkServer,
	fork func(*hostv1.ForkRequest, func(string)) (*hostv1.ForkResponse, error),
) error {
	if err := cmp.Or(required("fork id", request.GetId()), h.fence(request.GetParent())); err != nil {
		return err
	}
	if ids := request.ViewIds; slices.Contains(ids, "") || slices.Contains(ids, request.Parent.Id) || slices.Contains(ids, request.Parent.ViewId) {
		return status.Error(codes.InvalidArgument, "each child needs a view id of its own")
	}
	listen := func(line string) error { return stream.Send(&hostv1.ForkResponse{Progress: line}) }
	response, err := fly(stream.Context(), h, "fork "+request.Id, listen, func(say func(string)) (*hostv1.ForkResponse, error) {
		return fork(request, say)
	})
	if err != nil {
		return err
	}
	return stream.Send(response)
}

func (h *Host) fork(request *hostv1.ForkRequest, progress func(string)) (*hostv1.ForkResponse, error) {
	defer h.letGo(h.hold(request.Parent.Id)) // However long this takes, the checkout stays open.
	parent, err := h.place(request.Parent)
	if err != nil {
		return nil, err
	}
	parent.layers.RLock()
	defer parent.layers.RUnlock()
	var origin *view.Origin
	var kind view.Kind
	response := &hostv1.ForkResponse{Conflicts: map[string]string{}}
	for _, id := range request.ViewIds {
		old, err := parent.views.Get(fileName(id))
		if err != nil && !errors.Is(err, view.ErrNotFound) {
			return nil, err
		}
		if old != nil && old.State().Fork == request.Id {
			response.Conflicts[id] = old.State().Conflicts
			continue
		}
		if origin == nil {
			origin = &view.Origin{}
			if *origin, kind, err = h.freeze(parent, progress); err != nil {
				return nil, err
			}
		}
		var carry func(*view.View) (string, error)
		if old != nil {
			if h.release(id); !old.State().Merged {
				carry = func(next *view.View) (conflicts string, err error) {
					response.Conflicts[id], err = parent.carryOver(h.life, old, next)
					return response.Conflicts[id], err
				}
			}
		}
		if err := parent.views.Create(h.life, fileName(id), request.Id, kind, *origin, carry); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(response.Conflicts, func(_, text string) bool { return text == "" })
	return response, nil
}

func (h *Host) freeze(parent *place, progress func(string)) (origin view.Origin, kind view.Kind, err error) {
	if parent.view != nil {
		origin, err = parent.view.Freeze(h.life, parent.rules())
		return origin, parent.view.State().Kind, err
	}
	b, err := h.backend(parent.settings)
	if err != nil {
		return origin, kind, err
	}
	origin, err = parent.checkout.Freeze(h.life, progress)
	return origin, h.viewKind(b), err
}

func (h *Host) viewKind(b backend) view.Kind {
	if b.Overlays && h.canMount() {
		return view.Overlay
	}
	return view.Copy
}

// carryOver merges the work in an old view into its successor, and says what the agent must settle.
func (at *place) carryOver(ctx context.Context, old, next *view.View) (conflicts string, err error) {
	changes, _, err := at.workOf(old)
	if err != nil {
		return "", err
	}
	plan, err := merge.Merge(at.store, merge.Target{Files: next.Files(), Added: at.addedSince(ctx, old)}, changes)
	if err != nil {
		return "", err
	}
	err = next.Write(at.store, plan.Changes)
	next.Flush(plan.Changes) // The old view is deleted next.
	if len(plan.Conflicts) == 0 {
		return "", err
	}
	return "Your earlier changes were moved onto the project as it is now, and these conflict. Text files hold conflict " +
		"markers; elsewhere your version was kept. Settle each one:\n- " + strings.Join(some(plan.Conflicts), "\n- "), err
}

// workOf returns what a view's agent has changed.
func (at *place) workOf(v *view.View) ([]*coveyv1.FileChange, view.Differences, error) {
	differences, err := v.Differences(at.rules())
	if err != nil {
		return nil, differences, err
	}
	changes, err := v.Changes(at.store, differences.Files)
	return changes, differences, err
}

// addedSince returns a function that lists the files which the place has and a child's origin lacks.
func (at *place) addedSince(ctx context.Context, child *view.View) func() []string {
	return func() (paths []string) {
		if at.view != nil {
			differences, _ := at.view.Differences(at.rules())
			paths = differences.Files
		} else if _, err := at.checkout.Tree.Sync(ctx); err == nil {
			var known bool
			if paths, known = at.checkout.ChangedSince(ctx, child.State().Origin); !known {
				for entry := range at.checkout.Tree.Files() {
					paths = append(paths, entry.Path)
				}
			}
		}
		origin := child.Below()
		return slices.DeleteFunc(paths, func(name string) bool {
			node, _ := origin.Find(name)
			return node.IsFile()
		})
	}
}

// Discard deletes views, with any unmerged work, and all else that is kept for their agents.
func (h *Host) Discard(_ context.Context, request *hostv1.DiscardRequest) (*hostv1.DiscardResponse, error) {
	p, _, err := h.project(request.GetProject())
	if err != nil {
		return nil, err
	}
	for _, id := range request.Ids {
		h.release(id)
	}
	for _, id := range request.Ids {
		name := fileName(id)
		p.views.Discard(name)
		err = errors.Join(err, layer.Remove(h.scratch(name)), h.journal.Discard(name))
	}
	if p.discards.Add(1)%pruneEveryDiscards == 0 {
		h.pruneViews(p, time.Now())
	}
	return &hostv1.DiscardResponse{}, refusal(err)
}
