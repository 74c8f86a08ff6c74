package host

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-dev/covey/internal/piece"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/checkpoint"
)

// A reading is a view's log as one request found it, on whichever host.
type reading struct {
	source
	path string
	log  checkpoint.Log
	head *hostv1.Checkpoint // nil for a view that does not exist.
}

func (s *Shared) read(ctx context.Context, root, id string) (r reading, err error) {
	t, _, err := s.tenantOf(ctx)
	if err := cmp.Or(err, required("root id", root)); err != nil {
		return r, err
	}
	r.path = logPath(root, cmp.Or(id, root))
	r.log = t.log(r.path)
	if r.head, err = r.log.Last(ctx); err == nil {
		r.source, err = s.source(ctx, t, r.head.GetWorkspaceId())
	}
	return r, refusal(err)
}

// workIn compares a view's files with its origin.
func (s *Shared) workIn(ctx context.Context, r reading) ([]*coveyv1.FileChange, error) {
	if r.head.GetLastFiles() == 0 {
		return nil, nil
	}
	v, done, err := s.borrow(ctx, r.source, r.path, r.head)
	if err != nil {
		return nil, refusal(err)
	}
	defer done()
	changes, err := unmergedWork(r.project, "", v)
	return changes, refusal(err)
}

// Diff implements HostService.
func (s *Shared) Diff(request *hostv1.DiffRequest, stream hostv1.HostService_DiffServer) error {
	ctx, changes := stream.Context(), request.GetChanges()
	r, err := s.read(ctx, request.GetRootId(), cmp.Or(request.GetViewId(), request.GetSessionId()))
	if err := cmp.Or(err, checkPaths(changes)); err != nil {
		return err
	}
	if request.ViewId != "" && r.head != nil && !r.head.Merged {
		changes, err = s.workIn(ctx, r)
	} else {
		err = r.log.Recover(ctx, r.head.GetNumber(), r.store, piece.Hashes(changes))
	}
	if err != nil {
		return refusal(err)
	}
	return r.sendPatch(changes, stream)
}

// Changes streams a subagent's unmerged work, or how the root's files differ from its workspace.
func (s *Shared) Changes(request *hostv1.ChangesRequest, stream hostv1.HostService_ChangesServer) error {
	r, err := s.read(stream.Context(), request.GetRootId(), request.GetViewId())
	if err != nil {
		return err
	} else if request.ViewId != "" && (r.head == nil || r.head.Merged) {
		return errNoWork
	}
	changes, err := s.workIn(stream.Context(), r)
	if err != nil {
		return err
	}
	return refusal(r.sendChanges(changes, stream))
}

// Revert takes changes back in the root's view.
func (s *Shared) Revert(ctx context.Context, request *hostv1.RevertRequest) (*hostv1.RevertResponse, error) {
	root := request.GetRootId()
	if err := cmp.Or(required("revert id", request.GetId()), required("root id", root), checkPaths(request.GetChanges())); err != nil {
		return nil, err
	}
	held, err := s.attach(ctx, root, root, nil)
	if err != nil {
		return nil, err
	}
	return fly(ctx, s.Host, "revert "+root+" "+request.Id, nil, func(func(string)) (*hostv1.RevertResponse, error) {
		if !held.use(root) {
			return nil, errMoved
		}
		defer held.users.Done()
		return held.revert(s.life, request)
	})
}

// revert journals no intent. If it fails halfway the hold ends, and the log shows none of it.
func (h *hold) revert(ctx context.Context, request *hostv1.RevertRequest) (*hostv1.RevertResponse, error) {
	name := fileName("revert-" + request.Id)
	entry := h.host.journal.Entry(h.name, name)
	if done, err := entry.Read(); err != nil || done != nil {
		return done.GetRevert(), err
	}
	if err := h.log.Recover(ctx, h.latest().Number, h.from.store, piece.Hashes(request.Changes)); err != nil {
		return nil, err
	}
	h.host.release(h.name)
	at := &place{project: h.from.project, view: h.view}
	plan, err := at.planUndo(request.Changes)
	if err != nil {
		return nil, err
	}
	outcome := &hostv1.JournalEntry{Done: true, Revert: &hostv1.RevertResponse{Changes: plan.Changes}}
	if err = h.view.Write(at.store, plan.Changes); err == nil {
		_, err = h.settle(saving{entry: &hostv1.Journalled{Owner: h.name, Name: name, Entry: outcome}, changes: plan.Changes, files: true})
	}
	if err == nil {
		err = entry.Begin(outcome)
	}
	if err != nil {
		h.lose()
	}
	return outcome.Revert, err
}

// Discard deletes views here and in the bucket: all of a job's, if its root is named.
func (s *Shared) Discard(ctx context.Context, request *hostv1.DiscardRequest) (*hostv1.DiscardResponse, error) {
	t, _, err := s.tenantOf(ctx)
	if err := cmp.Or(err, required("root id", request.GetRootId())); err != nil {
		return nil, err
	}
	var folders []string
	for _, id := range request.Ids {
		path, unlock := logPath(request.RootId, id), s.turns.lock(fileName(id))
		if held := s.holding(id); held != nil && held.path == path && held.from.tenant.name == t.name {
			s.drop(held.name)
		}
		unlock()
		folders = append(folders, path)
	}
	if slices.Contains(request.Ids, request.RootId) {
		folders = []string{"jobs/" + fileName(request.RootId)}
	}
	for _, folder := range folders {
		if err := t.In(folder).Clear(ctx); err != nil {
			return nil, refusal(err)
		}
	}
	return &hostv1.DiscardResponse{}, nil
}
