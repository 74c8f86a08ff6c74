package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/checkpoint"
	"github.com/covey-dev/covey/sandbox/view"
)

// Fork begins each child's log with the parent's records as its origin, for any host to take up.
func (s *Shared) Fork(request *hostv1.ForkRequest, stream hostv1.HostService_ForkServer) error {
	request = proto.CloneOf(request)
	held, err := s.enter(stream.Context(), &request.Parent)
	if err != nil {
		return err
	}
	return s.serveFork(request, stream, func(request *hostv1.ForkRequest, _ func(string)) (*hostv1.ForkResponse, error) {
		return using(held, request.Parent.Id, func() (*hostv1.ForkResponse, error) { return held.fork(s.life, request) })
	})
}

func (h *hold) fork(ctx context.Context, request *hostv1.ForkRequest) (*hostv1.ForkResponse, error) {
	if _, err := h.save(ctx, saving{files: true}); err != nil {
		return nil, err
	}
	parent := h.latest()
	start := &hostv1.Checkpoint{WorkspaceId: parent.WorkspaceId, Layers: parent.Layers, Fork: request.Id, ForkedAt: parent.Number}
	if parent.LastFiles > 0 {
		start.Layers = append([]*hostv1.Span{{Log: h.path, First: parent.First, Last: parent.LastFiles, Fork: parent.Fork}}, parent.Layers...)
	}
	response := &hostv1.ForkResponse{Conflicts: map[string]string{}}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(bucket.Parallel)
	for _, id := range request.ViewIds {
		group.Go(func() error {
			conflicts, err := h.startChild(ctx, request.Parent, logPath(request.Parent.RootId, id), proto.CloneOf(start))
			mu.Lock()
			defer mu.Unlock()
			response.Conflicts[id] = conflicts
			return err
		})
	}
	err := group.Wait()
	maps.DeleteFunc(response.Conflicts, func(_, text string) bool { return text == "" })
	return response, err
}

// startChild adds the record from which a child works, with any unmerged work that it had.
func (h *hold) startChild(ctx context.Context, parent *hostv1.Sandbox, path string, start *hostv1.Checkpoint) (conflicts string, err error) {
	log := h.from.tenant.log(path)
	old, err := log.Last(ctx)
	switch {
	case err != nil || old.GetFork() == start.Fork:
		return old.GetConflicts(), err
	case old.GetForkedAt() > start.ForkedAt: // By the host that has taken the parent over.
		return "", errMoved
	}
	var body *checkpoint.Body
	if old.GetLastFiles() > 0 && !old.Merged {
		was, done, err := h.host.borrow(ctx, h.from, path, old)
		if err != nil {
			return "", err
		}
		defer done()
		next, discard, err := h.from.sketch(ctx, view.Overlay, log, start)
		if err != nil {
			return "", err
		}
		defer discard()
		at, err := h.place(parent)
		if err == nil {
			start.Conflicts, err = at.carryOver(ctx, was, next)
		}
		survey, surveyErr := next.Survey()
		if err = errors.Join(err, surveyErr); err != nil {
			return "", err
		}
		body = &checkpoint.Body{Paths: checkpoint.Changed(nil, survey), View: next}
		start.LastFiles = old.Number + 1
	}
	start.Number, start.First, start.Generation = old.GetNumber()+1, old.GetNumber()+1, old.GetGeneration()
	if err = log.Append(ctx, start, body); errors.Is(err, bucket.ErrExists) {
		return "", errMoved
	}
	return start.Conflicts, err
}

// Merge takes the child's work from the bucket, and answers once the outcome is there too.
func (s *Shared) Merge(ctx context.Context, request *hostv1.MergeRequest) (*hostv1.MergeResponse, error) {
	request = proto.CloneOf(request)
	held, err := s.enter(ctx, &request.Parent)
	if err != nil {
		return nil, err
	}
	return s.serveMerge(ctx, request, func(request *hostv1.MergeRequest) (*hostv1.MergeResponse, error) {
		return using(held, request.Parent.Id, func() (*hostv1.MergeResponse, error) { return held.merge(s.life, request) })
	})
}

func (h *hold) merge(ctx context.Context, request *hostv1.MergeRequest) (*hostv1.MergeResponse, error) {
	path, name := logPath(request.Parent.RootId, request.ViewId), fileName("merge-"+request.Id)
	log, entry := h.from.tenant.log(path), h.host.journal.Entry(h.name, name)
	outcome, err := entry.Read()
	if err != nil {
		return nil, err
	}
	child, err := log.Last(ctx)
	if err != nil {
		return nil, err
	} else if child == nil && !outcome.GetDone() {
		return nil, fmt.Errorf("view %s: %w", request.ViewId, view.ErrNotFound)
	}
	if !outcome.GetDone() {
		parent, err := h.place(request.Parent)
		if err != nil {
			return nil, err
		}
		h.host.release(request.ViewId)
		work, done, err := h.host.borrow(ctx, h.from, path, child)
		if err != nil {
			return nil, err
		}
		defer done()
		intent, err := h.host.transact(parent, entry, outcome, func(applied []*coveyv1.FileChange) (*hostv1.JournalEntry, error) {
			return parent.planMerge(ctx, work, applied)
		})
		if err != nil {
			return nil, err
		}
		outcome = &hostv1.JournalEntry{Done: true, Merge: intent.PlannedMerge, MergedRecord: child.Number}
		_ = entry.Append(outcome) // If this fails, the intent gives the same answer.
	}
	outcome = &hostv1.JournalEntry{Done: true, Merge: outcome.Merge, MergedRecord: outcome.MergedRecord}
	_, err = h.settle(saving{entry: &hostv1.Journalled{Owner: h.name, Name: name, Entry: outcome}, changes: outcome.Merge.Changes, files: true})
	if err == nil && len(outcome.Merge.Conflicts) == 0 && child.GetNumber() == outcome.MergedRecord {
		mark := following(child)
		mark.Merged = true
		if err = log.Append(ctx, mark, nil); errors.Is(err, bucket.ErrExists) {
			err = nil // The child has gone on, so some of its work may be unmerged.
		}
	}
	return outcome.Merge, err
}
