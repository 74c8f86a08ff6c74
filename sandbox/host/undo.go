package host

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/merge"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/tree"
	"github.com/covey-dev/covey/sandbox/view"
)

const diffPiece = 256 << 10

// Revert takes changes back in the checkout, keeping later edits: all of them or none.
func (h *Host) Revert(ctx context.Context, request *hostv1.RevertRequest) (*hostv1.RevertResponse, error) {
	p, root, err := h.project(request.GetProject())
	if err := cmp.Or(err, required("revert id", request.GetId()), checkPaths(request.GetChanges())); err != nil {
		return nil, err
	}
	return fly(ctx, h, "revert "+p.name+" "+request.Id, nil, func(func(string)) (*hostv1.RevertResponse, error) {
		entry := h.journal.Entry(fileName(request.RootId), fileName(request.Id))
		begun, err := entry.Read()
		if err != nil || begun.GetDone() {
			return begun.GetRevert(), err
		}
		at := &place{project: p, root: root}
		intent, err := h.transact(at, entry, begun, func(applied []*coveyv1.FileChange) (*hostv1.JournalEntry, error) {
			plan, err := at.planUndo(request.Changes)
			// What a crashed host applied is listed again, which is harmless, so that redo covers it.
			planned := map[string]bool{}
			for _, change := range plan.Changes {
				planned[string(change.Path)] = true
			}
			applied = slices.DeleteFunc(slices.Clone(applied), func(change *coveyv1.FileChange) bool { return planned[string(change.Path)] })
			if err == nil { // What an undo overwrites may be the user's, and is then nowhere else.
				err = p.store.Flush(plan.Changes)
			}
			return &hostv1.JournalEntry{PlannedChanges: append(applied, plan.Changes...)}, err
		})
		if err != nil {
			return nil, err
		}
		response := &hostv1.RevertResponse{Changes: intent.PlannedChanges}
		_ = entry.Append(&hostv1.JournalEntry{Done: true, Revert: response}) // If this fails, the intent gives the same answer.
		return response, nil
	})
}

func (at *place) planUndo(changes []*coveyv1.FileChange) (merge.Plan, error) {
	plan, err := merge.Undo(at.store, merge.Target{Files: at.files()}, changes)
	if err == nil && len(plan.Conflicts) > 0 {
		err = fmt.Errorf("later edits would be lost: %s", strings.Join(some(plan.Conflicts), "; "))
	}
	return plan, err
}

// checkPaths refuses what no step records, but an imported session might hold.
func checkPaths(changes []*coveyv1.FileChange) error {
	if err := snapshot.CheckPaths(changes); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

// Diff streams changes, or a view's unmerged work, as a patch that `git apply` takes.
func (h *Host) Diff(request *hostv1.DiffRequest, stream hostv1.HostService_DiffServer) error {
	p, root, err := h.project(request.GetProject())
	if err := cmp.Or(err, checkPaths(request.GetChanges())); err != nil {
		return err
	}
	changes := request.Changes
	v, err := p.views.Get(fileName(request.ViewId))
	if err != nil && !errors.Is(err, view.ErrNotFound) {
		return refusal(err)
	}
	if v != nil && !v.State().Merged {
		if changes, err = unmergedWork(p, root, v); err != nil {
			return refusal(err)
		}
	}
	return p.sendPatch(changes, stream)
}

func (p *project) sendPatch(changes []*coveyv1.FileChange, stream hostv1.HostService_DiffServer) error {
	out := bufio.NewWriterSize(patchWriter{stream}, diffPiece)
	if err := p.store.Patch(out, changes); err != nil {
		return refusal(err)
	}
	return refusal(out.Flush())
}

// unmergedWork lists the checkout for itself if no agent has, since it knows no caller's environment
// and so must not decide which global ignore file later jobs use.
func unmergedWork(p *project, root string, v *view.View) ([]*coveyv1.FileChange, error) {
	var listing *tree.Tree
	if c := p.opened(); c != nil {
		listing = c.Tree
	} else {
		var err error
		if listing, err = tree.Open(root); err != nil {
			return nil, err
		}
		defer listing.Close()
	}
	differences, err := v.Differences(listing.IgnoresIn)
	if err != nil {
		return nil, err
	}
	return v.Changes(p.store, differences.Files)
}

type patchWriter struct{ stream hostv1.HostService_DiffServer }

func (w patchWriter) Write(patch []byte) (int, error) {
	for piece := range slices.Chunk(patch, diffPiece) {
		if err := w.stream.Send(&hostv1.DiffResponse{Patch: slices.Clone(piece)}); err != nil {
			return 0, err
		}
	}
	return len(patch), nil
}
